// Ops that move elements to places that are known from sizes alone.

#include <algorithm>

#include "frontend/torch/operands.h"
#include "frontend/torch/rules.h"
#include "ops/control.h"
#include "ops/fourier.h"
#include "ops/indexing.h"

namespace tidemill::frontend::torch {
namespace {

Datum expand(const Call& c) {
  const Array x = c.tensor(0);
  Shape shape = c.sizes(1);
  for (int back = 1; back <= std::min<std::int64_t>(x.rank(), std::ssize(shape)); ++back) {
    Expr& size = shape[shape.size() - back];
    if (size == -1) size = x.size(-back);
  }
  return broadcast_to(x, shape);
}

/// An axis whose size is not 1 stays. If the size is dynamic, the declared rank tells which was meant.
Array squeeze_units(const Call& c, Axes axes) {
  const Array x = with_an_axis(c.tensor(0));
  if (c.tensor(0).rank() == 0 && axes.empty()) return c.tensor(0);
  const std::optional<DeclaredShape>& declared = c.result_type().shape;
  const auto units = std::ranges::count_if(axes, [&](auto axis) { return x.size(axis) == 1; });
  const auto may_be_one = [&](auto axis) {
    return x.size(axis) != 1 && !provably_le(2, x.size(axis)) && x.size(axis) != 0;
  };
  if (!declared && std::ranges::any_of(axes, may_be_one)) fail("the result's rank depends on a dynamic size");
  const bool drops_dynamic = declared && std::ssize(*declared) < x.rank() - units;
  std::erase_if(axes,
                [&](auto axis) { return x.size(axis).is_constant() ? x.size(axis) != 1 : !drops_dynamic; });
  return squeeze(x, axes);
}

/// Applies a move to operand 0, which leaves one of rank 0 as it is.
template <auto move>
Datum on_axes(const Call& c) {
  const Array moved = move(c, with_an_axis(c.tensor(0)));
  return c.tensor(0).rank() == 0 ? reshape(moved, {}) : moved;
}

Datum transpose_matrix(const Call& c) {
  const Array x = c.tensor(0);
  if (x.rank() > 2) fail("expected a matrix, not {}", x.shape_string());
  return x.rank() == 2 ? transpose(x, 0, 1) : x;
}

Array reverse_axes(const Call&, Array x) {
  Axes order = ops::axis_range(0, x.rank());
  std::ranges::reverse(order);
  return permute(x, order);
}

Array move_axes(const Call& c, Array x) {
  const std::vector<int> from = ops::resolve_axes(axes_operand(c, 1), x.rank());
  const std::vector<int> to = ops::resolve_axes(axes_operand(c, 2), x.rank());
  if (from.size() != to.size()) fail("{} axes cannot go to {} places", from.size(), to.size());
  Axes order(x.rank(), -1);
  for (std::size_t i = 0; i < from.size(); ++i) order[to[i]] = from[i];
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::count(from, axis) == 0) *std::ranges::find(order, -1) = axis;
  }
  return permute(x, order);
}

Array roll_axes(const Call& c, Array x) {
  const Shape shifts = c.sizes(1);
  const Axes axes = axes_operand(c, 2);
  if (axes.empty() && shifts.size() == 1) return reshape(roll(flattened(x), 0, shifts[0]), x.shape());
  if (axes.size() != shifts.size()) fail("{} shifts do not suit {} axes", shifts.size(), axes.size());
  for (std::size_t i = 0; i < axes.size(); ++i) x = roll(x, axes[i], shifts[i]);
  return x;
}

Datum rotate(const Call& c) {
  const Axes plane = per_axis(c, 2, 2);
  Array x = c.tensor(0);
  for (std::int64_t turns = c.integer(1) & 3; turns > 0; --turns)
    x = transpose(flip(x, {plane[1]}), plane[0], plane[1]);
  return x;
}

Datum tile_leniently(const Call& c) {
  Shape counts = c.sizes(1);
  while (std::ssize(counts) < c.tensor(0).rank()) counts.insert(counts.begin(), 1);
  return tile(c.tensor(0), counts);
}

