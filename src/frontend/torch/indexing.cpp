// Ops that read or write at positions that are data.

#include "ops/indexing.h"

#include <algorithm>

#include "frontend/torch/operands.h"
#include "frontend/torch/rules.h"
#include "ops/control.h"
#include "ops/fourier.h"
#include "ops/sorting.h"

namespace tidemill::frontend::torch {
namespace {

using ops::Negative;
using ops::Selection;

bool is_mask(Array index) { return index && (index.dtype() == DType::Bool || index.dtype() == DType::U8); }

void require_mask_fits(Array mask, Array x, int first_axis) {
  if (mask.rank() == 0) fail("a mask of rank 0 is not supported");
  for (int axis = 0; axis < mask.rank(); ++axis)
    x.graph().require_equal(mask.size(axis), x.size(first_axis + axis), "the mask does not fit the tensor");
}

/// Operand `i` indexes `x`. A mask stands for the indices of its true elements.
Selection advanced(const Call& c, Array x, int i) {
  std::vector<Array> indices;
  for (const Array& index : c.optional_tensors(i)) {
    if (!is_mask(index)) {
      indices.push_back(index);
      continue;
    }
    require_mask_fits(index, x, static_cast<int>(indices.size()));
    const Array places = nonzero(index);
    for (int axis = 0; axis < index.rank(); ++axis) indices.push_back(select(places, 1, axis));
  }
  return select_advanced(x, indices);
}

Datum index_put(const Call& c) {
  const Array x = c.tensor(0);
  const std::vector<Array> indices = c.optional_tensors(1);
  Array values = convert(c.tensor(2), x.dtype());
  // One value under one mask needs no size that depends on data.
  if (indices.size() == 1 && is_mask(indices[0]) && element_count(values.shape()) == 1) {
    require_mask_fits(indices[0], x, 0);
    const Array mask =
        unsqueeze(convert(indices[0], DType::Bool), ops::axis_range(indices[0].rank(), x.rank()));
    return like_input(c, where(mask, c.flag(3) ? x + reshape(values, {}) : reshape(values, {}), x));
  }
  const Selection selection = advanced(c, x, 1);
  while (values.rank() > std::ssize(selection.shape)) values = squeeze(values, {0});
  return scatter(x, selection, values, c.flag(3) ? Op::Add : ir::kOverwrite);
}

/// Where the mask that is operand 1 is false, the indices that are operand 2 may be out of range.
Selection clamped(const Call& c) {
  const Array x = c.tensor(0);
  std::vector<Array> indices = c.optional_tensors(2);
  for (int axis = 0; axis < std::ssize(indices); ++axis) {
    Array& index = indices[axis];
    if (index)
      index = clamp(index, count_beside(-x.size(axis), index), count_beside(x.size(axis) - 1, index));
  }
  return select_advanced(x, indices);
}

Datum masked_index(const Call& c) {
  const Array x = c.tensor(0);
  if (element_count(x.shape()) == 0)
    return broadcast_to(as_array(c.graph(), c[3], x.dtype()), clamped(c).shape);
  return like_input(c, where(c.tensor(1), gather(x, clamped(c)), as_array(c.graph(), c[3], x.dtype())));
}

Datum masked_index_put(const Call& c) {
  if (element_count(c.tensor(0).shape()) == 0) return c[0];
  return scatter(c.tensor(0), clamped(c), like_input(c, where(c.tensor(1), c.tensor(3), 0)), Op::Add);
}

/// Reads the operands `self, dim, index`, where the indices pick whole slices.
Selection slices_at(const Call& c, Negative negative = Negative::Refused) {
  if (c.tensor(2).rank() > 1) fail("the indices must be a vector, not {}", c.tensor(2).shape_string());
  return select_slices(with_an_axis(c.tensor(0)), c.integer(1), flattened(c.tensor(2)), negative);
}

/// The same, where each index picks one element.
Selection elements_at(const Call& c) {
  const Array x = with_an_axis(c.tensor(0));
  const Array indices = with_an_axis(c.tensor(2));
  if (element_count(indices.shape()) == 0) return {Shape(x.rank(), 0), axes_of(Shape(x.rank(), 0))};
  return select_along(x, c.integer(1), convert(indices, DType::I64), Negative::Refused);
}

Datum index_select(const Call& c) {
  const Array picked = gather(with_an_axis(c.tensor(0)), slices_at(c));
  return c.tensor(0).rank() == 0 ? reshape(picked, {}) : picked;
}

Datum take_along_dim(const Call& c) {
  if (!c.has(2)) return c.as("aten.take", {c[0], flattened(c.tensor(1))});
  const Array x = c.tensor(0);
  const Array indices = c.tensor(1);
  const int axis = ops::resolve_axis(c.integer(2), x.rank());
  Shape shape = x.shape();
  shape[axis] = indices.size(axis);
  shape = broadcast_shapes(c.graph(), shape, indices.shape());
  Shape source = shape;
  source[axis] = x.size(axis);
  const Array spread = broadcast_to(x, source);
  return gather(spread, select_along(spread, axis, broadcast_to(indices, shape), Negative::FromEnd));
}

Selection flat_at(const Call& c) {
  return select_slices(flattened(c.tensor(0)), 0, c.tensor(1), Negative::FromEnd);
}

Datum put(const Call& c) {
  const Selection selection = flat_at(c);
  return reshape(scatter(flattened(c.tensor(0)), selection, reshape(c.tensor(2), selection.shape),
                         c.flag(3) ? Op::Add : ir::kOverwrite),
                 c.tensor(0).shape());
}

Array write_to(const Call& c, const Selection& selection, Array updates, Op combine = ir::kOverwrite) {
  const Array x = c.tensor(0);
  return reshape(scatter(with_an_axis(x), selection, rounded(updates, x.dtype()), combine), x.shape());
}

/// Operand 3, a number or a tensor that may be larger than the indices.
Array source_for(const Call& c, const Selection& selection) {
  if (!c[3].get_if<Array>()) return as_array(c.graph(), c[3], c.tensor(0).dtype());
  if (element_count(selection.shape) == 0) return ops::full(c.graph(), c.tensor(0).dtype(), 0.0);
  Array updates = with_an_axis(c.tensor(3));
  for (int axis = 0; axis < std::ssize(selection.shape); ++axis) {
    c.graph().require_le(selection.shape[axis], updates.size(axis), "the indices are larger than the source");
    updates = slice(updates, axis, {0, selection.shape[axis]});
  }
  return updates;
}

/// Reads the operands `reduce, include_self` from position 4.
Array combine_into(const Call& c, const Selection& selection, Array updates) {
  const std::string_view name = c.text(4);
  const bool is_sum = name == "sum" || name == "add" || name == "mean";
  const bool is_product = name == "prod" || name == "multiply";
  if (!is_sum && !is_product && name != "amax" && name != "amin")
    fail("the reduction `{}` is not known", name);
  const Op op = is_sum ? Op::Add : is_product ? Op::Mul : name == "amax" ? Op::Max : Op::Min;
  const DType dtype = ops::working_type(c.tensor(0).dtype());
  Array x = convert(with_an_axis(c.tensor(0)), dtype);
  const bool includes_self = c.flag_or(5, true);
  if (!includes_self) {
    const ir::Number identity = op == Op::Max   ? ops::lowest(dtype)
                                : op == Op::Min ? ops::highest(dtype)
                                                : is_product * 1.0;
    x = scatter(x, selection, ops::full(c.graph(), dtype, identity));
  }
  x = scatter(x, selection, convert(updates, dtype), op == Op::Mul && dtype == DType::Bool ? Op::Min : op);
  if (name == "mean") {
    const Array before = ops::full(c.graph(), dtype, includes_self * 1.0, x.shape());
    const Array counts = maximum(scatter(before, selection, ops::full(c.graph(), dtype, 1.0), Op::Add), 1);
    x = is_float(dtype) ? x / counts : floor_divide(x, counts);
  }
  return reshape(like_input(c, x), c.tensor(0).shape());
}

Datum masked_scatter(const Call& c) {
  const Shape shape = broadcast_shapes(c.graph(), c.tensor(0).shape(), c.tensor(1).shape());
  const Array mask = flattened(broadcast_to(convert(c.tensor(1), DType::Bool), shape));
  const Array source = flattened(c.tensor(2));
  if (source.size(0) == 0 && mask.size(0) == 0) return broadcast_to(c.tensor(0), shape);
  const Array ranks = maximum(scan(Op::Add, convert(mask, DType::I64), 0, DType::I64) - 1, 0);
  return like_input(c,
                    where(reshape(mask, shape), reshape(take_along(source, 0, ranks), shape), c.tensor(0)));
}

Datum masked_select(const Call& c) {
  const Shape shape = broadcast_shapes(c.graph(), c.tensor(0).shape(), c.tensor(1).shape());
  return take_along(flattened(broadcast_to(c.tensor(0), shape)), 0,
                    true_positions(broadcast_to(c.tensor(1), shape)));
}

Datum nonzero_by_axis(const Call& c) {
  return c.as("aten.unbind.int", {nonzero(with_an_axis(c.tensor(0))), Expr(1)});
}

Datum nonzero_of_size(const Call& c) {
  const Array places = nonzero(c.tensor(0));
  return pad(places, std::vector<ops::Padding>{{0, c.size(1) - places.size(0)}, {}}, c.integer(2));
}

/// Each position, as often as its count says.
Array repeated_positions(Array counts, const std::optional<Expr>& total) {
  const Array ends = scan(Op::Add, convert(counts, DType::I64), 0, DType::I64);
  const Expr count = total ? *total : ops::measure(sum(convert(counts, DType::I64), {{0}}), 0, kMaxSize);
  return search_sorted(ends, iota(counts.graph(), DType::I64, count), true);
}

Datum repeat_by_counts(const Call& c) {
  const Array x = c.has(2) ? c.tensor(0) : flattened(c.tensor(0));
  const std::int64_t axis = c.integer_or(2, 0);
  const Array places = repeated_positions(broadcast_to(c.tensor(1), {x.size(axis)}), c.optional_size(3));
  return gather(x, select_slices(x, axis, places, Negative::Refused));
}

Datum one_hot_classes(const Call& c) {
  const Array x = c.tensor(0);
  const Expr classes = c.size(1) != -1
                           ? c.size(1)
                           : ops::measure(reduce(Op::Max, x, all_axes(x), DType::I64), 0, kMaxSize) + 1;
  // Looking each class up in the list of classes changes nothing, but checks its range.
  const Array all = iota(c.graph(), DType::I64, classes);
  return convert(one_hot(gather(all, select_slices(all, 0, x, Negative::Refused)), classes, -1), DType::I64);
}

}  // namespace

Rules gather_rules() {
  return {
      // The further operands of these two concern only gradients.
      {"aten.embedding", 5,
       [](const Call& c) {
         return gather(c.tensor(0), select_slices(c.tensor(0), 0, c.tensor(1), Negative::Refused));
       }},
      {"aten.gather", 4,
       [](const Call& c) {
         return reshape(gather(with_an_axis(c.tensor(0)), elements_at(c)), c.tensor(2).shape());
       }},

      {"aten.index_select", 3, index_select},
      {"aten.index.Tensor aten.index.Tensor_hacked_twin aten._unsafe_index.Tensor", 2,
       [](const Call& c) { return gather(c.tensor(0), advanced(c, c.tensor(0), 1)); }},
      {"aten.take", 2, [](const Call& c) { return gather(flattened(c.tensor(0)), flat_at(c)); }},
      {"aten.take_along_dim", 3, take_along_dim},
      {"aten.masked_select", 2, masked_select},
      {"aten.repeat_interleave.self_Tensor", 4, repeat_by_counts},

      // A fifth operand, `unsafe`, would allow the indices to go unchecked.
      {"aten.index_put aten.index_put.hacked_twin aten.index_put_impl aten._index_put_impl "
       "aten._unsafe_index_put "
       "aten._unsafe_index_put.hacked_twin",
       {4, 5},
       index_put},
      {"aten.index_copy", 4, [](const Call& c) { return write_to(c, slices_at(c), c.tensor(3)); }},
      {"aten.put", 4, put},
      {"aten.masked_scatter", 3, masked_scatter},
      {"aten.scatter.src", 4,
       [](const Call& c) { return write_to(c, elements_at(c), source_for(c, elements_at(c))); }},
      {"aten.scatter_add", 4,
       [](const Call& c) { return write_to(c, elements_at(c), source_for(c, elements_at(c)), Op::Add); }},
  };
}

Rules indexing_rules() {
  return {
      {"aten._unsafe_masked_index", 4, masked_index},
      {"aten._unsafe_masked_index_put_accumulate", 4, masked_index_put},
      {"aten.index_fill.int_Scalar aten.index_fill.int_Tensor", 4,
       [](const Call& c) {
         return write_to(c, slices_at(c, Negative::FromEnd), as_array(c.graph(), c[3], c.tensor(0).dtype()));
       }},
      {"aten.index_add", 5,
       [](const Call& c) {
         return write_to(c, slices_at(c), c.tensor(3) * beside(c, 4, c.tensor(0)), Op::Add);
       }},
      {"aten.index_reduce", 6, [](const Call& c) { return combine_into(c, slices_at(c), c.tensor(3)); }},
      {"aten.scatter.value", 4,
       [](const Call& c) { return write_to(c, elements_at(c), source_for(c, elements_at(c))); }},
      {"aten.scatter_reduce.two aten.scatter.reduce aten.scatter.value_reduce",
       {5, 6},
       [](const Call& c) { return combine_into(c, elements_at(c), source_for(c, elements_at(c))); }},

      {"aten.nonzero aten.argwhere", 1, [](const Call& c) { return nonzero(c.tensor(0)); }},
      {"aten.nonzero_numpy aten.where", 1, nonzero_by_axis},
      {"aten.nonzero_static", 3, nonzero_of_size},
      {"aten.repeat_interleave.Tensor", 2,
       [](const Call& c) { return repeated_positions(c.tensor(0), c.optional_size(1)); }},
      {"aten.one_hot", 2, one_hot_classes},
  };
}

}  // namespace tidemill::frontend::torch
