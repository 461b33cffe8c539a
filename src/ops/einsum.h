#pragma once

#include <string_view>

#include "ops/array.h"

namespace tidemill::ops {

/// NumPy's einsum, as in "...ij,...jk->...ik". Axes of size 1 broadcast. Operands are taken from left to
/// right.
Array einsum(std::string_view equation, const std::vector<Array>& operands, DType dtype);

}  // namespace tidemill::ops