/// Reads the operands `dim, start, end, step` from position `i`.
ops::Run slice_at(const Call& c, Array x, int i) {
  if (c.integer(i + 3) < 1) fail("the step must be positive");
  return python_slice(x, c.integer(i), c.optional_size(i + 1), c.optional_size(i + 2), c.integer(i + 3));
}

Datum narrow(const Call& c) {
  const Array x = c.tensor(0);
  const Expr given = c[2].get_if<Array>() ? ops::measure(c.tensor(2), -kMaxSize, kMaxSize) : c.size(2);
  const Expr start = given + min(max(-given, 0), 1) * x.size(c.integer(1));
  c.graph().require_le(0, min(start, c.size(3)), "the start or the length is out of range");
  c.graph().require_le(start + c.size(3), x.size(c.integer(1)), "the slice runs past the end");
  return slice(x, c.integer(1), {start, c.size(3)});
}

Array put_slice(const Call& c, Array x, Array updates) {
  return replace_slice(x, c.integer(2), slice_at(c, x, 2), convert(updates, x.dtype()));
}

Array put_selected(const Call& c, Array x, Array updates) {
  return replace_slice(x, c.integer(2), python_index(x, c.integer(2), c.size(3)),
                       unsqueeze(convert(updates, x.dtype()), {c.integer(2)}));
}

/// The gradient of a view, in zeros of the shape that is operand 1.
template <auto put>
Datum put_into_zeros(const Call& c) {
  return put(c, ops::full(c.graph(), c.tensor(0).dtype(), 0.0, c.sizes(1)), c.tensor(0));
}

/// Reads the operands `offset, dim1, dim2` from position `i`.
ops::Selection diagonal_at(const Call& c, Array x, int i) {
  return select_diagonal(x, c.size(i), c.integer_or(i + 1, -2), c.integer_or(i + 2, -1));
}

Array put_diagonal(const Call& c, Array x, Array updates) {
  return scatter(x, diagonal_at(c, x, 2), convert(updates, x.dtype()));
}

Array embed_diagonal(const Call& c, Array diagonal) {
  const int rank = diagonal.rank() + 1;
  const std::vector<int> pair = ops::resolve_axes({c.integer_or(2, -2), c.integer_or(3, -1)}, rank);
  Shape shape(diagonal.shape().begin(), diagonal.shape().begin() + ops::resolve_axis(-1, diagonal.rank()));
  for (const int axis : {std::min(pair[0], pair[1]), std::max(pair[0], pair[1])})
    shape.insert(shape.begin() + axis, diagonal.size(-1) + max(c.size(1), -c.size(1)));
  const Array zeros = ops::full(c.graph(), diagonal.dtype(), 0.0, shape);
  return scatter(zeros, diagonal_at(c, zeros, 1), diagonal);
}

/// Reads the operands `size, stride, storage_offset` from position `i`, as a selection of the flat operand 0.
ops::Selection strided(const Call& c, int i) {
  const Array x = c.tensor(0);
  // Such a tensor may be a view, whose strides would count in elements that are not known here.
  if (ir::strip_reshapes(x.value())->kind == ir::Kind::Reindex)
    fail("the operand may be a view, whose storage is not known");
  const Shape shape = c.sizes(i);
  const Shape strides = c.sizes(i + 1);
  if (strides.size() != shape.size()) fail("{} strides do not suit {} sizes", strides.size(), shape.size());
  Expr offset = c.optional_size(i + 2).value_or(0);
  Expr last = offset;
  c.graph().require_le(0, offset, "the offset is negative");
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    c.graph().require_le(0, min(strides[axis], shape[axis]), "a size or a stride is negative");
    offset = offset + Expr::axis(axis, shape[axis]) * strides[axis];
    last = last + (shape[axis] - 1) * strides[axis];
  }
  if (element_count(shape) != 0)
    c.graph().require_le(last + 1, element_count(x.shape()), "the view runs past the tensor");
  return {shape, {offset}};
}

