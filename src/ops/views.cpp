#include "ops/views.h"

#include <algorithm>

#include "support/error.h"

namespace tidemill::ops {
namespace {

/// A position that counts from the end if it is negative. A dynamic one must keep its sign.
Expr from_either_end(ir::Graph& graph, const Expr& position, const Expr& size) {
  if (provably_le(position, -1)) return position + size;
  graph.require_le(0, position, "a dynamic position is negative");
  return position;
}

/// The lowest and highest places of a slice's bound are `low` and `size + low`.
Expr clamp_bound(ir::Graph& graph, const Expr& bound, const Expr& size, int low) {
  // Exporters write "no bound" as the extremes of i64, which would overflow below.
  if (bound.is_constant() && bound.constant() >= ir::Range::kUnbounded) return size + low;
  if (bound.is_constant() && bound.constant() <= -ir::Range::kUnbounded) return low;
  return min(max(from_either_end(graph, bound, size), low), size + low);
}

/// The shape of a slice, and the place of each of its elements in `x`.
std::pair<Shape, Index> place_slice(Array x, std::int64_t axis, const Run& run) {
  const int along = resolve_axis(axis, x.rank());
  Shape shape = x.shape();
  shape[along] = run.count;
  Index map = axes_of(shape);
  map[along] = run.start + map[along] * run.step;
  return {std::move(shape), std::move(map)};
}

/// The shape of a padded array, and where each of its elements lies relative to `x`.
std::pair<Shape, Index> place_padded(Array x, std::span<const Padding> paddings) {
  if (std::ssize(paddings) > x.rank()) fail("cannot pad {} axes of {}", paddings.size(), x.shape_string());
  Shape shape = x.shape();
  Index map = axes_of(shape);
  int axis = x.rank() - static_cast<int>(paddings.size());
  for (const Padding& padding : paddings) {
    shape[axis] = padding.before + shape[axis] + padding.after;
    x.graph().require_le(0, shape[axis], "more is cropped than there is");
    map[axis] = Expr::axis(axis, shape[axis]) - padding.before;
    ++axis;
  }
  return {std::move(shape), std::move(map)};
}

}  // namespace

Array reindex(Array x, Shape shape, Index map) {
  return x.with(x.graph().reindex(x.value(), std::move(shape), std::move(map)));
}

Shape infer_shape(const ir::Graph& graph, Shape shape, const Expr& count) {
  const auto unknown = std::ranges::find(shape, Expr(-1));
  const auto is_negative = [](const Expr& size) { return size.range().high < 0; };
  if (std::ranges::count_if(shape, is_negative) > (unknown != shape.end())) {
    fail("{} is not a shape", graph.str(shape));
  }
  if (unknown == shape.end()) return shape;
  const Expr rest = -element_count(shape);
  if (rest == 0) fail("the -1 in {} could be any size", graph.str(shape));
  *unknown = count / rest;
  return shape;
}

Array reshape(Array x, Shape shape) {
  shape = infer_shape(x.graph(), std::move(shape), element_count(x.shape()));
  return x.with(x.graph().reshape(x.value(), std::move(shape)));
}

Array merge_axes(Array x, std::int64_t first, std::int64_t last) {
  Shape shape = x.shape();
  const auto begin = shape.begin() + resolve_axis(first, x.rank());
  const auto end = shape.begin() + resolve_axis(last, x.rank()) + 1;
  if (begin >= end) fail("axis {} comes after axis {}", first, last);
  *begin = ir::element_count({begin, end});
  shape.erase(begin + 1, end);
  return reshape(x, std::move(shape));
}

Array split_axis(Array x, std::int64_t axis, const Shape& sizes) {
  Shape shape = x.shape();
  shape.insert(shape.erase(shape.begin() + resolve_axis(axis, x.rank())), sizes.begin(), sizes.end());
  return reshape(x, std::move(shape));
}

Array unsqueeze(Array x, const Axes& axes) {
  std::vector<int> added = resolve_axes(axes, x.rank() + static_cast<int>(axes.size()));
  std::ranges::sort(added);
  Shape shape = x.shape();
  for (const int axis : added) shape.insert(shape.begin() + axis, 1);
  return reshape(x, std::move(shape));
}

Array squeeze(Array x, const Axes& axes) {
  std::vector<int> dropped = resolve_axes(axes, x.rank());
  std::ranges::sort(dropped, std::greater());
  Shape shape = x.shape();
  for (const int axis : dropped) {
    x.graph().require_equal(shape[axis], 1, "a squeezed axis must have size 1");
    shape.erase(shape.begin() + axis);
  }
  return reshape(x, std::move(shape));
}

Axes unit_axes(Array x) {
  Axes axes = axis_range(0, x.rank());
  std::erase_if(axes, [&](std::int64_t axis) { return x.size(axis) != 1; });
  return axes;
}

Array permute(Array x, const Axes& order) {
  if (std::ssize(order) != x.rank()) fail("{} axes cannot order rank {}", order.size(), x.rank());
  Shape shape;
  Index map(x.rank());
  for (const int source : resolve_axes(order, x.rank())) {
    map[source] = Expr::axis(static_cast<int>(shape.size()), x.size(source));
    shape.push_back(x.size(source));
  }
  return reindex(x, std::move(shape), std::move(map));
}

Array transpose(Array x, std::int64_t a, std::int64_t b) {
  Axes order = axis_range(0, x.rank());
  std::swap(order[resolve_axis(a, x.rank())], order[resolve_axis(b, x.rank())]);
  return permute(x, order);
}

Array flip(Array x, const Axes& axes) {
  Index map = axes_of(x.shape());
  for (const int axis : resolve_axes(axes, x.rank())) map[axis] = x.size(axis) - 1 - map[axis];
  return reindex(x, x.shape(), std::move(map));
}

Shape broadcast_shapes(ir::Graph& graph, const Shape& a, const Shape& b) {
  Shape shape = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  auto size = shape.end() - std::ssize(shorter);
  for (const Expr& other : shorter) {
    Expr& joint = *size++;
    if (other == 1 || other == joint) continue;
    if (joint != 1) {
      if (joint.is_constant() && other.is_constant()) {
        fail("shapes do not broadcast: {} and {}", graph.str(a), graph.str(b));
      }
      graph.require_equal(joint, other, "broadcast sizes differ");
    }
    if (joint == 1 || other.is_constant()) joint = other;
  }
  return shape;
}

Index broadcast_index(const Shape& source, std::span<const Expr> index) {
  Index map(index.end() - std::ssize(source), index.end());
  for (std::size_t i = 0; i < source.size(); ++i) {
    if (source[i] == 1) map[i] = 0;
  }
  return map;
}

Array broadcast_to(Array x, const Shape& shape) {
  if (x.shape() == shape) return x;
  const auto refuse = [&] { fail("cannot broadcast {} to {}", x.shape_string(), x.graph().str(shape)); };
  if (x.rank() > std::ssize(shape)) refuse();
  auto wanted = shape.end() - x.rank();
  for (const Expr& size : x.shape()) {
    const Expr& target = *wanted++;
    if (size == 1 || size == target) continue;
    if (size.is_constant() && target.is_constant()) refuse();
    x.graph().require_equal(size, target, "broadcast sizes differ");
  }
  return reindex(x, shape, broadcast_index(x.shape(), axes_of(shape)));
}

Array tile(Array x, const Shape& counts) {
  const int added = static_cast<int>(counts.size()) - x.rank();
  if (added < 0) fail("{} counts cannot repeat rank {}", counts.size(), x.rank());
  Shape shape = counts;
  Index map;
  for (int axis = 0; axis < x.rank(); ++axis) {
    Expr& size = shape[added + axis];
    size = size * x.size(axis);
    map.push_back(Expr::axis(added + axis, size) % x.size(axis));
  }
  return reindex(x, std::move(shape), std::move(map));
}

Array repeat_each(Array x, std::int64_t axis, const Expr& count) {
  const int along = resolve_axis(axis, x.rank());
  x.graph().require_le(0, count, "a count is negative");
  Shape shape = x.shape();
  shape[along] = shape[along] * count;
  Index map = axes_of(shape);
  map[along] = map[along] / count;
  return reindex(x, std::move(shape), std::move(map));
}

Array roll(Array x, std::int64_t axis, const Expr& shift) {
  const int along = resolve_axis(axis, x.rank());
  Index map = axes_of(x.shape());
  map[along] = (map[along] - shift) % max(x.size(along), 1);
  return reindex(x, x.shape(), std::move(map));
}

Array frames(Array x, std::int64_t axis, const Expr& size, std::int64_t step) {
  const int along = resolve_axis(axis, x.rank());
  if (step < 1) fail("the step must be positive");
  x.graph().require_le(0, size, "a size is negative");
  x.graph().require_le(size, x.size(along), "a frame is longer than the axis");
  Shape shape = x.shape();
  shape[along] = (shape[along] - size) / step + 1;
  Index map = axes_of(shape);
  map[along] = map[along] * step + Expr::axis(x.rank(), size);
  shape.push_back(size);
  return reindex(x, std::move(shape), std::move(map));
}

Array depth_to_space(Array x, std::int64_t block, BlockOrder order) {
  if (block < 1) fail("the block size must be positive");
  const int c = resolve_axis(-3, x.rank());
  const Expr area = Expr(block) * block;
  x.graph().require_equal(x.size(c) % area, 0, "channels are left over from the blocks");
  Shape shape = x.shape();
  shape[c] = shape[c] / area;
  for (const int axis : {c + 1, c + 2}) shape[axis] = shape[axis] * block;
  Index map = axes_of(shape);
  const Expr place = map[c + 1] % block * block + map[c + 2] % block;
  map[c] = order == BlockOrder::ChannelsFirst ? map[c] * area + place : place * shape[c] + map[c];
  for (const int axis : {c + 1, c + 2}) map[axis] = map[axis] / block;
  return reindex(x, std::move(shape), std::move(map));
}

Array space_to_depth(Array x, std::int64_t block, BlockOrder order) {
  if (block < 1) fail("the block size must be positive");
  const int c = resolve_axis(-3, x.rank());
  const Expr area = Expr(block) * block;
  Shape shape = x.shape();
  shape[c] = shape[c] * area;
  for (const int axis : {c + 1, c + 2}) {
    x.graph().require_equal(shape[axis] % block, 0, "pixels are left over from the blocks");
    shape[axis] = shape[axis] / block;
  }
  Index map = axes_of(shape);
  const Expr place = order == BlockOrder::ChannelsFirst ? map[c] % area : map[c] / x.size(c);
  map[c] = order == BlockOrder::ChannelsFirst ? map[c] / area : map[c] % x.size(c);
  map[c + 1] = map[c + 1] * block + place / block;
  map[c + 2] = map[c + 2] * block + place % block;
  return reindex(x, std::move(shape), std::move(map));
}

Run python_slice(Array x, std::int64_t axis, const std::optional<Expr>& start,
                 const std::optional<Expr>& stop, std::int64_t step) {
  if (step == 0) fail("a slice's step is 0");
  const Expr& size = x.size(axis);
  const bool forward = step > 0;
  const int low = forward ? 0 : -1;
  const Expr first = start ? clamp_bound(x.graph(), *start, size, low) : forward ? 0 : size - 1;
  const Expr end = stop ? clamp_bound(x.graph(), *stop, size, low) : forward ? size : -1;
  const Expr direction = forward ? 1 : -1;
  return {first, ceil_div(max(direction * (end - first), 0), direction * step), step};
}

Run python_index(Array x, std::int64_t axis, const Expr& position) {
  const Expr start = from_either_end(x.graph(), position, x.size(axis));
  x.graph().require_le(-position, x.size(axis), "an index lies before the start");
  x.graph().require_le(start, x.size(axis) - 1, "an index lies past the end");
  return {start, 1};
}

Array slice(Array x, std::int64_t axis, const Run& run) {
  auto [shape, map] = place_slice(x, axis, run);
  return reindex(x, std::move(shape), std::move(map));
}

Array select(Array x, std::int64_t axis, const Expr& position) {
  const int along = resolve_axis(axis, x.rank());
  Shape shape = x.shape();
  shape.erase(shape.begin() + along);
  Index map = axes_of(shape);
  map.insert(map.begin() + along, python_index(x, along, position).start);
  return reindex(x, std::move(shape), std::move(map));
}

Array replace_slice(Array x, std::int64_t axis, const Run& run, Array updates) {
  auto [shape, map] = place_slice(x, axis, run);
  return x.with(x.graph().scatter(x.value(), broadcast_to(updates, shape).value(), std::move(map)));
}

std::vector<Array> split(Array x, std::int64_t axis, const Shape& sizes) {
  std::vector<Array> pieces;
  Expr start = 0;
  for (const Expr& size : sizes) {
    pieces.push_back(slice(x, axis, {start, size}));
    start = start + size;
  }
  x.graph().require_equal(start, x.size(axis), "the pieces do not add up to the axis");
  return pieces;
}

Array concat(const std::vector<Array>& pieces, std::int64_t axis) {
  if (pieces.empty()) fail("there is nothing to join");
  std::vector<ir::Value> values;
  values.reserve(pieces.size());
  for (const Array& piece : pieces) values.push_back(piece.value());
  return pieces[0].with(pieces[0].graph().concat(std::move(values), resolve_axis(axis, pieces[0].rank())));
}

Array stack(std::vector<Array> pieces, std::int64_t axis) {
  for (Array& piece : pieces) piece = unsqueeze(piece, {axis});
  return concat(pieces, axis);
}

Array pad(Array x, std::span<const Padding> paddings, ir::Number fill) {
  auto [shape, map] = place_padded(x, paddings);
  return x.with(x.graph().reindex_padded(x.value(), std::move(shape), std::move(map), fill));
}

Array extend(Array x, std::span<const Padding> paddings, Extension extension) {
  auto [shape, map] = place_padded(x, paddings);
  for (int axis = x.rank() - static_cast<int>(paddings.size()); const Padding& padding : paddings) {
    const Expr last = x.size(axis) - 1;
    Expr& position = map[axis++];
    if (padding.before == 0 && padding.after == 0) continue;
    x.graph().require_le(0, last, "an empty axis cannot be extended");
    if (extension == Extension::Reflect) {
      x.graph().require_le(max(padding.before, padding.after), last, "the padding is too wide to reflect");
      position = min(max(position, -position), 2 * last - position);
    } else {
      position = extension == Extension::Wrap ? position % (last + 1) : min(max(position, 0), last);
    }
  }
  return reindex(x, std::move(shape), std::move(map));
}

}  // namespace tidemill::ops
