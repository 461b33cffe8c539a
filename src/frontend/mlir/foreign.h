#pragma once

#include "frontend/mlir/syntax.h"

namespace tidemill::frontend::mlir {

/// Fails if the module is of a kind that does not run here, saying what it is and how to get one that does.
void refuse_foreign(const Module& module);

}  // namespace tidemill::frontend::mlir
