#include "ops/indexing.h"

#include <algorithm>

#include "ops/arithmetic.h"
#include "ops/views.h"
#include "support/error.h"

namespace tidemill::ops {
namespace {

Expr look_up(Array indices, std::span<const Expr> at, const Expr& limit, Negative negative) {
  return indices.graph().lookup(indices.value(), broadcast_index(indices.shape(), at), limit,
                                negative == Negative::FromEnd);
}

/// How far each element lies above the main diagonal.
Array diagonal_number(Array x) {
  const Expr row = Expr::axis(resolve_axis(-2, x.rank()), x.size(-2));
  return positions(x.graph(), DType::I64, Expr::axis(x.rank() - 1, x.size(-1)) - row, x.shape());
}

}  // namespace

Selection select_slices(Array x, std::int64_t axis, Array indices, Negative negative,
                        std::int64_t batch_axes) {
  const int along = resolve_axis(axis, x.rank());
  if (batch_axes < 0 || batch_axes > std::min(along, indices.rank())) {
    fail("{} batch axes do not suit axis {} and indices {}", batch_axes, along, indices.shape_string());
  }
  for (int i = 0; i < batch_axes; ++i)
    x.graph().require_equal(x.size(i), indices.size(i), "batch sizes differ");
  Shape shape = x.shape();
  shape.insert(shape.erase(shape.begin() + along), indices.shape().begin() + batch_axes,
               indices.shape().end());

  Index map = axes_of(shape);
  const auto first = map.begin() + along;
  const auto end = first + (indices.rank() - batch_axes);
  Index at(map.begin(), map.begin() + batch_axes);
  at.insert(at.end(), first, end);
  map.insert(map.erase(first, end), look_up(indices, at, x.size(along), negative));
  return {std::move(shape), std::move(map)};
}

Selection select_along(Array x, std::int64_t axis, Array indices, Negative negative) {
  if (indices.rank() != x.rank()) fail("ranks differ: {} and {}", x.shape_string(), indices.shape_string());
  const int along = resolve_axis(axis, x.rank());
  for (int i = 0; i < x.rank(); ++i) {
    if (i != along)
      x.graph().require_le(indices.size(i), x.size(i), "the indices are larger than the tensor");
  }
  Index map = axes_of(indices.shape());
  map[along] = look_up(indices, map, x.size(along), negative);
  return {indices.shape(), std::move(map)};
}

Selection select_advanced(Array x, const std::vector<Array>& indices) {
  if (std::ssize(indices) > x.rank()) fail("{} indices for {}", indices.size(), x.shape_string());
  Shape joint;
  Shape shape;
  std::vector<int> indexed;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (axis < std::ssize(indices) && indices[axis]) {
      joint = broadcast_shapes(x.graph(), joint, indices[axis].shape());
      indexed.push_back(axis);
    } else {
      shape.push_back(x.size(axis));
    }
  }
  // The indices' axes take the place of adjacent indexed axes, and otherwise come first.
  const bool adjacent = !indexed.empty() && indexed.back() - indexed.front() + 1 == std::ssize(indexed);
  const int place = adjacent ? indexed.front() : 0;
  shape.insert(shape.begin() + place, joint.begin(), joint.end());

  Index map = axes_of(shape);
  const auto first = map.begin() + place;
  const Index at(first, first + std::ssize(joint));
  map.erase(first, first + std::ssize(joint));
  for (const int axis : indexed) {
    map.insert(map.begin() + axis, look_up(indices[axis], at, x.size(axis), Negative::FromEnd));
  }
  return {std::move(shape), std::move(map)};
}

Array gather(Array x, const Selection& selection) { return reindex(x, selection.shape, selection.map); }

Array scatter(Array x, const Selection& selection, Array updates, ir::Op combine) {
  if (x.dtype() == DType::Bool && combine == ir::Op::Add) combine = ir::Op::Max;
  const ir::Value spread = broadcast_to(updates, selection.shape).value();
  return x.with(x.graph().scatter(x.value(), spread, selection.map, combine));
}

Array one_hot(Array indices, const Expr& size, std::int64_t axis) {
  const Array column = unsqueeze(convert(indices, DType::I64), {axis});
  Shape shape = column.shape();
  shape[resolve_axis(axis, column.rank())] = size;
  const Array spread = broadcast_to(column, shape);
  return equal(spread, positions_along(spread, axis));
}

Selection select_diagonal(Array x, const Expr& offset, std::int64_t first, std::int64_t second) {
  const std::vector<int> pair = resolve_axes({first, second}, x.rank());
  const Index starts{max(-offset, 0), max(offset, 0)};
  Selection selection{{}, Index(x.rank())};
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (axis == pair[0] || axis == pair[1]) continue;
    selection.map[axis] = Expr::axis(static_cast<int>(selection.shape.size()), x.size(axis));
    selection.shape.push_back(x.size(axis));
  }
  const Expr length = max(min(x.size(pair[0]) - starts[0], x.size(pair[1]) - starts[1]), 0);
  for (const int i : {0, 1}) selection.map[pair[i]] = starts[i] + Expr::axis(x.rank() - 2, length);
  selection.shape.push_back(length);
  return selection;
}

Array upper_triangle(Array x, const Expr& diagonal) {
  const Array kept = greater_equal(diagonal_number(x), positions(x.graph(), DType::I64, diagonal));
  return rounded(where(kept, x, 0), x.dtype());
}

Array lower_triangle(Array x, const Expr& diagonal) {
  const Array kept = less_equal(diagonal_number(x), positions(x.graph(), DType::I64, diagonal));
  return rounded(where(kept, x, 0), x.dtype());
}

}  // namespace tidemill::ops
