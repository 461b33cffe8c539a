// Constants, conversions and integer arithmetic, on scalars and on tensors alike.

#include <algorithm>
#include <array>
#include <limits>

#include "frontend/interpreter/constants.h"
#include "frontend/linalg/rules.h"
#include "frontend/linalg/scalars.h"
#include "ops/arithmetic.h"
#include "ops/views.h"
#include "support/error.h"

namespace tidemill::frontend::linalg {
namespace {

using ir::Op;

constexpr std::int64_t kSignBit = std::numeric_limits<std::int64_t>::min();

Array like(Array x, std::int64_t number) { return ops::full(x.graph(), x.dtype(), number); }

Array integer_operand(const Call& c, int i, bool is_unsigned = false) {
  const Array x = operand_array(c, i);
  if (is_float(x.dtype())) fail("operand {}: expected integers, not {}", i, name_of(x.dtype()));
  return is_unsigned ? as_unsigned(x) : as_signed(x);
}

Datum position_datum(ir::Graph& graph, const Expr& position, const Shape& shape) {
  return shape.empty() ? Datum(position) : ops::positions(graph, DType::I64, position, shape);
}

/// Arithmetic on indices stays symbolic, so that it sizes tensors and reads them without a gather.
using IndexRule = std::optional<Expr> (*)(const Expr& a, const Expr& b);

template <bool is_unsigned = false, class Formula>
Datum on_integers(const Call& c, Formula formula, IndexRule symbolic = nullptr) {
  const Array a = integer_operand(c, 0, is_unsigned);
  const Array b = integer_operand(c, c.count() - 1, is_unsigned);
  const mlir::Type* type = c.op().result_types.empty() ? nullptr : c.op().result_types[0];
  const std::optional<Expr> x = as_position(a);
  const std::optional<Expr> y = as_position(b);
  if (symbolic && x && y && type && type->text == "index" &&
      (!is_unsigned || (provably_le(0, *x) && provably_le(0, *y)))) {
    if (const std::optional<Expr> result = symbolic(*x, *y))
      return position_datum(c.graph(), *result, ops::broadcast_shapes(c.graph(), a.shape(), b.shape()));
  }
  return cast_element(formula(a, b), same_type(c));
}

template <class Operation>
std::optional<Expr> always(const Expr& a, const Expr& b) {
  return Operation()(a, b);
}

template <class Operation>
std::optional<Expr> if_natural(const Expr& a, const Expr& b) {
  return provably_le(0, a) && provably_le(1, b) ? std::optional(Operation()(a, b)) : std::nullopt;
}

std::optional<Expr> least_index(const Expr& a, const Expr& b) { return min(a, b); }
std::optional<Expr> greatest_index(const Expr& a, const Expr& b) { return max(a, b); }
using CeilDivides = decltype([](const Expr& a, const Expr& b) { return ceil_div(a, b); });

// There is no u64, so these take i64 as one.
Array unsigned_less(Array a, Array b) {
  return a.dtype() == DType::I64 ? less(a ^ like(a, kSignBit), b ^ like(b, kSignBit)) : less(a, b);
}

Array logical_shift(Array a, Array amount) {
  const Array shifted = ops::apply(Op::ShiftRight, {a, amount});
  if (a.dtype() != DType::I64) return shifted;
  return shifted & ~ops::apply(Op::ShiftLeft, {like(a, -1), 64 - amount});
}

Array unsigned_quotient(Array a, Array b) {
  if (a.dtype() != DType::I64) return a / b;
  const Array near = where(less(b, 0), 0, logical_shift(a, like(a, 1)) / b * 2);
  return near + convert(~unsigned_less(a - near * b, b), DType::I64);
}

Array unsigned_ceiling(Array a, Array b) { return where(equal(a, 0), 0, unsigned_quotient(a - 1, b) + 1); }

Datum compare_integers(const Call& c) {
  const std::string_view name = comparison_of(c.op());
  const bool is_unsigned = name.starts_with('u');
  const Array a = integer_operand(c, 0, is_unsigned);
  const Array b = integer_operand(c, 1, is_unsigned);
  if (name.size() == 2) return name == "eq" ? equal(a, b) : not_equal(a, b);
  const auto below = [&](Array x, Array y) { return is_unsigned ? unsigned_less(x, y) : less(x, y); };
  const Array strictly = name.ends_with("lt") || name.ends_with("ge") ? below(a, b) : below(b, a);
  return name.ends_with('t') ? strictly : ~strictly;
}

Datum select_value(const Call& c) {
  const auto side = [&](int i) { return cast_element(operand_array(c, i), same_type(c)); };
  return rounded(where(operand_array(c, 0), side(1), side(2)), same_type(c));
}

/// An operand whose type may be one of those that are held as codes in bytes.
Array decoded_operand(const Call& c, int i, bool is_unsigned) {
  const Array x = operand_array(c, i);
  const mlir::Type* type = i < std::ssize(c.op().operand_types) ? c.op().operand_types[i] : nullptr;
  if (!type || type->code_bits() == 0) return x;
  const Array code = as_unsigned(x);
  if (type->element == "f8E8M0FNU") {
    const Array bits = maximum(ops::apply(Op::ShiftLeft, {convert(code, DType::I32), 23}), 1 << 22);
    const Array power = x.with(c.graph().elementwise(Op::Bitcast, {bits.value()}, DType::F32));
    return where(equal(code, 255), std::numeric_limits<double>::quiet_NaN(), power);
  }
  if (type->element == "f4E2M1FN") {
    const Tensor entries(DType::F32, {16});
    constexpr std::array kMagnitudes{0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0};
    for (int k = 0; k < 16; ++k) entries.set(k, (k < 8 ? 1 : -1) * kMagnitudes[k % 8]);
    return x.with(c.graph().table(c.graph().literal(entries), {}, code.value()));
  }
  const int sign = 1 << (type->code_bits() - 1);
  return is_unsigned ? code : as_signed(code ^ like(code, sign)) - sign;
}

template <bool is_unsigned>
Datum conversion(const Call& c) {
  const DType dtype = real_dtype(c.result_type());
  if (c[0].get_if<Expr>() && dtype == DType::I64) return c[0];
  const Array x = decoded_operand(c, 0, is_unsigned);
  if (!is_unsigned || !is_float(x.dtype()) || dtype != DType::I64) return cast_element(x, dtype, is_unsigned);
  return where(less(x, 0x1p63), convert(x, dtype),
               convert(x - 0x1p63, dtype) ^ ops::full(c.graph(), dtype, kSignBit));
}

Datum scaling_extension(const Call& c) {
  const Array scale = decoded_operand(c, 1, true);
  if (!c.op().operand_types.empty() && c.op().operand_types.back()->code_bits() == 0)
    fail("only scales of type f8E8M0FNU are supported");
  return rounded(decoded_operand(c, 0, true) * scale, real_dtype(c.result_type()));
}

Datum scalar_constant(const Call& c) {
  Datum value = constant_op(c);
  const mlir::Type* type = c.op().attribute("value").type;
  if (!value.get_if<Expr>() || !type || type->known_dtype() == DType::I64) return value;
  return ops::full(c.graph(), real_dtype(*type), std::get<Expr>(value).constant());
}

template <IndexRule combine>
Datum affine(const Call& c) {
  std::vector<Expr> variables;
  Shape shape;
  for (int i = 0; i < c.count(); ++i) {
    const Array x = integer_operand(c, i);
    const std::optional<Expr> position = as_position(x);
    variables.push_back(position ? *position : operand_size(c, i));
    shape = ops::broadcast_shapes(c.graph(), shape, x.shape());
  }
  const std::vector<Expr> results = c.op().attribute("map").affine_map().apply(variables);
  if (results.empty()) fail("the map has no result");
  Expr result = results[0];
  for (const Expr& other : results) result = combine(result, other).value_or(result);
  return position_datum(c.graph(), result, shape);
}

Rules integer_rules() {
  using C = const Call&;
  return {
      {"arith.addi", 2, [](C c) { return on_integers(c, std::plus(), always<std::plus<>>); }},
      {"arith.subi", 2, [](C c) { return on_integers(c, std::minus(), always<std::minus<>>); }},
      {"arith.muli", 2, [](C c) { return on_integers(c, std::multiplies(), always<std::multiplies<>>); }},
      {"arith.divsi", 2, [](C c) { return on_integers(c, std::divides(), if_natural<std::divides<>>); }},
      {"arith.divui", 2,
       [](C c) { return on_integers<true>(c, unsigned_quotient, if_natural<std::divides<>>); }},
      {"arith.floordivsi", 2,
       [](C c) { return on_integers(c, ops::floor_divide, if_natural<std::divides<>>); }},
      {"arith.ceildivsi", 2,
       [](C c) {
         const auto ceiling = [](Array a, Array b) {
           return floor_divide(a, b) + convert(not_equal(truncated_remainder(a, b), 0), a.dtype());
         };
         return on_integers(c, ceiling, if_natural<CeilDivides>);
       }},
      {"arith.ceildivui", 2,
       [](C c) { return on_integers<true>(c, unsigned_ceiling, if_natural<CeilDivides>); }},
      {"arith.remsi", 2,
       [](C c) { return on_integers(c, ops::truncated_remainder, if_natural<std::modulus<>>); }},
      {"arith.remui", 2,
       [](C c) {
         return on_integers<true>(
             c, [](Array a, Array b) { return a - unsigned_quotient(a, b) * b; }, if_natural<std::modulus<>>);
       }},
      {"arith.minsi", 2, [](C c) { return on_integers(c, ops::minimum, least_index); }},
      {"arith.maxsi", 2, [](C c) { return on_integers(c, ops::maximum, greatest_index); }},
      {"arith.minui", 2,
       [](C c) {
         return on_integers<true>(
             c, [](Array a, Array b) { return where(unsigned_less(a, b), a, b); }, least_index);
       }},
      {"arith.maxui", 2,
       [](C c) {
         return on_integers<true>(
             c, [](Array a, Array b) { return where(unsigned_less(a, b), b, a); }, greatest_index);
       }},
      {"arith.andi", 2, [](C c) { return on_integers(c, std::bit_and()); }},
      {"arith.ori", 2, [](C c) { return on_integers(c, std::bit_or()); }},
      {"arith.xori", 2, [](C c) { return on_integers(c, std::bit_xor()); }},
      {"arith.shli", 2,
       [](C c) {
         return on_integers(c, [](Array a, Array b) { return ops::apply(Op::ShiftLeft, {a, b}); });
       }},
      {"arith.shrsi", 2,
       [](C c) {
         return on_integers(c, [](Array a, Array b) { return ops::apply(Op::ShiftRight, {a, b}); });
       }},
      {"arith.shrui", 2, [](C c) { return on_integers<true>(c, logical_shift); }},
      {"math.absi", 1, [](C c) { return on_integers(c, [](Array a, Array) { return abs(a); }); }},
      {"math.ctpop", 1,
       [](C c) {
         return on_integers<true>(c, [](Array a, Array) { return ops::apply(Op::PopCount, {a}); });
       }},
      {"arith.cmpi", 2, compare_integers},
      {"affine.apply affine.min", kAnyArity, affine<least_index>},
      {"affine.max", kAnyArity, affine<greatest_index>},
  };
}

}  // namespace

Rules arith_rules() {
  Rules rules{
      {"arith.constant", 0, scalar_constant},
      {"arith.select", 3, select_value},
      {"arith.extf arith.truncf arith.extsi arith.trunci arith.sitofp arith.fptosi arith.index_cast", 1,
       conversion<false>},
      {"arith.extui arith.uitofp arith.fptoui arith.index_castui", 1, conversion<true>},
      {"arith.scaling_extf", 2, scaling_extension},
      {"arith.bitcast tensor.bitcast", 1,
       [](const Call& c) {
         const Array x = operand_array(c, 0);
         return x.with(c.graph().elementwise(Op::Bitcast, {x.value()}, held_type(c.result_type())));
       }},
  };
  std::ranges::copy(integer_rules(), std::back_inserter(rules));
  return rules;
}

}  // namespace tidemill::frontend::linalg
