#pragma once

#include "runtime/cpu/runner.h"

namespace tidemill::runtime {

/// Whether the product has so few rows that packing its right operand would cost more than multiplying it.
bool streams(const schedule::ProductStep& step);
std::unique_ptr<Runner> make_stream_runner(const schedule::ProductStep& step, CodeLibrary& library);

}  // namespace tidemill::runtime
