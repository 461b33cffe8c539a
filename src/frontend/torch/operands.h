#pragma once

#include "frontend/interpreter/rule.h"
#include "frontend/torch/types.h"
#include "ops/reductions.h"
#include "ops/views.h"
#include "support/error.h"

/// Ways of reading operands and shaping results that many ATen ops share.
namespace tidemill::frontend::torch {

using ir::Op;
using ops::Axes;
using ops::broadcast_shapes;
using ops::Over;

/// PyTorch lets a tensor of rank 0 be addressed as if it had one axis.
Array with_an_axis(Array x);
Array flattened(Array x);

/// A formula's result, rounded to the type of operand 0.
Array like_input(const Call& c, Array result);
List as_list(const std::vector<Array>& arrays);
/// Operand `i`, a number or a tensor, in the working type of `like`.
Array beside(const Call& c, int i, Array like);
/// A size as a number in the working type of `like`.
Array count_beside(const Expr& count, Array like);
/// 0, 1, 2, ...
Array iota(ir::Graph& graph, DType dtype, const Expr& count);

/// Reads the operands `dtype, layout` from position `i`. Strides, devices, pinning and memory formats say
/// where PyTorch would keep the elements, and have no bearing on their values.
DType options(const Call& c, int i, DType otherwise);
/// The tensors of the list that is operand `i`, in their common type.
std::vector<Array> common_tensors(const Call& c, int i);

/// PyTorch wants one type for a product, but exporters multiply fp8 by other floats, and declare what comes
/// of it.
DType product_dtype(const Call& c, Array a, Array b);
/// A backward op's results. Its last operand says which are wanted, and the others may be None.
List wanted_gradients(const Call& c, const std::vector<Array>& gradients);
/// The gradient by the first operand of a rule that is linear in it, given operand 0 as that by its result.
Datum linear_gradient(const Call& c, const Shape& shape, Lowering forward,
                      std::span<const Datum> other_operands);

/// An integer that another rule has given.
Expr as_size(const Call& c, const Datum& integer);

/// Operand `i` is an integer or a list of them. None gives none.
Axes axes_operand(const Call& c, int i);
/// A list with a number for each of `rank` axes, or one for all.
std::vector<std::int64_t> per_axis(const Call& c, int i, int rank);
Over all_axes(Array x, bool keep = false);
/// The axes of operand 0 that operand `i` names, where None and the empty list mean all. They stay if operand
/// `keep` says so.
Over named_axes(const Call& c, int i = 1, int keep = 2);

/// Applies a formula to as many of the first operands as it takes. They are promoted together, and a result
/// that is not a truth is rounded once.
template <auto formula, Promotion promotion = Promotion::Common>
Datum pointwise(const Call& c) {
  using Formula = decltype(formula);
  constexpr int kCount = std::is_invocable_v<Formula, Array>                 ? 1
                         : std::is_invocable_v<Formula, Array, Array>        ? 2
                         : std::is_invocable_v<Formula, Array, Array, Array> ? 3
                                                                             : 4;
  const Promoted x = promote_first(c, kCount, promotion);
  const Array result = [&]<int... i>(std::integer_sequence<int, i...>) {
    return formula(x[i]...);
  }(std::make_integer_sequence<int, kCount>());
  return promotion == Promotion::Compare ? result : rounded(result, x.dtype);
}

/// The same, for a formula on floats.
template <auto formula>
constexpr auto floating = pointwise<formula, Promotion::ToFloat>;

}  // namespace tidemill::frontend::torch
