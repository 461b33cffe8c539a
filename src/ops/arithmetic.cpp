#include "ops/arithmetic.h"

#include <limits>

#include "ops/views.h"
#include "support/error.h"

namespace tidemill::ops {
namespace {

using ir::Op;

bool is_one(const Operand& x) { return x.array ? x.array.uniform() == 1.0 : x.number == 1; }
DType dtype_of(const Operand& a, const Operand& b) { return (a.array ? a : b).array.dtype(); }

/// Whether combining `x` with `one` by a product or a quotient would change nothing.
bool is_unchanged_by(const Operand& x, const Operand& one) {
  if (!x.array || !is_one(one)) return false;
  if (!one.array) return true;
  return working_type(one.array.dtype()) == working_type(x.array.dtype()) &&
         (one.array.rank() == 0 || one.array.shape() == x.array.shape());
}

Operand checked_divisor(const Operand& x) {
  if (!x.array || is_float(x.array.dtype()) || x.array.uniform().value_or(0) != 0) return x;
  return x.array.with(x.array.graph().checked_divisor(x.array.value()));
}

/// Where truncated and floored division differ, given the former's remainder.
Array rounds_the_other_way(Array remainder, Array divisor) {
  return not_equal(remainder, 0) & (less(remainder, 0) ^ less(divisor, 0));
}

Array power_by_squaring(Array base, std::int64_t exponent) {
  if (exponent == 0) return full(base.graph(), base.dtype(), 1.0, base.shape());
  if (exponent == 1) return base;
  const Array even = square(power_by_squaring(base, exponent / 2));
  return exponent % 2 == 0 ? even : even * base;
}

/// By squaring, over every bit that can matter. A negative power is 0, except for a base of 1 or -1.
Array integer_power(Array base, Array exponent) {
  const Array one = full(base.graph(), base.dtype(), 1.0);
  const Array is_odd = not_equal(exponent & one, 0);
  const Array of_negative = where(equal(abs(base), 1), where(is_odd, base, 1), 0);
  Array power = one;
  Array rest = exponent;
  for (std::size_t bit = 0; bit < 8 * size_of(base.dtype()); ++bit) {
    power = where(not_equal(rest & one, 0), power * base, power);
    base = square(base);
    rest = apply(Op::ShiftRight, {rest, one});
  }
  return where(less(exponent, 0), of_negative, power);
}

Array round_by(Op op, Array x) { return is_float(x.dtype()) ? apply(op, {x}) : x; }

}  // namespace

Array full(ir::Graph& graph, DType dtype, ir::Number number, Shape shape) {
  return {graph, graph.splat(dtype, number, std::move(shape))};
}

Array constant(ir::Graph& graph, const Tensor& elements) {
  if (elements.size() != 1 || is_complex(elements.dtype())) return {graph, graph.literal(elements)};
  return full(graph, elements.dtype(), element_of(elements, 0),
              {elements.shape().begin(), elements.shape().end()});
}

Array positions(ir::Graph& graph, DType dtype, const Expr& expr, Shape shape) {
  return convert({graph, graph.position(expr, std::move(shape))}, dtype);
}

Array positions_along(Array x, std::int64_t axis) {
  return positions(x.graph(), DType::I64, Expr::axis(resolve_axis(axis, x.rank()), x.size(axis)), x.shape());
}

ir::Number lowest(DType dtype) {
  if (is_float(dtype)) return -std::numeric_limits<double>::infinity();
  return is_signed_integer(dtype) ? -std::get<std::int64_t>(highest(dtype)) - 1 : 0;
}

ir::Number highest(DType dtype) {
  if (is_float(dtype)) return std::numeric_limits<double>::infinity();
  const std::size_t bits = dtype == DType::Bool ? 1 : 8 * size_of(dtype) - is_signed_integer(dtype);
  return std::numeric_limits<std::int64_t>::max() >> (63 - bits);
}

Array cast(Array x, DType dtype) { return x.with(x.graph().cast(x.value(), dtype)); }

Array bitcast(Array x, DType dtype) { return x.with(x.graph().elementwise(Op::Bitcast, {x.value()}, dtype)); }

Array convert(Array x, DType dtype) {
  if (x.dtype() == dtype) return x;
  // A constant stays one, so that the shortcuts for constant operands still see it.
  const bool folds = x.uniform() && (is_float(dtype) || !is_float(x.dtype()));
  return folds ? full(x.graph(), dtype, x.value()->number, x.shape()) : cast(x, dtype);
}

Array rounded(Array x, DType dtype) {
  const ir::Node& last = *x.value();
  if (last.kind == ir::Kind::Elementwise && last.op != Op::Cast && last.op != Op::Bitcast &&
      last.dtype == DType::F32 && is_narrow_float(dtype)) {
    return x.with(x.graph().elementwise(last.op, last.operands, dtype));
  }
  return convert(x, dtype);
}

Array apply(Op op, std::initializer_list<Operand> operands) {
  const Operand* const first_number = operands.begin() + (op == Op::Select);
  ir::Graph* graph = nullptr;
  Shape shape;
  std::optional<DType> type;
  for (const Operand& operand : operands) {
    if (!operand.array) continue;
    graph = &operand.array.graph();
    shape = broadcast_shapes(*graph, shape, operand.array.shape());
    if (&operand >= first_number && type != DType::F64) type = working_type(operand.array.dtype());
  }
  ensure(graph != nullptr, "an operand is an array");
  const DType dtype = type.value_or(DType::F32);

  std::vector<ir::Value> values;
  values.reserve(operands.size());
  for (const Operand& operand : operands) {
    values.push_back(operand.array ? broadcast_to(operand.array, shape).value()
                                   : graph->splat(dtype, operand.number, shape));
  }
  return {*graph, graph->elementwise(op, std::move(values), info(op).compares ? DType::Bool : dtype)};
}

Array operator-(Array x) { return apply(Op::Neg, {x}); }

Array operator+(Operand a, Operand b) {
  return apply(dtype_of(a, b) == DType::Bool ? Op::Or : Op::Add, {a, b});
}

Array operator-(Operand a, Operand b) {
  if (dtype_of(a, b) == DType::Bool) fail("booleans cannot be subtracted");
  return apply(Op::Sub, {a, b});
}

Array operator*(Operand a, Operand b) {
  if (is_unchanged_by(a, b)) return a.array;
  if (is_unchanged_by(b, a)) return b.array;
  return apply(dtype_of(a, b) == DType::Bool ? Op::And : Op::Mul, {a, b});
}

Array operator/(Operand a, Operand b) {
  return is_unchanged_by(a, b) ? a.array : apply(Op::Div, {a, checked_divisor(b)});
}

Array floor_divide(Array a, Array b) {
  const Array remainder = truncated_remainder(a, b);
  const Array one_less = rounds_the_other_way(remainder, b);
  if (!is_float(a.dtype())) return a / b - cast(one_less, a.dtype());
  // floor(a / b) is wrong where the quotient rounds up to an integer, as 1 / 0.1 does.
  const Array truncated = round_even((a - remainder) / b);
  const Array floored = where(one_less, truncated - 1, truncated);
  return where(equal(b, 0), a / b, where(equal(floored, 0), a / b * 0, floored));
}

Array truncated_remainder(Array a, Array b) { return apply(Op::Rem, {a, checked_divisor(b)}); }

Array floored_remainder(Array a, Array b) {
  const Array remainder = truncated_remainder(a, b);
  return where(rounds_the_other_way(remainder, b), remainder + b, remainder);
}

Array pow(Array base, Array exponent) {
  base = broadcast_to(base, broadcast_shapes(base.graph(), base.shape(), exponent.shape()));
  const std::optional<double> known = exponent.uniform();
  if (!is_float(base.dtype())) {
    if (base.dtype() == DType::Bool) return base | ~exponent;
    if (!known || *known < 0 || *known >= 0x1p53) return integer_power(base, exponent);
    return power_by_squaring(base, static_cast<std::int64_t>(*known));
  }
  if (exponent.dtype() == DType::F64) base = convert(base, DType::F64);
  // PyTorch takes the same shortcuts, which differ from pow() at -0 and -inf.
  if (known == 1.0 || known == 2.0 || known == 3.0) {
    return power_by_squaring(base, static_cast<std::int64_t>(*known));
  }
  if (known == 0.5) return sqrt(base);
  if (known == -0.5) return rsqrt(base);
  if (known == -1.0) return reciprocal(base);
  if (known == -2.0) return reciprocal(square(base));
  return apply(Op::Pow, {base, exponent});
}

Array operator~(Array x) { return apply(Op::Not, {x}); }
Array operator&(Array a, Array b) { return apply(Op::And, {a, b}); }
Array operator|(Array a, Array b) { return apply(Op::Or, {a, b}); }
Array operator^(Array a, Array b) { return apply(Op::Xor, {a, b}); }

Array equal(Operand a, Operand b) { return apply(Op::Equal, {a, b}); }
Array not_equal(Operand a, Operand b) { return apply(Op::NotEqual, {a, b}); }
Array less(Operand a, Operand b) { return apply(Op::Less, {a, b}); }
Array less_equal(Operand a, Operand b) { return apply(Op::LessEqual, {a, b}); }
Array greater(Operand a, Operand b) { return less(b, a); }
Array greater_equal(Operand a, Operand b) { return less_equal(b, a); }

Array is_nan(Array x) { return not_equal(x, x); }

Array is_infinite(Array x) {
  return is_float(x.dtype()) ? equal(abs(x), std::numeric_limits<double>::infinity()) : is_nan(x);
}

Array where(Array condition, Operand a, Operand b) { return apply(Op::Select, {condition, a, b}); }
Array minimum(Operand a, Operand b) { return apply(Op::Min, {a, b}); }
Array maximum(Operand a, Operand b) { return apply(Op::Max, {a, b}); }
Array clamp(Array x, Operand low, Operand high) { return minimum(maximum(x, low), high); }

Array abs(Array x) { return apply(Op::Abs, {x}); }

Array sign(Array x) {
  if (x.dtype() == DType::Bool) return x;
  const DType dtype = working_type(x.dtype());
  return cast(greater(x, 0), dtype) - cast(less(x, 0), dtype);
}

Array copy_sign(Operand x, Operand y) { return apply(Op::CopySign, {x, y}); }
Array square(Array x) { return x * x; }
Array floor(Array x) { return round_by(Op::Floor, x); }
Array ceil(Array x) { return round_by(Op::Ceil, x); }
Array trunc(Array x) { return round_by(Op::Trunc, x); }
Array round_even(Array x) { return round_by(Op::RoundEven, x); }
Array reciprocal(Array x) { return 1 / x; }
Array sqrt(Array x) { return apply(Op::Sqrt, {x}); }
Array rsqrt(Array x) { return 1 / sqrt(x); }
Array exp(Array x) { return apply(Op::Exp, {x}); }
Array expm1(Array x) { return apply(Op::Expm1, {x}); }
Array log(Array x) { return apply(Op::Log, {x}); }
Array log1p(Array x) { return apply(Op::Log1p, {x}); }
Array sin(Array x) { return apply(Op::Sin, {x}); }
Array cos(Array x) { return apply(Op::Cos, {x}); }
Array tanh(Array x) { return apply(Op::Tanh, {x}); }
Array erf(Array x) { return apply(Op::Erf, {x}); }

}  // namespace tidemill::ops
