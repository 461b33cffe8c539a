#pragma once

#include "runtime/cpu/runner.h"

namespace tidemill::runtime {

/// Null unless the step has a term to compute along its rows. Shuffles then turn that, faster than a loop
/// gathers.
std::unique_ptr<Runner> make_transposition_runner(const schedule::LoopStep& step, CodeLibrary& library);

}  // namespace tidemill::runtime
