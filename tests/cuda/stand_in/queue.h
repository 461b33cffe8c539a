#pragma once

#include <functional>

#include "memory.h"
#include "runtime/cuda/nvidia_api.h"

// NOLINTNEXTLINE(bugprone-macro-parentheses): it starts a declaration.
#define STAND_IN_EXPORT extern "C" __attribute__((visibility("default")))

namespace tidemill::stand_in {

using runtime::cuda::Handle;
using Task = std::function<void()>;

/// Runs the body of an entry point under the one lock, and counts the call. A Fault is printed, and gives
/// `failure`. Except with `needs_context` off, a context must be current.
int enter(const char* name, int failure, const Task& body, bool needs_context = true);
/// Adds to one of the numbers that tests read with stand_in_count().
void count(const char* what, std::int64_t amount = 1);

/// Work runs as late as it may: only when the host waits for it, or for work that follows it.
void enqueue(Handle stream, Task task);

}  // namespace tidemill::stand_in
