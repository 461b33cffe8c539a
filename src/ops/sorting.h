#pragma once

#include "ops/array.h"

/// Ops that depend on the order of the elements along an axis.
namespace tidemill::ops {

/// The i64 positions that sort an axis, or the first `count` of them. Equal elements keep their order, and
/// NaN is the greatest.
Array argsort(Array x, std::int64_t axis, bool descending, const std::optional<Expr>& count = {});
/// For each index, the element at that place along the axis.
Array take_along(Array x, std::int64_t axis, Array indices);

/// The running combination by Add, Mul, Min or Max.
Array scan(ir::Op op, Array x, std::int64_t axis, DType dtype);

/// How many elements of sorted[..., n] come before each of values[..., m], or with `after_equals` do not come
/// after it. A vector serves for values of any shape.
Array search_sorted(Array sorted, Array values, bool after_equals);

/// The indices of the elements that are not zero, as i64 [count, rank].
Array nonzero(Array x);
/// Row-major offsets [count] into an array of this shape, as indices [count, rank].
Array unravel(Array offsets, const Shape& shape);

}  // namespace tidemill::ops
