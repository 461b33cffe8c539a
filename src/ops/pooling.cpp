#include "ops/pooling.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "ops/indexing.h"
#include "ops/reductions.h"
#include "support/error.h"

namespace tidemill::ops {
namespace {

constexpr std::int64_t kNowhere = std::numeric_limits<std::int64_t>::max();

int first_pooled_axis(Array x, std::size_t pooled) {
  if (std::cmp_greater(pooled, x.rank())) fail("cannot pool {} axes of {}", pooled, x.shape_string());
  return x.rank() - static_cast<int>(pooled);
}

Shape pooled_sizes(Array x, const Windows& windows) {
  return {x.shape().begin() + first_pooled_axis(x, windows.size()), x.shape().end()};
}

Over taps_of(const Windows& windows) { return {axis_range(-static_cast<int>(windows.size()), 0), false}; }

/// [leading..., window..., tap...], and where each lies.
Selection select_windows(std::span<const Expr> leading, const Windows& windows) {
  Selection selection{{leading.begin(), leading.end()}, axes_of(leading)};
  for (const WindowAxis& axis : windows) selection.shape.push_back(axis.count);
  for (const WindowAxis& axis : windows) selection.shape.push_back(axis.taps);
  const Index at = axes_of(selection.shape);
  for (std::size_t i = leading.size(); const WindowAxis& axis : windows) {
    selection.map.push_back(axis.position.at(Index{at[i], at[i + windows.size()]}));
    ++i;
  }
  return selection;
}

/// Large windows that overlap are cheaper to take one axis at a time.
bool separates(const WindowAxis& axis) {
  constexpr int kLeastOverlap = 3;
  const Expr step = axis.position.at(Index{1, 0}) - axis.position.at(Index{0, 0});
  return axis.count != 1 && ir::provably_le(step + kLeastOverlap, axis.taps);
}

Array pool(ir::Op op, Array x, Windows windows, ir::Number fill, DType dtype) {
  if (windows.size() > 1 && std::ranges::all_of(windows, separates)) {
    x = pool(op, x, {windows.back()}, fill, dtype);
    windows.back() = {x.size(-1), 1, Expr::axis(0, x.size(-1)), 1};
  }
  return reduce(op, window_elements(x, windows, fill), taps_of(windows), dtype);
}

}  // namespace

Windows sliding_windows(Array x, const Shape& kernel, const std::vector<Sweep>& sweeps, bool round_up) {
  if (kernel.size() != sweeps.size()) fail("{} strides do not suit {} axes", sweeps.size(), kernel.size());
  const int first = first_pooled_axis(x, kernel.size());
  Windows windows;
  for (int i = 0; i < std::ssize(kernel); ++i) {
    const auto& [stride, dilation, padding] = sweeps[i];
    if (stride < 1 || dilation < 1) fail("strides and dilations must be positive");
    x.graph().require_le(1, kernel[i], "the kernel is empty");
    const Expr to_padding = padding.before + x.size(first + i);
    const Expr slack = to_padding + padding.after - sweeps[i].reach(kernel[i]) + (round_up ? stride - 1 : 0);
    x.graph().require_le(0, slack, "the kernel is larger than the padded input");
    const Expr count = round_up ? min(slack / stride + 1, ceil_div(to_padding, stride)) : slack / stride + 1;
    const Expr start = Expr::axis(0, count) * stride;
    windows.push_back(
        {count, kernel[i], start + Expr::axis(1, kernel[i]) * dilation - padding.before,
         round_up ? min(kernel[i], ceil_div(to_padding + padding.after - start, dilation)) : kernel[i]});
  }
  return windows;
}

Windows adaptive_windows(Array x, const Shape& counts) {
  Windows windows;
  for (int axis = first_pooled_axis(x, counts.size()); const Expr& count : counts) {
    const Expr& size = x.size(axis++);
    x.graph().require_le(0, count, "a size is negative");
    x.graph().require_le(1, size, "an empty axis cannot be pooled");
    const Expr window = Expr::axis(0, count);
    const Expr parts = max(count, 1);
    if (size % parts == 0) {
      const Expr taps = size / parts;
      windows.push_back({count, taps, window * taps + Expr::axis(1, taps), taps});
      continue;
    }
    const Expr start = window * size / parts;
    const Expr length = ceil_div((window + 1) * size, parts) - start;
    const Expr taps = ceil_div(size, parts) + 1;
    const Expr tap = Expr::axis(1, taps);
    // The taps that a shorter window does not need are pushed off the axis.
    windows.push_back({count, taps, start + tap + min(max(tap + 1 - length, 0), 1) * size, length});
  }
  return windows;
}

Array window_elements(Array x, const Windows& windows, ir::Number fill) {
  auto [shape, map] =
      select_windows(std::span(x.shape()).first(first_pooled_axis(x, windows.size())), windows);
  return x.with(x.graph().reindex_padded(x.value(), std::move(shape), std::move(map), fill));
}

Array add_into_windows(Array elements, const Windows& windows, const Shape& sizes) {
  ir::Graph& graph = elements.graph();
  const int leading = first_pooled_axis(elements, 2 * windows.size());
  const Expr total = element_count(sizes);
  // Taps that lie off the axes land in one spare element.
  const Array places = positions(graph, DType::I64, flatten(axes_of(sizes), sizes), sizes);
  const Array offsets =
      minimum(window_elements(places, windows, kNowhere), positions(graph, DType::I64, total));
  Shape shape(elements.shape().begin(), elements.shape().begin() + leading);
  shape.push_back(total + 1);
  const Array zeros = full(graph, working_type(elements.dtype()), 0.0, shape);
  const Array sums = scatter(zeros, select_slices(zeros, -1, offsets, Negative::Refused),
                             convert(elements, zeros.dtype()), ir::Op::Add);
  return split_axis(slice(sums, -1, {0, total}), -1, sizes);
}

Array max_pool(Array x, const Windows& windows) {
  return pool(ir::Op::Max, x, windows, lowest(x.dtype()), x.dtype());
}

Array max_pool_offsets(Array x, const Windows& windows) {
  const Over taps = taps_of(windows);
  const Shape sizes = pooled_sizes(x, windows);
  const Array places = positions(x.graph(), DType::I64, flatten(axes_of(sizes), sizes), sizes);
  const Array offsets = window_elements(places, windows, kNowhere);
  const Array elements = window_elements(x, windows, lowest(x.dtype()));
  const Array is_peak = equal(elements, unsqueeze(max_pool(x, windows), taps.axes));
  const Array first_peak =
      reduce(ir::Op::Min, where(is_peak, offsets, full(x.graph(), DType::I64, kNowhere)), taps, DType::I64);
  if (!is_float(x.dtype())) return first_peak;
  const Array last_nan = reduce(ir::Op::Max, where(is_nan(elements), offsets, -1), taps, DType::I64);
  return where(less(last_nan, 0), first_peak, last_nan);
}

Array sum_pool(Array x, const Windows& windows) {
  return pool(ir::Op::Add, x, windows, 0.0, working_type(x.dtype()));
}

Array pool_divisors(Array x, const Windows& windows, bool counts_padding) {
  const DType dtype = working_type(x.dtype());
  if (!counts_padding) return sum_pool(full(x.graph(), dtype, 1.0, pooled_sizes(x, windows)), windows);
  Shape counts;
  Expr taps = 1;
  for (const WindowAxis& axis : windows) {
    taps = taps * axis.padded_taps.with_axis(0, Expr::axis(static_cast<int>(counts.size()), axis.count));
    counts.push_back(axis.count);
  }
  return positions(x.graph(), dtype, taps, counts);
}

Array average_pool(Array x, const Windows& windows, bool counts_padding) {
  return sum_pool(x, windows) / pool_divisors(x, windows, counts_padding);
}

}  // namespace tidemill::ops
