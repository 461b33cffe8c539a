#pragma once

#include "frontend/interpreter/call.h"

/// Builtin scalars. One that is known from sizes is an Expr or a bool, and any other is an array: of rank 0,
/// or inside a structured op of the rank of its iteration space. Integers have no sign, so an array of either
/// signedness may hold them.
namespace tidemill::frontend::linalg {

Array as_array(ir::Graph& graph, const Datum& datum);
inline Array operand_array(const Call& c, int i) { return as_array(c.graph(), c[i]); }
/// The operands from `first` up to but without `end`.
std::vector<Array> operand_arrays(const Call& c, int first, int end);
/// A size, which is measured if it comes from data.
Expr operand_size(const Call& c, int i);
/// A rule's results.
Datum results_of(const std::vector<Array>& arrays);
/// Declared sizes, with the operands from position `next` on in place of the dynamic ones. Advances `next`.
Shape fill_in_sizes(const Call& c, const std::vector<std::int64_t>& declared, int& next);

/// Fails on a complex element type.
DType real_dtype(const mlir::Type& type);
/// The type of an op whose result is like its last operand.
DType same_type(const Call& c);
/// Types such as i4 are held as one code in each byte.
DType held_type(const mlir::Type& type);
/// The predicate of an `arith.cmpi` or `arith.cmpf`, as in "slt".
std::string_view comparison_of(const mlir::Operation& op);

/// What an i64 array is at each of its positions, if that depends on no data.
std::optional<Expr> as_position(Array x);
/// `indices` as a position on an axis, for a map over their own axes. A call fails if one is outside it.
Expr checked_position(Array indices, const Expr& size);

/// A true bit counts as -1. Floats stay as they are.
Array as_signed(Array x);
inline Array as_signed_or_bool(Array x) { return x.dtype() == DType::Bool ? x : as_signed(x); }
/// An i64 stays as it is.
Array as_unsigned(Array x);
/// As the named ops of linalg cast their operands.
Array cast_element(Array x, DType dtype, bool is_unsigned = false);

}  // namespace tidemill::frontend::linalg
