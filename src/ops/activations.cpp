#include "ops/activations.h"

#include <numbers>

namespace tidemill::ops {
namespace {

constexpr double kInverseSqrt2 = std::numbers::sqrt2 / 2;
constexpr double kSqrt2OverPi = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
// The constants of the two approximations, from Hendrycks and Gimpel's paper.
constexpr double kCubicWeight = 0.044715;
constexpr double kSigmoidScale = 1.702;

/// The normal distribution function, or an approximation of it.
Array gelu_gate(Array x, Gelu form) {
  if (form == Gelu::Sigmoid) return sigmoid(kSigmoidScale * x);
  if (form == Gelu::Tanh) return 0.5 * (1 + tanh(kSqrt2OverPi * (x + kCubicWeight * (square(x) * x))));
  return 0.5 * (1 + erf(kInverseSqrt2 * x));
}

Array gelu_gate_slope(Array x, Gelu form) {
  if (form == Gelu::Exact) return (kSqrt2OverPi / 2) * exp(-0.5 * square(x));
  // Both approximations are logistic functions of a polynomial.
  const Array gate = gelu_gate(x, form);
  const Array logistic_slope = gate * (1 - gate);
  if (form == Gelu::Sigmoid) return kSigmoidScale * logistic_slope;
  return (2 * kSqrt2OverPi) * (1 + 3 * kCubicWeight * square(x)) * logistic_slope;
}

}  // namespace

Array relu(Array x) { return maximum(x, 0); }
Array leaky_relu(Array x, Operand slope) { return where(greater(x, 0), x, x * slope); }
Array sigmoid(Array x) { return 1 / (1 + exp(-x)); }
Array silu(Array x) { return x / (1 + exp(-x)); }
Array elu(Array x, Operand alpha) { return where(greater(x, 0), x, alpha * expm1(x)); }
Array softplus(Array x) { return maximum(x, 0) + log1p(exp(-abs(x))); }
Array gelu(Array x, Gelu form) { return x * gelu_gate(x, form); }
Array gelu_slope(Array x, Gelu form) { return gelu_gate(x, form) + x * gelu_gate_slope(x, form); }

}  // namespace tidemill::ops
