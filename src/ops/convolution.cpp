#include "ops/convolution.h"

#include <algorithm>

#include "ops/products.h"
#include "ops/reductions.h"
#include "support/error.h"

namespace tidemill::ops {
namespace {

Shape spatial_shape(Array x) { return {x.shape().begin() + 2, x.shape().end()}; }

Shape joined(std::initializer_list<Shape> parts) {
  Shape shape;
  for (const Shape& part : parts) shape.insert(shape.end(), part.begin(), part.end());
  return shape;
}

void check_operands(Array x, Array weight, const std::vector<Sweep>& sweeps, std::int64_t groups) {
  if (x.rank() != std::ssize(sweeps) + 2 || weight.rank() != x.rank()) {
    fail("{} and {} do not suit {} spatial axes", x.shape_string(), weight.shape_string(), sweeps.size());
  }
  if (groups < 1) fail("there must be a group");
  x.graph().require_equal(weight.size(0) % groups, 0, "channels are left over from the groups");
  for (const Sweep& sweep : sweeps) {
    if (sweep.stride < 1 || sweep.dilation < 1) fail("strides and dilations must be positive");
  }
  for (const Expr& size : spatial_shape(weight)) x.graph().require_le(1, size, "the kernel is empty");
}

Array add_channel_bias(Array x, Array bias, DType dtype) {
  if (!bias) return x;
  const Array spread = reindex(broadcast_to(bias, {x.size(1)}), x.shape(), {Expr::axis(1, x.size(1))});
  return rounded(x + spread, dtype);
}

Array move_axis(Array x, int from, int to) {
  Axes order = axis_range(0, x.rank());
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return permute(x, order);
}

/// The order of a product's sum over windows, and of the padded image that they lie in.
enum class Layout : std::uint8_t { ChannelsFirst, ChannelsLast, AsItComes };

Array padded_image(Array x, const std::vector<Sweep>& sweeps, Layout layout) {
  std::vector<Padding> paddings;
  paddings.reserve(sweeps.size() + 1);
  for (const Sweep& sweep : sweeps) paddings.push_back(sweep.padding);
  const int channels = layout == Layout::ChannelsLast ? x.rank() - 1 : 1;
  if (layout == Layout::ChannelsLast) paddings.push_back({0, 0});
  const Array image = move_axis(x, 1, channels);
  const Array padded = pad(image, paddings, 0.0);
  if (padded.value() == image.value() || !padded.value()->padded || layout == Layout::AsItComes)
    return move_axis(padded, channels, 1);
  ir::Node copy = *padded.value();
  copy.slot = ir::kCopied;
  return move_axis(x.with(x.graph().intern(std::move(copy))), channels, 1);
}

/// Whether it is an argument, or is made from one as its first operand.
bool is_argument(ir::Value x) {
  while (!x->operands.empty()) x = x->operands[0];
  return x->kind == ir::Kind::Input || x->kind == ir::Kind::Carried;
}

/// Channels-last windows are long runs in memory, but their filters must be reordered. That is done once if
/// the filters are kept packed, which large compressed ones are not.
Layout choose_layout(Array x, Array weight, const Sweep& along_lines, bool filters_last) {
  constexpr int kManyChannels = 8;
  if (weight.size(1) == 1 && !filters_last) return Layout::AsItComes;
  ir::Value filters = weight.value();
  while (filters->kind == ir::Kind::Reindex || filters->is(ir::Op::Cast)) filters = filters->operands[0];
  const bool is_kept = (filters->operands.empty() && is_float(filters->dtype)) ||
                       ir::provably_le(element_count(weight.shape()), 1 << 20);
  const bool few_positions = !is_kept && ir::provably_le(x.size(0) * element_count(spatial_shape(x)), 1024);
  // Padding copies the image, and a whole line of a window is then one run.
  const bool has_long_lines = along_lines.dilation == 1 && along_lines.padding.before != 0 &&
                              ir::provably_le(2 * kManyChannels, weight.size(1) * weight.size(-1));
  return filters_last && !few_positions && (has_long_lines || ir::provably_le(kManyChannels, weight.size(1)))
             ? Layout::ChannelsLast
             : Layout::ChannelsFirst;
}

/// The windows of `x`, as [batch, group, output position..., channel in group, kernel position...].
Array windows(Array x, const Shape& kernel, const std::vector<Sweep>& sweeps, std::int64_t groups,
              Layout layout) {
  const int rank = static_cast<int>(sweeps.size());
  const Array padded = padded_image(x, sweeps, layout);

  Shape output;
  for (int i = 0; i < rank; ++i) {
    const Expr reach = sweeps[i].reach(kernel[i]);
    x.graph().require_le(reach, padded.size(2 + i), "the kernel is larger than the padded input");
    output.push_back((padded.size(2 + i) - reach) / sweeps[i].stride + 1);
  }
  const Expr channels = x.size(1) / groups;
  Shape shape = joined({{x.size(0), groups}, output, {channels}, kernel});
  const Index at = axes_of(shape);
  Index map{at[0], at[1] * channels + at[2 + rank]};
  for (int i = 0; i < rank; ++i) {
    map.push_back(at[2 + i] * sweeps[i].stride + at[3 + rank + i] * sweeps[i].dilation);
  }
  return reindex(padded, std::move(shape), std::move(map));
}

/// One of the pairs of an input position and a kernel position that land on an output position. Either may
/// lie out of range, and then adds nothing.
struct Tap {
  Expr input;
  Expr kernel;
};

Expr tap_count(const Sweep& sweep, const Expr& kernel_size) {
  return sweep.dilation == 1 ? ceil_div(kernel_size, sweep.stride) : kernel_size;
}

Tap find_tap(const Sweep& sweep, const Expr& output, const Expr& tap, const Expr& input_size) {
  if (sweep.dilation == 1) return {output / sweep.stride - tap, output % sweep.stride + tap * sweep.stride};
  // Every kernel position is tried. One that falls between two inputs is pushed out of range.
  const Expr start = output - tap * sweep.dilation;
  return {max(start / sweep.stride, -1) + (start % sweep.stride) * (input_size + 1), tap};
}

/// Sums frames[batch, group, input position..., channel in group, kernel position...] where they overlap.
Array overlap_add(Array frames, const std::vector<Sweep>& sweeps, DType dtype) {
  const int rank = static_cast<int>(sweeps.size());
  const Expr& channels = frames.size(2 + rank);
  Shape output;
  Shape taps;
  for (int i = 0; i < rank; ++i) {
    const Sweep& sweep = sweeps[i];
    const Expr& kernel = frames.size(3 + rank + i);
    const Expr whole = (frames.size(2 + i) - 1) * sweep.stride + sweep.reach(kernel);
    output.push_back(whole - sweep.padding.before - sweep.padding.after);
    taps.push_back(tap_count(sweep, kernel));
  }
  Shape shape = joined({{frames.size(0), frames.size(1) * channels}, output, taps});
  const Index at = axes_of(shape);
  Index map(frames.rank());
  map[0] = at[0];
  map[1] = at[1] / channels;
  map[2 + rank] = at[1] % channels;
  for (int i = 0; i < rank; ++i) {
    const Tap tap =
        find_tap(sweeps[i], at[2 + i] + sweeps[i].padding.before, at[2 + rank + i], frames.size(2 + i));
    map[2 + i] = tap.input;
    map[3 + rank + i] = tap.kernel;
  }
  const Array terms =
      frames.with(frames.graph().reindex_padded(frames.value(), std::move(shape), std::move(map), 0.0));
  return reduce(ir::Op::Add, terms, {axis_range(2 + rank, 2 + 2 * rank), false}, dtype);
}

}  // namespace

Array convolve(Array x, Array weight, Array bias, const std::vector<Sweep>& sweeps, std::int64_t groups,
               DType dtype) {
  check_operands(x, weight, sweeps, groups);
  x.graph().require_equal(x.size(1), weight.size(1) * groups, "the input and the kernel differ in channels");
  const Expr filters = weight.size(0) / groups;
  // Filters that fill a vector become the product's columns, which leaves the result channels-last. Those
  // that change from call to call are better read where they lie, as its rows.
  constexpr int kManyFilters = 16;
  // Many channels mostly come from such a product, and a few filters can then stream their windows.
  const bool is_head =
      ir::provably_le(filters, kManyFilters / 2) && ir::provably_le(4 * kManyFilters, weight.size(1));
  const bool filters_last =
      (ir::provably_le(kManyFilters, filters) || is_head) && !is_argument(weight.value());
  const Layout layout = choose_layout(x, weight, sweeps.empty() ? Sweep{} : sweeps.back(), filters_last);
  Array patches = windows(x, spatial_shape(weight), sweeps, groups, layout);
  const Shape output(patches.shape().begin() + 2, patches.shape().begin() + x.rank());
  if (layout == Layout::ChannelsLast) {
    patches = move_axis(patches, x.rank(), patches.rank() - 1);
    weight = move_axis(weight, 1, weight.rank() - 1);
  }
  const Expr depth = element_count(std::span(weight.shape()).subspan(1));
  patches = reshape(patches, {x.size(0), groups, element_count(output), depth});
  weight = reshape(weight, {groups, filters, depth});
  const DType summed = bias ? working_type(dtype) : dtype;
  const Array product =
      filters_last ? transpose(contract(patches, weight, summed), -1, -2) : contract(weight, patches, summed);
  return add_channel_bias(reshape(product, joined({{x.size(0), groups * filters}, output})), bias, dtype);
}

// A product and an overlap-add. Convolving a zero-stuffed input would cost `stride` times as much.
Array convolve_transposed(Array x, Array weight, Array bias, const std::vector<Sweep>& sweeps,
                          std::int64_t groups, DType dtype) {
  check_operands(x, weight, sweeps, groups);
  x.graph().require_equal(x.size(1), weight.size(0), "the input and the kernel differ in channels");
  const Shape input = spatial_shape(x);
  const Shape frame = joined({{weight.size(1)}, spatial_shape(weight)});
  const Expr inner = weight.size(0) / groups;
  const Array product = contract(
      transpose(reshape(x, {x.size(0), groups, inner, element_count(input)}), -1, -2),
      transpose(reshape(weight, {groups, inner, element_count(frame)}), -1, -2), working_type(dtype));
  const Array frames = reshape(product, joined({{x.size(0), groups}, input, frame}));
  return add_channel_bias(overlap_add(frames, sweeps, bias ? working_type(dtype) : dtype), bias, dtype);
}

}  // namespace tidemill::ops
