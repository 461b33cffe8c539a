#pragma once

#include "ops/array.h"

namespace tidemill::ops {

/// The elements of a small integer or boolean array that depends only on constants and sizes, in row-major
/// order. Programs that compute shapes as tensors are lowered like any others, and read back through this.
std::optional<std::vector<Expr>> fold_integers(Array x);

}  // namespace tidemill::ops
