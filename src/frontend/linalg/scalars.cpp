#include "frontend/linalg/scalars.h"

#include <algorithm>
#include <limits>

#include "ops/arithmetic.h"
#include "ops/control.h"
#include "ops/views.h"
#include "support/error.h"

namespace tidemill::frontend::linalg {

Array as_array(ir::Graph& graph, const Datum& datum) {
  if (const bool* truth = datum.get_if<bool>()) return ops::full(graph, DType::Bool, std::int64_t{*truth});
  if (const Expr* integer = datum.get_if<Expr>()) return ops::positions(graph, DType::I64, *integer);
  if (const Array* x = datum.get_if<Array>()) return *x;
  fail("expected a real number or tensor, not {}", datum.describe());
}

std::vector<Array> operand_arrays(const Call& c, int first, int end) {
  std::vector<Array> arrays;
  for (int i = first; i < end; ++i) arrays.push_back(operand_array(c, i));
  return arrays;
}

Expr operand_size(const Call& c, int i) {
  return c[i].get_if<Expr>() ? c.size(i) : ops::measure(as_signed(operand_array(c, i)));
}

Datum results_of(const std::vector<Array>& arrays) {
  return arrays.size() == 1 ? Datum(arrays[0]) : List(arrays.begin(), arrays.end());
}

Shape fill_in_sizes(const Call& c, const std::vector<std::int64_t>& declared, int& next) {
  Shape shape;
  for (const std::int64_t size : declared) shape.push_back(size < 0 ? operand_size(c, next++) : size);
  return shape;
}

DType real_dtype(const mlir::Type& type) {
  if (is_complex(type.known_dtype())) fail("the element type {} is not supported", type.element);
  return type.known_dtype();
}

DType same_type(const Call& c) {
  const bool is_declared = !c.op().result_types.empty() && c.op().result_types[0] != nullptr;
  return is_declared ? real_dtype(c.result_type()) : operand_array(c, c.count() - 1).dtype();
}

DType held_type(const mlir::Type& type) { return type.code_bits() > 0 ? DType::U8 : real_dtype(type); }

std::string_view comparison_of(const mlir::Operation& op) {
  static const std::vector<std::string_view> kIntegers{"eq",  "ne",  "slt", "sle", "sgt",
                                                       "sge", "ult", "ule", "ugt", "uge"};
  static const std::vector<std::string_view> kFloats{"false", "oeq", "ogt", "oge", "olt", "ole",
                                                     "one",   "ord", "ueq", "ugt", "uge", "ult",
                                                     "ule",   "une", "uno", "true"};
  const std::vector<std::string_view>& names = op.name == "arith.cmpi" ? kIntegers : kFloats;
  const mlir::Attribute& given = op.attribute("predicate");
  if (given.kind != mlir::Attribute::Kind::Number) {
    if (std::ranges::count(names, given.text) > 0) return given.text;
  } else if (given.integer() >= 0 && given.integer() < std::ssize(names)) {
    return names[given.integer()];
  }
  fail("{} is not a predicate", given.text);
}

std::optional<Expr> as_position(Array x) {
  const ir::Node& node = *x.value();
  if (node.kind == ir::Kind::Position) return node.map[0];
  if (node.kind != ir::Kind::Splat || node.dtype != DType::I64) return std::nullopt;
  return std::get<std::int64_t>(node.number);
}

Expr checked_position(Array indices, const Expr& size) {
  ir::Graph& graph = indices.graph();
  if (const std::optional<Expr> position = as_position(indices)) {
    if (provably_le(0, *position) && provably_le(*position + 1, size)) return *position;
    if (indices.rank() == 0) {
      graph.require_le(0, *position, "an index is negative");
      graph.require_le(*position + 1, size, "an index is out of range");
      return *position;
    }
  }
  return graph.lookup(as_signed(indices).value(), axes_of(indices.shape()), size, false);
}

Array as_signed(Array x) {
  switch (x.dtype()) {
    case DType::Bool: return -convert(x, DType::I8);
    case DType::U8: return convert(x, DType::I8);
    case DType::U16: return convert(x, DType::I16);
    case DType::U32: return convert(x, DType::I32);
    default: return x;
  }
}

Array as_unsigned(Array x) {
  switch (x.dtype()) {
    case DType::Bool:
    case DType::I8: return convert(x, DType::U8);
    case DType::I16: return convert(x, DType::U16);
    case DType::I32: return convert(x, DType::U32);
    default: return x;
  }
}

Array cast_element(Array x, DType dtype, bool is_unsigned) {
  if (x.dtype() == dtype) return x;
  x = is_unsigned ? as_unsigned(x) : as_signed(x);
  if (dtype == DType::Bool) return not_equal(convert(x, DType::I8) & ops::full(x.graph(), DType::I8, 1.0), 0);
  if (is_unsigned && x.dtype() == DType::I64 && is_float(dtype)) {
    // Halving keeps the lost bit, so that the sum still rounds once.
    const Array one = ops::full(x.graph(), DType::I64, 1.0);
    const Array top = ops::full(x.graph(), DType::I64, std::numeric_limits<std::int64_t>::max());
    const Array half = (ops::apply(ir::Op::ShiftRight, {x, 1}) & top) | (x & one);
    return rounded(where(less(x, 0), convert(half, ops::working_type(dtype)) * 2, convert(x, dtype)), dtype);
  }
  return convert(x, dtype);
}

}  // namespace tidemill::frontend::linalg
