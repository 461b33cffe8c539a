#pragma once

#include "ops/array.h"

/// Reads and writes at positions that are data. A call fails if one is out of range.
namespace tidemill::ops {

/// What a negative index means.
enum class Negative : std::uint8_t { Refused, FromEnd };

/// Some elements of an array, arranged in `shape`.
struct Selection {
  Shape shape;
  /// The place of each in the array, written over axes_of(shape).
  Index map;
};

/// Replaces an axis by the axes of `indices`. Their first `batch_axes` go with the array's, and add none.
Selection select_slices(Array x, std::int64_t axis, Array indices, Negative negative,
                        std::int64_t batch_axes = 0);
/// One element for each index, which replaces the element's own position along `axis`.
Selection select_along(Array x, std::int64_t axis, Array indices, Negative negative);
/// NumPy's `x[i, :, j]`, where an absent array stands for `:`.
Selection select_advanced(Array x, const std::vector<Array>& indices);

Array gather(Array x, const Selection& selection);
/// `updates` broadcast to the selection. They join what is there by Add, Mul, Min or Max, or else the last
/// write to a place wins.
Array scatter(Array x, const Selection& selection, Array updates, ir::Op combine = ir::kOverwrite);

/// Booleans with a new axis of this size, which are true at each index.
Array one_hot(Array indices, const Expr& size, std::int64_t axis);

/// A diagonal of two axes, as a last axis in their place. `offset` counts along the second.
Selection select_diagonal(Array x, const Expr& offset, std::int64_t first, std::int64_t second);

/// Keeps what lies on and above, or on and below, a diagonal of the last two axes. The rest becomes 0.
Array upper_triangle(Array x, const Expr& diagonal);
Array lower_triangle(Array x, const Expr& diagonal);

}  // namespace tidemill::ops
