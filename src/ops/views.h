#pragma once

#include <span>

#include "ops/array.h"

/// Ops that move elements without looking at them.
namespace tidemill::ops {

/// `map` is written over axes_of(shape), and stays inside `x`.
Array reindex(Array x, Shape shape, Index map);
/// Replaces a size of -1, if there is one, by the size that makes `count` elements.
Shape infer_shape(const ir::Graph& graph, Shape shape, const Expr& count);
/// One size may be -1, for whatever is left.
Array reshape(Array x, Shape shape);
/// Merges the axes from `first` to `last`, both included.
Array merge_axes(Array x, std::int64_t first, std::int64_t last);
/// Replaces an axis by several. One size may be -1.
Array split_axis(Array x, std::int64_t axis, const Shape& sizes);
/// The axes count in the result.
Array unsqueeze(Array x, const Axes& axes);
/// The axes must have size 1.
Array squeeze(Array x, const Axes& axes);
/// The axes that always have size 1.
Axes unit_axes(Array x);

Array permute(Array x, const Axes& order);
Array transpose(Array x, std::int64_t a, std::int64_t b);
Array flip(Array x, const Axes& axes);

/// By NumPy's rule. A dynamic size does not stretch: calls must make it equal to its partner.
Shape broadcast_shapes(ir::Graph& graph, const Shape& a, const Shape& b);
/// Where to read an array of shape `source`, for the position `index` of its broadcast.
Index broadcast_index(const Shape& source, std::span<const Expr> index);
Array broadcast_to(Array x, const Shape& shape);
/// Repeats the whole array along each axis. Extra counts add leading axes.
Array tile(Array x, const Shape& counts);

/// Repeats each element along an axis.
Array repeat_each(Array x, std::int64_t axis, const Expr& count);
/// Moves the elements along an axis, and those that fall off its end to its start.
Array roll(Array x, std::int64_t axis, const Expr& shift);
/// Replaces an axis by runs of `size` elements that start `step` apart, each along a new last axis.
Array frames(Array x, std::int64_t axis, const Expr& size, std::int64_t step);

/// Which varies slowest in a channel's number: its channel in the larger image, or its place in the block.
enum class BlockOrder : std::uint8_t { ChannelsFirst, BlocksFirst };

/// From [..., channels * block * block, height, width] to [..., channels, height * block, width * block].
Array depth_to_space(Array x, std::int64_t block, BlockOrder order);
Array space_to_depth(Array x, std::int64_t block, BlockOrder order);

/// The positions start, start + step, ... along an axis.
struct Run {
  Expr start;
  Expr count;
  std::int64_t step = 1;
};

/// Python's `[start:stop:step]` on an axis: bounds may count from the end, and are clamped.
Run python_slice(Array x, std::int64_t axis, const std::optional<Expr>& start,
                 const std::optional<Expr>& stop, std::int64_t step);
/// Python's `[position]` on an axis: it may count from the end, and must exist.
Run python_index(Array x, std::int64_t axis, const Expr& position);
Array slice(Array x, std::int64_t axis, const Run& run);
/// Takes one position, and drops the axis.
Array select(Array x, std::int64_t axis, const Expr& position);
/// `x`, with `updates` in place of a slice.
Array replace_slice(Array x, std::int64_t axis, const Run& run, Array updates);

std::vector<Array> split(Array x, std::int64_t axis, const Shape& sizes);
Array concat(const std::vector<Array>& pieces, std::int64_t axis);
Array stack(std::vector<Array> pieces, std::int64_t axis);

/// What is added before and after an axis. A negative amount crops.
struct Padding {
  Expr before;
  Expr after;
};

/// Pads the last axes.
Array pad(Array x, std::span<const Padding> paddings, ir::Number fill);

/// How an axis goes on past its ends. For `abc`: `cb|abc|ba`, `aa|abc|cc`, `bc|abc|ab`.
enum class Extension : std::uint8_t { Reflect, Replicate, Wrap };

/// Pads the last axes with their own elements.
Array extend(Array x, std::span<const Padding> paddings, Extension extension);

}  // namespace tidemill::ops
