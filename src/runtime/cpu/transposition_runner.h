#pragma once

#include "runtime/cpu/runner.h"

namespace tidemill::runtime {

/// Null unless the step only transposes an f32 matrix, which shuffles do faster than a loop's gathers.
std::unique_ptr<Runner> make_transposition_runner(const schedule::LoopStep& step, CodeLibrary& library);

}  // namespace tidemill::runtime
