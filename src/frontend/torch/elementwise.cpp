// Arithmetic, comparisons and activations. The templates promote the operands and round the result, so that
// a rule names only its formula.

#include "frontend/torch/rules.h"
#include "frontend/torch/types.h"
#include "ops/activations.h"
#include "support/error.h"

namespace tidemill::frontend::torch {
namespace {

using enum Promotion;

Promoted promote_first(const Call& c, int count, Promotion promotion = Common) {
  return promote(c, c.operands().first(count), promotion);
}

template <auto formula, Promotion promotion = Common>
Datum unary(const Call& c) {
  const Promoted x = promote_first(c, 1, promotion);
  return rounded(formula(x[0]), x.dtype);
}

template <auto formula, Promotion promotion = Common>
Datum binary(const Call& c) {
  const Promoted x = promote_first(c, 2, promotion);
  const Array result = formula(x[0], x[1]);
  return promotion == Compare ? result : rounded(result, x.dtype);
}

template <auto formula>
Datum logical(const Call& c) {
  return formula(ops::convert(c.tensor(0), DType::Bool), ops::convert(c.tensor(1), DType::Bool));
}

/// `formula(a, b, alpha)`. The factor takes no part in promotion.
template <auto formula>
Datum with_alpha(const Call& c) {
  const Promoted x = promote_first(c, 2);
  if (!is_float(x.dtype) && c.real(2) != 1 && c[2].get_if<double>()) fail("integers need an integer alpha");
  return rounded(formula(x[0], x[1], as_array(c.graph(), c[2], ops::working_type(x.dtype))), x.dtype);
}

Array truncated_quotient(Array a, Array b) { return trunc(a / b); }

Datum divide_with_mode(const Call& c) {
  if (!c.has(2)) return binary<std::divides{}, ToFloat>(c);
  if (c.text(2) == "floor") return binary<ops::floor_divide>(c);
  if (c.text(2) == "trunc") return binary<truncated_quotient>(c);
  fail("the rounding mode `{}` is not known", c.text(2));
}

Datum where(const Call& c) {
  const Promoted x = promote(c, c.operands().subspan(1));
  return rounded(ops::where(ops::convert(c.tensor(0), DType::Bool), x[0], x[1]), x.dtype);
}

Datum masked_fill(const Call& c) {
  const Array x = c.tensor(0);
  return rounded(ops::where(c.tensor(1), as_array(c.graph(), c[2], x.dtype()), x), x.dtype());
}

Datum clamp(const Call& c) {
  List operands{c[0]};
  for (const int bound : {1, 2}) {
    if (c.has(bound)) operands.push_back(c[bound]);
  }
  if (operands.size() == 1) fail("there must be a bound");
  const Promoted x = promote(c, operands);
  const Array raised = c.has(1) ? maximum(x[0], x[1]) : x[0];
  return rounded(c.has(2) ? minimum(raised, x.operands.back()) : raised, x.dtype);
}

/// Before 2022, GELU had no approximate form to choose.
ops::Gelu gelu_form(const Call& c, int i) {
  if (!c.has(i) || c.text(i) == "none") return ops::Gelu::Exact;
  if (c.text(i) == "tanh") return ops::Gelu::Tanh;
  fail("the approximation `{}` is not known", c.text(i));
}

Datum gelu(const Call& c) {
  return rounded(ops::gelu(float_tensor(c, 0), gelu_form(c, 1)), c.tensor(0).dtype());
}

Datum gelu_backward(const Call& c) {
  const Promoted x = promote_first(c, 2, ToFloat);
  return rounded(x[0] * gelu_slope(x[1], gelu_form(c, 2)), x.dtype);
}

Datum dropout(const Call& c) {
  if (c.flag(2) && c.real(1) != 0) fail("dropout is supported only outside training");
  return c.tensor(0);
}

}  // namespace

Rules elementwise_rules() {
  return {
      {"aten.neg", 1, unary<std::negate{}>},
      {"aten.abs", 1, unary<ops::abs>},
      {"aten.sign", 1, unary<ops::sign>},
      {"aten.square", 1, unary<ops::square>},
      {"aten.floor", 1, unary<ops::floor>},
      {"aten.ceil", 1, unary<ops::ceil>},
      {"aten.trunc", 1, unary<ops::trunc>},
      {"aten.round", 1, unary<ops::round_even>},
      {"aten.reciprocal", 1, unary<ops::reciprocal, ToFloat>},
      {"aten.sqrt", 1, unary<ops::sqrt, ToFloat>},
      {"aten.rsqrt", 1, unary<ops::rsqrt, ToFloat>},
      {"aten.exp", 1, unary<ops::exp, ToFloat>},
      {"aten.log", 1, unary<ops::log, ToFloat>},
      {"aten.sin", 1, unary<ops::sin, ToFloat>},
      {"aten.cos", 1, unary<ops::cos, ToFloat>},
      {"aten.tanh", 1, unary<ops::tanh, ToFloat>},
      {"aten.erf", 1, unary<ops::erf, ToFloat>},

      {"aten.add.Tensor aten.add.Scalar", 3,
       with_alpha<[](Array a, Array b, Array alpha) { return a + b * alpha; }>},
      {"aten.sub.Tensor aten.sub.Scalar", 3,
       with_alpha<[](Array a, Array b, Array alpha) { return a - b * alpha; }>},
      {"aten.rsub.Tensor aten.rsub.Scalar", 3,
       with_alpha<[](Array a, Array b, Array alpha) { return b - a * alpha; }>},
      {"aten.mul.Tensor aten.mul.Scalar", 2, binary<std::multiplies{}>},
      {"aten.div.Tensor aten.div.Scalar", 2, binary<std::divides{}, ToFloat>},
      {"aten.div.Tensor_mode aten.div.Scalar_mode", 3, divide_with_mode},
      {"aten.floor_divide aten.floor_divide.Scalar", 2, binary<ops::floor_divide>},
      {"aten.remainder.Tensor aten.remainder.Scalar", 2, binary<ops::floored_remainder>},
      {"aten.fmod.Tensor aten.fmod.Scalar", 2, binary<ops::truncated_remainder>},
      {"aten.pow.Tensor_Tensor aten.pow.Tensor_Scalar aten.pow.Scalar", 2, binary<ops::pow>},
      {"aten.minimum aten.clamp_max", 2, binary<ops::minimum>},
      {"aten.maximum aten.clamp_min", 2, binary<ops::maximum>},
      {"aten.clamp aten.clamp.Tensor aten.hardtanh", 3, clamp},

      {"aten.eq.Tensor aten.eq.Scalar", 2, binary<ops::equal, Compare>},
      {"aten.ne.Tensor aten.ne.Scalar", 2, binary<ops::not_equal, Compare>},
      {"aten.lt.Tensor aten.lt.Scalar", 2, binary<ops::less, Compare>},
      {"aten.le.Tensor aten.le.Scalar", 2, binary<ops::less_equal, Compare>},
      {"aten.gt.Tensor aten.gt.Scalar", 2, binary<ops::greater, Compare>},
      {"aten.ge.Tensor aten.ge.Scalar", 2, binary<ops::greater_equal, Compare>},
      {"aten.isnan", 1, [](const Call& c) { return not_equal(c.tensor(0), c.tensor(0)); }},
      {"aten.where.self aten.where.Scalar aten.where.ScalarSelf aten.where.ScalarOther", 3, where},
      {"aten.masked_fill.Scalar aten.masked_fill.Tensor", 3, masked_fill},

      {"aten.bitwise_not", 1, unary<std::bit_not{}>},
      {"aten.bitwise_and.Tensor aten.bitwise_and.Scalar aten.__and__.Tensor", 2, binary<std::bit_and{}>},
      {"aten.bitwise_or.Tensor aten.bitwise_or.Scalar aten.__or__.Tensor", 2, binary<std::bit_or{}>},
      {"aten.bitwise_xor.Tensor aten.bitwise_xor.Scalar", 2, binary<std::bit_xor{}>},
      {"aten.logical_not", 1, [](const Call& c) { return ~ops::convert(c.tensor(0), DType::Bool); }},
      {"aten.logical_and", 2, logical<std::bit_and{}>},
      {"aten.logical_or", 2, logical<std::bit_or{}>},
      {"aten.logical_xor", 2, logical<std::bit_xor{}>},

      {"aten.relu", 1, unary<ops::relu>},
      {"aten.leaky_relu", 2, binary<ops::leaky_relu, ToFloat>},
      {"aten.sigmoid", 1, unary<ops::sigmoid, ToFloat>},
      {"aten.silu", 1, unary<ops::silu, ToFloat>},
      {"aten.gelu", {1, 2}, gelu},
      {"aten.gelu_backward", {2, 3}, gelu_backward},
      {"aten.dropout", 3, dropout},
  };
}

}  // namespace tidemill::frontend::torch
