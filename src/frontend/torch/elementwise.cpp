// Arithmetic, comparisons and logic.

#include <cmath>
#include <limits>
#include <numbers>

#include "frontend/torch/operands.h"
#include "frontend/torch/rules.h"
#include "ops/control.h"
#include "ops/special.h"

namespace tidemill::frontend::torch {
namespace {

template <auto formula>
constexpr auto comparing = pointwise<formula, Promotion::Compare>;

template <Op op>
Array unary_op(Array x) {
  return ops::apply(op, {x});
}

template <Op op>
Array binary_op(Array a, Array b) {
  return ops::apply(op, {a, b});
}

template <auto formula>
Datum logical(const Call& c) {
  return formula(convert(c.tensor(0), DType::Bool), convert(c.tensor(1), DType::Bool));
}

/// `formula(a, b, alpha)`. The factor takes no part in promotion.
template <auto formula>
Datum with_alpha(const Call& c) {
  const Promoted x = promote_first(c, 2);
  if (!is_float(x.dtype) && c[2].get_if<double>() && c.real(2) != 1) fail("integers need an integer alpha");
  return rounded(formula(x[0], x[1], as_array(c.graph(), c[2], ops::working_type(x.dtype))), x.dtype);
}

/// self + value * formula(a, b)
template <auto formula>
Datum add_scaled(const Call& c) {
  const Promoted x = promote_first(c, 3);
  return rounded(x[0] + formula(as_array(c.graph(), c[3], ops::working_type(x.dtype)) * x[1], x[2]), x.dtype);
}

Datum divide_with_mode(const Call& c) {
  if (!c.has(2)) return floating<std::divides{}>(c);
  if (c.text(2) == "floor") return pointwise<ops::floor_divide>(c);
  if (c.text(2) == "trunc") return pointwise<[](Array a, Array b) { return trunc(a / b); }>(c);
  fail("the rounding mode `{}` is not known", c.text(2));
}

Datum float_power(const Call& c) {
  return pow(as_array(c.graph(), c[0], DType::F64), as_array(c.graph(), c[1], DType::F64));
}

/// Exact at both ends.
Array blend(Array start, Array end, Array weight) {
  return where(less(abs(weight), 0.5), start + weight * (end - start), end - (end - start) * (1 - weight));
}

Array greatest_common_divisor(Array a, Array b) {
  if (is_float(a.dtype())) fail("it takes integers, not {}", name_of(a.dtype()));
  const Shape shape = broadcast_shapes(a.graph(), a.shape(), b.shape());
  return ops::while_loop(
      a.graph(), {broadcast_to(abs(a), shape), broadcast_to(abs(b), shape)},
      [](const ops::Arrays& x) { return reduce(Op::Max, x[1], all_axes(x[1]), DType::Bool); },
      [](const ops::Arrays& x) {
        return ops::Arrays{where(equal(x[1], 0), x[0], x[1]), ops::apply(Op::Rem, {x[0], x[1]})};
      })[0];
}

Array least_common_multiple(Array a, Array b) {
  return abs(a / maximum(greatest_common_divisor(a, b), 1) * b);
}

Datum round_to_decimals(const Call& c) {
  const Array x = float_tensor(c, 0);
  const double scale = std::pow(10.0, std::abs(c.real(1)));
  return like_input(c, c.integer(1) < 0 ? round_even(x / scale) * scale : round_even(x * scale) / scale);
}

Datum nan_to_num(const Call& c) {
  const Array x = c.tensor(0);
  if (!is_float(x.dtype())) return x;
  const double largest = largest_finite(x.dtype());
  const Array finite = where(is_infinite(x),
                             where(less(x, 0), ops::full(c.graph(), x.dtype(), c.real_or(3, -largest)),
                                   ops::full(c.graph(), x.dtype(), c.real_or(2, largest))),
                             x);
  return like_input(c, where(is_nan(x), c.real_or(1, 0), finite));
}

Datum mantissa_and_exponent(const Call& c) {
  const auto [mantissa, exponent] = split_exponent(float_tensor(c, 0));
  return List{like_input(c, mantissa), exponent};
}

Datum next_after(const Call& c) {
  const Promoted x = promote_first(c, 2, Promotion::Compare);
  return ops::next_after(x[0], x[1]);
}

Datum is_close(const Call& c) {
  const Promoted x = promote_first(c, 2, Promotion::ToFloat);
  const Array error = abs(x[0] - x[1]);
  const Array close =
      equal(x[0], x[1]) | (~is_infinite(error) & less_equal(error, c.real(3) + abs(c.real(2) * x[1])));
  return c.flag(4) ? close | (is_nan(x[0]) & is_nan(x[1])) : close;
}

Array sign_bit(Array x) { return less(is_float(x.dtype()) ? copy_sign(1, x) : x, 0); }

Datum choose(const Call& c) {
  const Promoted x = promote(c, c.operands().subspan(1));
  return rounded(where(convert(c.tensor(0), DType::Bool), x[0], x[1]), x.dtype);
}

Datum masked_fill(const Call& c) {
  const Array x = c.tensor(0);
  return like_input(c, where(c.tensor(1), as_array(c.graph(), c[2], x.dtype()), x));
}

Datum clamp_between(const Call& c) {
  List operands{c[0]};
  for (const int bound : {1, 2}) {
    if (c.has(bound)) operands.push_back(c[bound]);
  }
  if (operands.size() == 1) fail("there must be a bound");
  const Promoted x = promote(c, operands);
  const Array raised = c.has(1) ? maximum(x[0], x[1]) : x[0];
  return rounded(c.has(2) ? minimum(raised, x.operands.back()) : raised, x.dtype);
}

/// Unlike `clamp`, it keeps the type whatever the bounds.
Datum hardtanh(const Call& c) {
  const Array x = c.tensor(0);
  return like_input(c, clamp(x, beside(c, 1, x), beside(c, 2, x)));
}

}  // namespace

Rules elementwise_rules() {
  using std::numbers::pi;
  return {
      {"aten.neg aten.negative", 1, pointwise<[](Array x) { return -x; }>},
      {"aten.abs aten.absolute", 1, pointwise<ops::abs>},
      {"aten.sign aten.sgn", 1, pointwise<ops::sign>},
      {"aten.square", 1, [](const Call& c) { return c.as("aten.pow.Tensor_Scalar", {c[0], Expr(2)}); }},
      {"aten.floor", 1, pointwise<ops::floor>},
      {"aten.ceil", 1, pointwise<ops::ceil>},
      {"aten.trunc aten.fix", 1, pointwise<ops::trunc>},
      {"aten.round", 1, pointwise<ops::round_even>},
      {"aten.round.decimals aten.special_round", 2, round_to_decimals},
      {"aten.frac", 1, pointwise<[](Array x) { return x - trunc(x); }>},
      {"aten.frexp.Tensor", 1, mantissa_and_exponent},
      {"aten.nan_to_num", 4, nan_to_num},
      {"aten.reciprocal", 1, floating<ops::reciprocal>},
      {"aten.sqrt prims.sqrt", 1, floating<ops::sqrt>},
      {"aten.rsqrt", 1, floating<ops::rsqrt>},
      {"aten.exp", 1, floating<ops::exp>},
      {"aten.exp2 aten.special_exp2", 1, floating<unary_op<Op::Exp2>>},
      {"aten.expm1 aten.special_expm1", 1, floating<ops::expm1>},
      {"aten.log", 1, floating<ops::log>},
      {"aten.log2", 1, floating<unary_op<Op::Log2>>},
      {"aten.log10", 1, floating<unary_op<Op::Log10>>},
      {"aten.log1p aten.special_log1p", 1, floating<ops::log1p>},
      {"aten.sin", 1, floating<ops::sin>},
      {"aten.cos", 1, floating<ops::cos>},
      {"aten.tan", 1, floating<unary_op<Op::Tan>>},
      {"aten.asin aten.arcsin", 1, floating<unary_op<Op::Asin>>},
      {"aten.acos aten.arccos", 1, floating<unary_op<Op::Acos>>},
      {"aten.atan aten.arctan", 1, floating<unary_op<Op::Atan>>},
      {"aten.sinh", 1, floating<unary_op<Op::Sinh>>},
      {"aten.cosh", 1, floating<unary_op<Op::Cosh>>},
      {"aten.tanh", 1, floating<ops::tanh>},
      {"aten.asinh aten.arcsinh", 1, floating<unary_op<Op::Asinh>>},
      {"aten.acosh aten.arccosh", 1, floating<unary_op<Op::Acosh>>},
      {"aten.atanh aten.arctanh", 1, floating<unary_op<Op::Atanh>>},
      {"aten.erf aten.special_erf", 1, floating<ops::erf>},
      {"aten.erfc aten.special_erfc", 1, floating<unary_op<Op::Erfc>>},
      {"aten.lgamma aten.special_gammaln", 1, floating<unary_op<Op::Lgamma>>},
      {"aten.deg2rad", 1, floating<[](Array x) { return x * (pi / 180); }>},
      {"aten.rad2deg", 1, floating<[](Array x) { return x * (180 / pi); }>},
      {"aten.angle", 1,
       floating<[](Array x) { return binary_op<Op::Atan2>(ops::full(x.graph(), x.dtype(), 0.0), x); }>},

      {"aten.add.Tensor aten.add.Scalar", 3,
       with_alpha<[](Array a, Array b, Array alpha) { return a + b * alpha; }>},
      {"aten.sub.Tensor aten.sub.Scalar aten.subtract.Tensor aten.subtract.Scalar", 3,
       with_alpha<[](Array a, Array b, Array alpha) { return a - b * alpha; }>},
      {"aten.rsub.Tensor aten.rsub.Scalar", 3,
       with_alpha<[](Array a, Array b, Array alpha) { return b - a * alpha; }>},
      {"aten.mul.Tensor aten.mul.Scalar aten.multiply.Tensor aten.multiply.Scalar", 2,
       pointwise<std::multiplies{}>},
      {"aten.div.Tensor aten.div.Scalar aten.divide.Tensor aten.divide.Scalar aten.true_divide.Tensor "
       "aten.true_divide.Scalar",
       2, floating<std::divides{}>},
      {"aten.div.Tensor_mode aten.div.Scalar_mode aten.divide.Tensor_mode aten.divide.Scalar_mode", 3,
       divide_with_mode},
      {"aten.floor_divide aten.floor_divide.Scalar", 2, pointwise<ops::floor_divide>},
      {"aten.remainder.Tensor aten.remainder.Scalar aten.remainder.Scalar_Tensor", 2,
       pointwise<ops::floored_remainder>},
      {"aten.fmod.Tensor aten.fmod.Scalar", 2, pointwise<ops::truncated_remainder>},
      {"aten.pow.Tensor_Tensor aten.pow.Tensor_Scalar aten.pow.Scalar", 2, pointwise<ops::pow>},
      {"aten.float_power.Tensor_Tensor aten.float_power.Tensor_Scalar aten.float_power.Scalar", 2,
       float_power},
      {"aten.ldexp.Tensor", 2, floating<[](Array a, Array b) { return a * unary_op<Op::Exp2>(b); }>},
      {"aten.atan2 aten.arctan2", 2, floating<binary_op<Op::Atan2>>},
      {"aten.hypot", 2, floating<binary_op<Op::Hypot>>},
      {"aten.copysign.Tensor aten.copysign.Scalar", 2, floating<ops::copy_sign>},
      {"aten.nextafter", 2, next_after},
      {"aten.heaviside", 2, pointwise<[](Array x, Array at_zero) {
         return where(equal(x, 0), at_zero, convert(greater(x, 0), x.dtype()));
       }>},
      {"aten.gcd", 2, pointwise<greatest_common_divisor>},
      {"aten.lcm", 2, pointwise<least_common_multiple>},
      {"aten.addcmul", 4, add_scaled<std::multiplies{}>},
      {"aten.addcdiv", 4, add_scaled<std::divides{}>},
      {"aten.lerp.Scalar aten.lerp.Tensor", 3, floating<blend>},

      {"aten.minimum aten.min.other aten.clamp_max aten.clamp_max.Tensor", 2, pointwise<ops::minimum>},
      {"aten.maximum aten.max.other aten.clamp_min aten.clamp_min.Tensor", 2, pointwise<ops::maximum>},
      {"aten.fmin", 2, pointwise<[](Array a, Array b) { return where(is_nan(a) | less(b, a), b, a); }>},
      {"aten.fmax", 2, pointwise<[](Array a, Array b) { return where(is_nan(a) | greater(b, a), b, a); }>},
      {"aten.clamp aten.clamp.Tensor aten.clip aten.clip.Tensor", 3, clamp_between},
      {"aten.hardtanh", 3, hardtanh},

      {"aten.eq.Tensor aten.eq.Scalar", 2, comparing<ops::equal>},
      {"aten.ne.Tensor aten.ne.Scalar aten.not_equal.Tensor aten.not_equal.Scalar", 2,
       comparing<ops::not_equal>},
      {"aten.lt.Tensor aten.lt.Scalar aten.less.Tensor aten.less.Scalar", 2, comparing<ops::less>},
      {"aten.le.Tensor aten.le.Scalar aten.less_equal.Tensor aten.less_equal.Scalar", 2,
       comparing<ops::less_equal>},
      {"aten.gt.Tensor aten.gt.Scalar aten.greater.Tensor aten.greater.Scalar", 2, comparing<ops::greater>},
      {"aten.ge.Tensor aten.ge.Scalar aten.greater_equal.Tensor aten.greater_equal.Scalar", 2,
       comparing<ops::greater_equal>},
      {"aten.isclose", 5, is_close},
      {"aten.allclose", 5,
       [](const Call& c) { return c.as("aten.item", {c.as("aten.all", {is_close(c)})}); }},
      {"aten.isnan", 1, comparing<ops::is_nan>},
      {"aten.isinf", 1, comparing<ops::is_infinite>},
      {"aten.isposinf", 1, comparing<[](Array x) { return is_infinite(x) & greater(x, 0); }>},
      {"aten.isneginf", 1, comparing<[](Array x) { return is_infinite(x) & less(x, 0); }>},
      {"aten.isfinite", 1, comparing<[](Array x) { return ~(is_infinite(x) | is_nan(x)); }>},
      {"aten.isreal", 1,
       comparing<[](Array x) { return ops::full(x.graph(), DType::Bool, 1.0, x.shape()); }>},
      {"aten.signbit", 1, comparing<sign_bit>},
      {"aten.where.self aten.where.Scalar aten.where.ScalarSelf aten.where.ScalarOther", 3, choose},
      {"aten.masked_fill.Scalar aten.masked_fill.Tensor", 3, masked_fill},

      {"aten.bitwise_not", 1, pointwise<std::bit_not{}>},
      {"aten.bitwise_and.Tensor aten.bitwise_and.Scalar aten.bitwise_and.Scalar_Tensor aten.__and__.Tensor "
       "aten.__and__.Scalar",
       2, pointwise<std::bit_and{}>},
      {"aten.bitwise_or.Tensor aten.bitwise_or.Scalar aten.bitwise_or.Scalar_Tensor aten.__or__.Tensor "
       "aten.__or__.Scalar",
       2, pointwise<std::bit_or{}>},
      {"aten.bitwise_xor.Tensor aten.bitwise_xor.Scalar aten.bitwise_xor.Scalar_Tensor aten.__xor__.Tensor "
       "aten.__xor__.Scalar",
       2, pointwise<std::bit_xor{}>},
      {"aten.bitwise_left_shift.Tensor aten.bitwise_left_shift.Tensor_Scalar "
       "aten.bitwise_left_shift.Scalar_Tensor "
       "aten.__lshift__.Tensor aten.__lshift__.Scalar",
       2, pointwise<binary_op<Op::ShiftLeft>>},
      {"aten.bitwise_right_shift.Tensor aten.bitwise_right_shift.Tensor_Scalar "
       "aten.bitwise_right_shift.Scalar_Tensor "
       "aten.__rshift__.Tensor aten.__rshift__.Scalar",
       2, pointwise<binary_op<Op::ShiftRight>>},
      {"aten.logical_not", 1, [](const Call& c) { return ~convert(c.tensor(0), DType::Bool); }},
      {"aten.logical_and", 2, logical<std::bit_and{}>},
      {"aten.logical_or", 2, logical<std::bit_or{}>},
      {"aten.logical_xor", 2, logical<std::bit_xor{}>},
  };
}

}  // namespace tidemill::frontend::torch
