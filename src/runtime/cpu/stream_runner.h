#pragma once

#include "runtime/cpu/runner.h"

namespace tidemill::runtime {

/// Each streamed sum ends by folding its vector, which only a long one pays for.
constexpr std::int64_t kLongSum = 512;

/// Whether the operands lie along the summed axis.
bool can_stream(const schedule::ProductStep& step);

/// Up to this many rows, packing the right operand for one call would cost more than it saves.
std::int64_t most_streamed_rows(const schedule::ProductStep& step);
/// Whether the rows are so few, in every call, that even a kept copy would gain nothing.
bool always_streams(const schedule::ProductStep& step);
std::unique_ptr<Runner> make_stream_runner(const schedule::ProductStep& step, CodeLibrary& library);

}  // namespace tidemill::runtime
