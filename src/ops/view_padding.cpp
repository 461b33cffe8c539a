// Padding, with a number or with the array's own elements.

#include "ops/views.h"
#include "support/error.h"

namespace tidemill::ops {
namespace {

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
