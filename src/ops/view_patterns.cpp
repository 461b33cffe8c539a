// Views that repeat elements, or deal them out in a pattern.

#include "ops/views.h"
#include "support/error.h"

namespace tidemill::ops {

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

}  // namespace tidemill::ops
