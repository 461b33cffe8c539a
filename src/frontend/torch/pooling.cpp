// Pooling and its gradients. The batch axis is optional throughout.

#include "ops/pooling.h"

#include "frontend/torch/operands.h"
#include "frontend/torch/rules.h"
#include "ops/indexing.h"

namespace tidemill::frontend::torch {
namespace {

using ops::Windows;

/// Reads the operands `self, kernel_size, stride, padding` from position `i`, then `dilation` if `dilates`,
/// then `ceil_mode`.
Windows pool_windows(const Call& c, int rank, int i, bool dilates) {
  const Axes kernel = per_axis(c, i + 1, rank);
  const Axes strides = axes_operand(c, i + 2).empty() ? kernel : per_axis(c, i + 2, rank);
  const Axes paddings = per_axis(c, i + 3, rank);
  const Axes dilations = dilates ? per_axis(c, i + 4, rank) : Axes(rank, 1);
  std::vector<ops::Sweep> sweeps;
  for (int axis = 0; axis < rank; ++axis) {
    if (paddings[axis] < 0) fail("the padding is negative");
    sweeps.push_back({strides[axis], dilations[axis], {paddings[axis], paddings[axis]}});
  }
  return sliding_windows(c.tensor(i), {kernel.begin(), kernel.end()}, sweeps, c.flag(i + 4 + dilates));
}

template <int rank>
Windows adaptive(const Call& c) {
  Shape counts = c.sizes(1);
  if (counts.size() == 1) counts.resize(rank, counts[0]);
  return adaptive_windows(c.tensor(0), counts);
}

Datum maxima(const Call& c, const Windows& windows) {
  const Array x = c.tensor(0);
  if (c.op().result_types.size() == 1) return max_pool(x, windows);
  return List{max_pool(x, windows), max_pool_offsets(x, windows)};
}

template <int rank>
Datum sliding_maxima(const Call& c) {
  return maxima(c, pool_windows(c, rank, 0, true));
}

/// Reads the operands `count_include_pad, divisor_override` from position `i`.
Array divisors(const Call& c, Array x, const Windows& windows, int i) {
  return c.has(i + 1) ? beside(c, i + 1, x) : pool_divisors(x, windows, c.flag(i));
}

template <int rank>
Datum sliding_means(const Call& c) {
  const Windows windows = pool_windows(c, rank, 0, false);
  return like_input(c, sum_pool(c.tensor(0), windows) / divisors(c, c.tensor(0), windows, 5));
}

template <int rank>
Datum adaptive_means(const Call& c) {
  return like_input(c, average_pool(c.tensor(0), adaptive<rank>(c), true));
}

Shape last_sizes(Array x, int count) {
  return {x.shape().begin() + ops::resolve_axis(-count, x.rank()), x.shape().end()};
}

/// Shares each window's gradient, operand 0, among the elements of operand 1 that it covers.
Array share_gradient(const Call& c, const Windows& windows, Array divisor) {
  const int rank = static_cast<int>(windows.size());
  const Array shares = unsqueeze(c.tensor(0) / divisor, ops::axis_range(-rank, 0));
  const Shape shape = window_elements(c.tensor(1), windows, 0.0).shape();
  return like_input(c, add_into_windows(broadcast_to(shares, shape), windows, last_sizes(c.tensor(1), rank)));
}

template <int rank>
Datum sliding_means_backward(const Call& c) {
  const Windows windows = pool_windows(c, rank, 1, false);
  return share_gradient(c, windows, divisors(c, c.tensor(1), windows, 6));
}

template <int rank>
Datum adaptive_means_backward(const Call& c) {
  const Windows windows = adaptive_windows(c.tensor(1), last_sizes(c.tensor(0), rank));
  return share_gradient(c, windows, pool_divisors(c.tensor(1), windows, true));
}

/// Writes each element of operand 0 to its offset in zeros, whose last axes have these sizes.
Array unpool(const Call& c, Array offsets, const Shape& sizes, Op combine) {
  const auto rows = [&](Array x) { return merge_axes(x, -std::ssize(sizes), -1); };
  Shape shape = rows(c.tensor(0)).shape();
  shape.back() = element_count(sizes);
  const Array zeros = ops::full(c.graph(), c.tensor(0).dtype(), 0.0, shape);
  return split_axis(scatter(zeros, select_along(zeros, -1, rows(offsets), ops::Negative::Refused),
                            rows(c.tensor(0)), combine),
                    -1, sizes);
}

/// The operands are `self, kernel_size, output_size, random_samples`. Each channel has its own windows.
template <int rank>
Datum fractional_maxima(const Call& c) {
  const Array x = float_tensor(c, 0);
  const Axes kernel = per_axis(c, 1, rank);
  const Axes counts = per_axis(c, 2, rank);
  const Shape sizes = last_sizes(x, rank);

  // A larger batch of samples may come with it.
  const Array samples = x.rank() == rank + 1
                            ? select(c.tensor(3), 0, 0)
                            : slice(c.tensor(3), 0, python_slice(c.tensor(3), 0, 0, x.size(0), 1));
  // Every window at a stride of 1, of which some are then picked.
  const Windows windows = sliding_windows(x, {kernel.begin(), kernel.end()}, std::vector<ops::Sweep>(rank));
  std::array results{max_pool(x, windows), max_pool_offsets(x, windows)};
  for (int axis = 0; axis < rank; ++axis) {
    const Expr last = sizes[axis] - kernel[axis];
    c.graph().require_le(1, counts[axis], "a size must be positive");
    c.graph().require_le(counts[axis] - 1, last, "there are more windows than places for them");
    const Array sample =
        unsqueeze(select(samples, -1, rank == 2 ? 1 - axis : axis), ops::axis_range(-rank, 0));
    const Array step = count_beside(last, x) / count_beside(std::max<std::int64_t>(counts[axis] - 1, 1), x);
    const Array i = unsqueeze(iota(c.graph(), step.dtype(), counts[axis]), ops::axis_range(1, rank - axis));
    const Array starts = where(equal(i, count_beside(counts[axis] - 1, x)), count_beside(last, x),
                               trunc((i + sample) * step) - trunc(sample * step));
    for (Array& result : results) {
      Shape shape = result.shape();
      shape[x.rank() - rank + axis] = counts[axis];
      result = gather(result, select_along(result, axis - rank, broadcast_to(cast(starts, DType::I64), shape),
                                           ops::Negative::Refused));
    }
  }
  return List{results[0], results[1]};
}

/// The offsets are the last operand.
template <int rank>
Datum maxima_backward(const Call& c) {
  return unpool(c, c.tensor(c.count() - 1), last_sizes(c.tensor(1), rank), Op::Add);
}

}  // namespace

Rules pooling_rules() {
  return {
      {"aten.max_pool1d aten.max_pool1d_with_indices", 6, sliding_maxima<1>},
      {"aten.max_pool2d aten.max_pool2d_with_indices", 6, sliding_maxima<2>},
      {"aten.max_pool3d aten.max_pool3d_with_indices", 6, sliding_maxima<3>},
      {"aten.avg_pool1d", 6, sliding_means<1>},
      {"aten.avg_pool2d", 7, sliding_means<2>},
      {"aten.avg_pool3d", 7, sliding_means<3>},
      {"aten.adaptive_max_pool1d", 2, [](const Call& c) { return maxima(c, adaptive<1>(c)); }},
      {"aten.adaptive_max_pool2d", 2, [](const Call& c) { return maxima(c, adaptive<2>(c)); }},
      {"aten.adaptive_max_pool3d", 2, [](const Call& c) { return maxima(c, adaptive<3>(c)); }},
      {"aten.adaptive_avg_pool1d", 2, adaptive_means<1>},
      {"aten.adaptive_avg_pool2d aten._adaptive_avg_pool2d", 2, adaptive_means<2>},
      {"aten.adaptive_avg_pool3d aten._adaptive_avg_pool3d", 2, adaptive_means<3>},
      {"aten.fractional_max_pool2d", 4, fractional_maxima<2>},
      {"aten.fractional_max_pool3d", 4, fractional_maxima<3>},
      {"aten.max_unpool2d aten.max_unpool3d",
       {3, 5},
       [](const Call& c) { return unpool(c, c.tensor(1), c.sizes(2), ir::kOverwrite); }},

      {"aten.max_pool2d_with_indices_backward aten.adaptive_max_pool2d_backward "
       "aten.fractional_max_pool2d_backward",
       {3, 8},
       maxima_backward<2>},
      {"aten.max_pool3d_with_indices_backward aten.adaptive_max_pool3d_backward "
       "aten.fractional_max_pool3d_backward",
       {3, 8},
       maxima_backward<3>},
      {"aten.avg_pool2d_backward", 8, sliding_means_backward<2>},
      {"aten.avg_pool3d_backward", 8, sliding_means_backward<3>},
      {"aten._adaptive_avg_pool2d_backward", 2, adaptive_means_backward<2>},
      {"aten._adaptive_avg_pool3d_backward", 2, adaptive_means_backward<3>},
  };
}

}  // namespace tidemill::frontend::torch