/// Its places may repeat, which only looked-up ones may.
Datum strided_scatter(const Call& c) {
  const Array flat = flattened(c.tensor(0));
  const auto [shape, map] = strided(c, 2);
  const Array offsets = ops::positions(c.graph(), DType::I64, map[0], shape);
  return reshape(scatter(flat, select_slices(flat, 0, offsets, ops::Negative::Refused),
                         convert(c.tensor(1), flat.dtype())),
                 c.tensor(0).shape());
}

Array resized(const Call& c, const Shape& shape) {
  return reshape(with_length(flattened(c.tensor(0)), 0, element_count(shape)), shape);
}

Datum unfold(const Call& c) {
  const Array windows = frames(with_an_axis(c.tensor(0)), c.integer(1), c.size(2), c.integer(3));
  return c.tensor(0).rank() == 0 ? select(windows, 0, 0) : windows;
}

Datum shuffle_channels(const Call& c) {
  return merge_axes(
      transpose(split_axis(c.tensor(0), 1, {c.size(1), c.tensor(0).size(1) / max(c.size(1), 1)}), 1, 2), 1,
      2);
}

}  // namespace

Rules view_rules() {
  using ops::BlockOrder;
  return {
      {"aten.detach aten.alias aten.lift aten.lift_fresh aten.positive aten.resolve_conj aten.resolve_neg "
       "aten.cpu "
       "aten.cuda prims.view_of",
       1, [](const Call& c) { return c.tensor(0); }},
      {"aten.clone aten.contiguous", {1, 2}, [](const Call& c) { return c.tensor(0); }},

      {"aten.view aten._unsafe_view aten.reshape aten._reshape_alias",
       {2, 3},
       [](const Call& c) { return reshape(c.tensor(0), c.sizes(1)); }},
      {"aten.view_as aten.reshape_as", 2,
       [](const Call& c) { return reshape(c.tensor(0), c.tensor(1).shape()); }},
      {"aten.ravel", 1, [](const Call& c) { return flattened(c.tensor(0)); }},
      {"aten.flatten.using_ints prims.collapse", 3,
       [](const Call& c) { return merge_axes(with_an_axis(c.tensor(0)), c.integer(1), c.integer(2)); }},
      {"aten.unflatten.int", 3,
       [](const Call& c) { return split_axis(c.tensor(0), c.integer(1), c.sizes(2)); }},
      {"prims.split_dim", 3,
       [](const Call& c) { return split_axis(c.tensor(0), c.integer(1), {c.size(2), -1}); }},
      {"aten.unsqueeze", 2, [](const Call& c) { return unsqueeze(c.tensor(0), {c.integer(1)}); }},
      {"aten.squeeze", 1,
       [](const Call& c) { return squeeze_units(c, ops::axis_range(0, c.tensor(0).rank())); }},
      {"aten.squeeze.dim aten.squeeze.dims prims.squeeze", 2,
       [](const Call& c) { return squeeze_units(c, axes_operand(c, 1)); }},
      {"aten.resize", 3, [](const Call& c) { return resized(c, c.sizes(1)); }},
      {"aten.resize_as", 3, [](const Call& c) { return resized(c, c.tensor(1).shape()); }},

      {"aten.permute", 2, [](const Call& c) { return permute(c.tensor(0), c.integers(1)); }},
      {"aten.transpose.int aten.swapaxes aten.swapdims", 3,
       on_axes<[](const Call& c, Array x) { return transpose(x, c.integer(1), c.integer(2)); }>},
      {"aten.t aten.matrix_H", 1, transpose_matrix},
      {"aten.mT aten.mH aten.adjoint", 1, [](const Call& c) { return transpose(c.tensor(0), -1, -2); }},
      {"aten.numpy_T", 1, on_axes<reverse_axes>},
      {"aten.movedim.int aten.movedim.intlist aten.moveaxis.int aten.moveaxis.intlist", 3,
       on_axes<move_axes>},
      {"aten.flip", 2, on_axes<[](const Call& c, Array x) { return flip(x, c.integers(1)); }>},
      {"aten.flipud", 1, [](const Call& c) { return flip(c.tensor(0), {0}); }},
      {"aten.fliplr", 1, [](const Call& c) { return flip(c.tensor(0), {1}); }},
      {"aten.roll", 3, on_axes<roll_axes>},
      {"aten.rot90", 3, rotate},
      {"aten.pixel_shuffle", 2,
       [](const Call& c) { return depth_to_space(c.tensor(0), c.integer(1), BlockOrder::ChannelsFirst); }},
      {"aten.pixel_unshuffle", 2,
       [](const Call& c) { return space_to_depth(c.tensor(0), c.integer(1), BlockOrder::ChannelsFirst); }},
      {"aten.channel_shuffle aten.native_channel_shuffle", 2, shuffle_channels},

      // The third operand of `expand` is a hint for PyTorch's tracer.
      {"aten.expand aten.broadcast_to", {2, 3}, expand},
      {"aten.expand_as", 2, [](const Call& c) { return broadcast_to(c.tensor(0), c.tensor(1).shape()); }},
      {"aten.repeat", 2, [](const Call& c) { return tile(c.tensor(0), c.sizes(1)); }},
      {"aten.tile", 2, tile_leniently},
      {"aten.repeat_interleave.self_int",
       {3, 4},
       [](const Call& c) {
         return repeat_each(c.has(2) ? c.tensor(0) : flattened(c.tensor(0)), c.integer_or(2, 0), c.size(1));
       }},

      {"aten.slice.Tensor", 5,
       [](const Call& c) { return slice(c.tensor(0), c.integer(1), slice_at(c, c.tensor(0), 1)); }},
      {"aten.narrow aten.narrow.Tensor", 4, narrow},
      {"aten.select.int", 3, [](const Call& c) { return select(c.tensor(0), c.integer(1), c.size(2)); }},
      {"aten.unfold", 4, unfold},
      {"aten.as_strided", 4, [](const Call& c) { return gather(flattened(c.tensor(0)), strided(c, 1)); }},
      {"aten.slice_scatter", 6, [](const Call& c) { return put_slice(c, c.tensor(0), c.tensor(1)); }},
      {"aten.select_scatter", 4, [](const Call& c) { return put_selected(c, c.tensor(0), c.tensor(1)); }},
      {"aten.as_strided_scatter", 5, strided_scatter},
      {"aten.slice_backward", 6, put_into_zeros<put_slice>},
      {"aten.select_backward", 4, put_into_zeros<put_selected>},

      {"aten.unfold_backward", 5,
       [](const Call& c) { return linear_gradient(c, c.sizes(1), unfold, c.operands().subspan(2)); }},
      {"aten.diagonal_backward", 5, put_into_zeros<put_diagonal>},

      {"aten.diagonal aten.linalg_diagonal", 4,
       [](const Call& c) { return gather(c.tensor(0), diagonal_at(c, c.tensor(0), 1)); }},
      {"aten.diagonal_scatter", 5, [](const Call& c) { return put_diagonal(c, c.tensor(0), c.tensor(1)); }},
      {"aten.diag_embed", 4, [](const Call& c) { return embed_diagonal(c, c.tensor(0)); }},
      {"aten.diagflat", 2, [](const Call& c) { return embed_diagonal(c, flattened(c.tensor(0))); }},
      {"aten.diag", 2,
       [](const Call& c) {
         const Array x = c.tensor(0);
         return x.rank() == 1 ? embed_diagonal(c, x) : gather(x, diagonal_at(c, x, 1));
       }},
      {"aten.triu", 2, [](const Call& c) { return upper_triangle(c.tensor(0), c.size(1)); }},
      {"aten.tril", 2, [](const Call& c) { return lower_triangle(c.tensor(0), c.size(1)); }},
  };
}

}  // namespace tidemill::frontend::torch
