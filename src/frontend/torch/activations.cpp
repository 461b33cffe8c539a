// Activations, and their gradients. A gradient's first operand is the gradient by the result.

#include "ops/activations.h"

#include "frontend/torch/operands.h"
#include "frontend/torch/rules.h"

namespace tidemill::frontend::torch {
namespace {

// From Klambauer and others, "Self-Normalizing Neural Networks".
constexpr double kSeluAlpha = 1.6732632423543772;
constexpr double kSeluScale = 1.0507009873554805;

/// Before 2022, GELU had no approximate form to choose.
ops::Gelu gelu_form(const Call& c, int i) {
  if (!c.has(i) || c.text(i) == "none") return ops::Gelu::Exact;
  if (c.text(i) == "tanh") return ops::Gelu::Tanh;
  fail("the approximation `{}` is not known", c.text(i));
}

Datum gelu_backward(const Call& c) {
  const Promoted x = promote_first(c, 2, Promotion::ToFloat);
  return rounded(x[0] * gelu_slope(x[1], gelu_form(c, 2)), x.dtype);
}

Array scaled_elu(Array x, Array alpha, Array scale, Array input_scale) {
  return scale * where(greater(x, 0), x, alpha * expm1(x * input_scale));
}

Datum elu_backward(const Call& c) {
  const Array x = c.tensor(5);
  const double limit = c.real(1) * c.real(2);
  const Array below = c.real(3) * (c.flag(4) ? x + limit : limit * exp(x * c.real(3)));
  return like_input(c, c.tensor(0) * where(less_equal(x, 0), below, c.real(2)));
}

Array thresholded_softplus(Array x, Array beta, Array threshold) {
  return where(greater(x * beta, threshold), x, softplus(x * beta) / beta);
}

Array hard_sigmoid(Array x) { return clamp(x + 3, 0, 6) / 6; }
Array log_sigmoid(Array x) { return -softplus(-x); }

Array mish_backward(Array gradient, Array x) {
  const Array gate = tanh(softplus(x));
  return gradient * (gate + x * sigmoid(x) * (1 - square(gate)));
}

Datum prelu(const Call& c) {
  const Array x = float_tensor(c, 0);
  const Array slopes = flattened(c.tensor(1));
  return like_input(c, leaky_relu(x, x.rank() < 2 ? reshape(slopes, {})
                                                  : unsqueeze(slopes, ops::axis_range(1, x.rank() - 1))));
}

Datum prelu_backward(const Call& c) {
  const Array gradient = float_tensor(c, 0);
  const Array is_positive = greater(c.tensor(1), 0);
  return wanted_gradients(c, {where(is_positive, gradient, gradient * c.tensor(2)),
                              where(is_positive, 0, gradient * c.tensor(1))});
}

/// The two halves of an axis.
std::vector<Array> halves(Array x, std::int64_t axis) {
  return split(x, axis, {x.size(axis) / 2, x.size(axis) / 2});
}

Datum gated_linear_unit(const Call& c) {
  const std::vector<Array> x = halves(float_tensor(c, 0), c.integer(1));
  return like_input(c, x[0] * sigmoid(x[1]));
}

Datum glu_backward(const Call& c) {
  const std::vector<Array> x = halves(float_tensor(c, 1), c.integer(2));
  const Array gate = sigmoid(x[1]);
  const Array first = c.tensor(0) * gate;
  return ops::concat({like_input(c, first), like_input(c, first * x[0] * (1 - gate))}, c.integer(2));
}

/// Operand 2 is a dtype, or in the underscored overloads whether the result is f32.
template <auto formula>
Datum along_rows(const Call& c) {
  const Array given = c.tensor(0);
  const Array x = c[2].get_if<bool>() ? given : convert(given, dtype_operand(c, 2, given.dtype()));
  if (!is_float(x.dtype())) fail("expected floats, not {}", name_of(x.dtype()));
  const DType dtype = c[2].get_if<bool>() && c.flag(2) ? DType::F32 : x.dtype();
  return reshape(rounded(formula(with_an_axis(x), c.integer(1)), dtype), x.shape());
}

/// A wholly masked row gives zeros.
Array safe_softmax(Array x, std::int64_t axis) {
  const Array peak = reduce(Op::Max, x, {{axis}}, x.dtype());
  return where(is_infinite(peak) & less(peak, 0), 0, softmax(x, axis));
}

/// `formula(gradient, output, axis)`. Operand 3 is the input's dtype, or before 2022 the input.
template <auto formula>
Datum rows_backward(const Call& c) {
  const Array result =
      formula(with_an_axis(float_tensor(c, 0)), with_an_axis(c.tensor(1)), Over{{c.integer(2)}});
  const DType dtype = c[3].get_if<Array>() ? c.tensor(3).dtype() : dtype_operand(c, 3, c.tensor(0).dtype());
  return reshape(rounded(result, dtype), c.tensor(0).shape());
}

}  // namespace

Rules activation_rules() {
  return {
      {"aten.relu", 1, pointwise<ops::relu>},
      {"aten.relu6", 1, pointwise<[](Array x) { return clamp(x, 0, 6); }>},
      {"aten.leaky_relu", 2, floating<ops::leaky_relu>},
      {"aten._prelu_kernel", 2, floating<ops::leaky_relu>},
      {"aten.prelu", 2, prelu},
      {"aten.threshold", 3,
       [](const Call& c) {
         const Array x = c.tensor(0);
         return like_input(c, where(less_equal(x, beside(c, 1, x)), beside(c, 2, x), x));
       }},
      {"aten.elu", 4, floating<scaled_elu>},
      {"aten.celu", 2,
       floating<[](Array x, Array alpha) { return where(greater(x, 0), x, alpha * expm1(x / alpha)); }>},
      {"aten.selu", 1, floating<[](Array x) { return kSeluScale * elu(x, kSeluAlpha); }>},
      {"aten.gelu",
       {1, 2},
       [](const Call& c) { return like_input(c, gelu(float_tensor(c, 0), gelu_form(c, 1))); }},
      {"aten.sigmoid aten.special_expit", 1, floating<ops::sigmoid>},
      {"aten.silu", 1, floating<ops::silu>},
      {"aten.mish", 1, floating<[](Array x) { return x * tanh(softplus(x)); }>},
      {"aten.softplus", 3, floating<thresholded_softplus>},
      {"aten.log_sigmoid", 1, floating<log_sigmoid>},
      {"aten.log_sigmoid_forward", 1,
       [](const Call& c) { return List{floating<log_sigmoid>(c), like_input(c, exp(-abs(c.tensor(0))))}; }},
      {"aten.hardsigmoid", 1, floating<hard_sigmoid>},
      {"aten.hardswish", 1, floating<[](Array x) { return x * hard_sigmoid(x); }>},
      {"aten.hardshrink", 2,
       floating<[](Array x, Array gap) { return where(less_equal(abs(x), gap), 0, x); }>},
      {"aten.softshrink", 2, floating<[](Array x, Array gap) { return x - clamp(x, -gap, gap); }>},
      {"aten.glu", 2, gated_linear_unit},
      {"aten._softmax aten.softmax.int aten.special_softmax", 3, along_rows<ops::softmax>},
      {"aten._log_softmax aten.log_softmax.int aten.special_log_softmax", 3, along_rows<ops::log_softmax>},
      {"aten._safe_softmax", 3, along_rows<safe_softmax>},

      {"aten.threshold_backward", 3,
       floating<[](Array g, Array x, Array t) { return where(less_equal(x, t), 0, g); }>},
      {"aten.leaky_relu_backward", 4,
       floating<[](Array g, Array x, Array slope) { return where(greater(x, 0), g, g * slope); }>},
      {"aten._prelu_kernel_backward", 3, prelu_backward},
      {"aten.rrelu_with_noise_backward", 7,
       [](const Call& c) {
         if (c.flag(5)) return c.as("aten.mul.Tensor", {c[0], c[2]});
         return c.as("aten.leaky_relu_backward", {c[0], c[1], (c.real(3) + c.real(4)) / 2, c[6]});
       }},
      {"aten.hardtanh_backward", 4, floating<[](Array g, Array x, Array low, Array high) {
         return where(less_equal(x, low) | greater_equal(x, high), 0, g);
       }>},
      {"aten.elu_backward", 6, elu_backward},
      {"aten.gelu_backward", {2, 3}, gelu_backward},
      {"aten.tanh_backward", 2, floating<[](Array g, Array y) { return g * (1 - square(y)); }>},
      {"aten.sigmoid_backward", 2, floating<[](Array g, Array y) { return g * (1 - y) * y; }>},
      {"aten.silu_backward", 2,
       floating<[](Array g, Array x) { return g * sigmoid(x) * (1 + x * (1 - sigmoid(x))); }>},
      {"aten.mish_backward", 2, floating<mish_backward>},
      {"aten.softplus_backward", 4, floating<[](Array g, Array x, Array beta, Array t) {
         return where(greater(x * beta, t), g, g * sigmoid(x * beta));
       }>},
      {"aten.log_sigmoid_backward", 3, floating<[](Array g, Array x) { return g * sigmoid(-x); }>},
      {"aten.hardsigmoid_backward", 2,
       floating<[](Array g, Array x) { return where(less(abs(x), 3), g / 6, 0); }>},
      {"aten.hardswish_backward", 2, floating<[](Array g, Array x) {
         return where(less_equal(x, -3), 0, where(less(x, 3), g * (x / 3 + 0.5), g));
       }>},
      {"aten.hardshrink_backward aten.softshrink_backward", 3,
       floating<[](Array g, Array x, Array gap) { return where(less_equal(abs(x), gap), 0, g); }>},
      {"aten.glu_backward", 3, glu_backward},
      {"aten._softmax_backward_data", 4,
       rows_backward<[](Array g, Array y, const Over& axis) { return y * (g - sum(g * y, axis)); }>},
      {"aten._log_softmax_backward_data", 4,
       rows_backward<[](Array g, Array y, const Over& axis) { return g - exp(y) * sum(g, axis); }>},
  };
}

}  // namespace tidemill::frontend::torch
