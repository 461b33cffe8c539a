#pragma once

#include "frontend/interpreter/call.h"

namespace tidemill::frontend {

/// In training, batch and instance norms write to their running mean and variance, though their names do not
/// say so. `name` is the op's, without prefix or overload; `values` is `call` with its variables read.
void update_running_statistics(std::string_view name, const Call& call, const Call& values);

}  // namespace tidemill::frontend
