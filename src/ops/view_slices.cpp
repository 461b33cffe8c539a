// Slices, and joining them again.

#include "ops/views.h"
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

}  // namespace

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

}  // namespace tidemill::ops
