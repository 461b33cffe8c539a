// Float arithmetic, on scalars and on tensors alike.

#include <limits>

#include "frontend/linalg/rules.h"
#include "frontend/linalg/scalars.h"
#include "ops/arithmetic.h"
#include "support/error.h"

namespace tidemill::frontend::linalg {
namespace {

using ir::Op;

Array float_operand(const Call& c, int i) {
  const Array x = operand_array(c, i);
  if (!is_float(x.dtype())) fail("operand {}: expected floats, not {}", i, name_of(x.dtype()));
  return x;
}

template <Op op>
Datum on_floats(const Call& c) {
  const Array a = float_operand(c, 0);
  return rounded(c.count() == 1 ? ops::apply(op, {a}) : ops::apply(op, {a, float_operand(c, 1)}),
                 same_type(c));
}

template <class Formula>
Rule float_rule(std::string_view names, int arity, Formula) {
  return {names, arity, [](const Call& c) {
            return rounded(Formula()(float_operand(c, 0), float_operand(c, c.count() - 1)), same_type(c));
          }};
}

Datum compare_floats(const Call& c) {
  const std::string_view name = comparison_of(c.op());
  const Array a = float_operand(c, 0);
  const Array b = float_operand(c, 1);
  const Array unordered = is_nan(a) | is_nan(b);
  if (name == "true" || name == "false")
    return ops::full(c.graph(), DType::Bool, std::int64_t{name == "true"}, unordered.shape());
  if (name == "ord" || name == "uno") return name == "uno" ? unordered : ~unordered;
  const std::string_view test = name.substr(1);
  const Array holds = test == "eq"   ? equal(a, b)
                      : test == "ne" ? less(a, b) | less(b, a)
                      : test == "lt" ? less(a, b)
                      : test == "le" ? less_equal(a, b)
                      : test == "gt" ? greater(a, b)
                                     : greater_equal(a, b);
  return name.starts_with('u') ? holds | unordered : holds;
}

}  // namespace

Rules math_rules() {
  return {
      {"arith.addf", 2, on_floats<Op::Add>},
      {"arith.subf", 2, on_floats<Op::Sub>},
      {"arith.mulf", 2, on_floats<Op::Mul>},
      {"arith.divf", 2, on_floats<Op::Div>},
      {"arith.remf", 2, on_floats<Op::Rem>},
      {"arith.negf", 1, on_floats<Op::Neg>},
      {"arith.minimumf arith.minf", 2, on_floats<Op::Min>},
      {"arith.maximumf arith.maxf", 2, on_floats<Op::Max>},
      {"math.absf math.abs", 1, on_floats<Op::Abs>},
      {"math.ceil", 1, on_floats<Op::Ceil>},
      {"math.floor", 1, on_floats<Op::Floor>},
      {"math.trunc", 1, on_floats<Op::Trunc>},
      {"math.roundeven", 1, on_floats<Op::RoundEven>},
      {"math.sqrt", 1, on_floats<Op::Sqrt>},
      {"math.cbrt", 1, on_floats<Op::Cbrt>},
      {"math.exp", 1, on_floats<Op::Exp>},
      {"math.exp2", 1, on_floats<Op::Exp2>},
      {"math.expm1", 1, on_floats<Op::Expm1>},
      {"math.log", 1, on_floats<Op::Log>},
      {"math.log2", 1, on_floats<Op::Log2>},
      {"math.log10", 1, on_floats<Op::Log10>},
      {"math.log1p", 1, on_floats<Op::Log1p>},
      {"math.sin", 1, on_floats<Op::Sin>},
      {"math.cos", 1, on_floats<Op::Cos>},
      {"math.tan", 1, on_floats<Op::Tan>},
      {"math.asin", 1, on_floats<Op::Asin>},
      {"math.acos", 1, on_floats<Op::Acos>},
      {"math.atan", 1, on_floats<Op::Atan>},
      {"math.sinh", 1, on_floats<Op::Sinh>},
      {"math.cosh", 1, on_floats<Op::Cosh>},
      {"math.tanh", 1, on_floats<Op::Tanh>},
      {"math.asinh", 1, on_floats<Op::Asinh>},
      {"math.acosh", 1, on_floats<Op::Acosh>},
      {"math.atanh", 1, on_floats<Op::Atanh>},
      {"math.erf", 1, on_floats<Op::Erf>},
      {"math.erfc", 1, on_floats<Op::Erfc>},
      {"math.atan2", 2, on_floats<Op::Atan2>},
      {"math.copysign", 2, on_floats<Op::CopySign>},
      float_rule("arith.minnumf", 2,
                 [](Array a, Array b) { return where(is_nan(a), b, where(is_nan(b), a, minimum(a, b))); }),
      float_rule("arith.maxnumf", 2,
                 [](Array a, Array b) { return where(is_nan(a), b, where(is_nan(b), a, maximum(a, b))); }),
      float_rule("math.powf", 2, [](Array a, Array b) { return pow(a, b); }),
      float_rule("math.rsqrt", 1, [](Array x, Array) { return rsqrt(x); }),
      float_rule(
          "math.round", 1,
          [](Array x, Array) { return where(less(abs(x - trunc(x)), 0.5), trunc(x), trunc(x) + sign(x)); }),
      {"math.fma", 3,
       [](const Call& c) {
         const auto wide = [&](int i) { return convert(float_operand(c, i), DType::F64); };
         return convert(wide(0) * wide(1) + wide(2), same_type(c));
       }},
      {"math.fpowi", 2,
       [](const Call& c) {
         const Array x = float_operand(c, 0);
         return rounded(pow(x, convert(as_signed(operand_array(c, 1)), ops::working_type(x.dtype()))),
                        x.dtype());
       }},
      {"math.isnan", 1, [](const Call& c) { return is_nan(float_operand(c, 0)); }},
      {"math.isinf", 1,
       [](const Call& c) {
         return equal(abs(float_operand(c, 0)), std::numeric_limits<double>::infinity());
       }},
      {"math.isfinite", 1,
       [](const Call& c) { return less(abs(float_operand(c, 0)), std::numeric_limits<double>::infinity()); }},
      {"arith.cmpf", 2, compare_floats},
  };
}

}  // namespace tidemill::frontend::linalg
