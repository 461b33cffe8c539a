#pragma once

#include "ops/arithmetic.h"

namespace tidemill::ops {

Array relu(Array x);
Array leaky_relu(Array x, Operand slope);
Array sigmoid(Array x);
Array silu(Array x);

enum class Gelu : std::uint8_t { Exact, Tanh, Sigmoid };

Array gelu(Array x, Gelu form);
/// The derivative of gelu().
Array gelu_slope(Array x, Gelu form);

}  // namespace tidemill::ops
