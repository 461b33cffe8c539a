#pragma once

#include "ops/arithmetic.h"

namespace tidemill::ops {

Array relu(Array x);
Array leaky_relu(Array x, Operand slope);
Array sigmoid(Array x);
Array silu(Array x);
/// x where it is positive, and otherwise alpha * (exp(x) - 1).
Array elu(Array x, Operand alpha);
/// log(1 + exp(x)), without overflow.
Array softplus(Array x);

enum class Gelu : std::uint8_t { Exact, Tanh, Sigmoid };

Array gelu(Array x, Gelu form);
/// The derivative of gelu().
Array gelu_slope(Array x, Gelu form);

}  // namespace tidemill::ops
