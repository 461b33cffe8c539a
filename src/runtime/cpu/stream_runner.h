#pragma once

#include "runtime/cpu/runner.h"

namespace tidemill::runtime {

/// Up to this many rows, packing the right operand for one call would cost more than it saves.
std::int64_t most_streamed_rows(const schedule::ProductStep& step);
/// Whether the rows are so few, in every call, that even a kept copy would gain nothing.
bool always_streams(const schedule::ProductStep& step);
std::unique_ptr<Runner> make_stream_runner(const schedule::ProductStep& step, CodeLibrary& library);

}  // namespace tidemill::runtime
