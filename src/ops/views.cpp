// Reshapes, permutations and broadcasts.

#include "ops/views.h"

#include <algorithm>

#include "support/error.h"

namespace tidemill::ops {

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

}  // namespace tidemill::ops
