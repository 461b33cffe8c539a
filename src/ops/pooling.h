#pragma once

#include "ops/convolution.h"

/// Reductions over windows of the last axes.
namespace tidemill::ops {

/// The windows along one axis.
struct WindowAxis {
  Expr count;
  Expr taps;
  /// Where tap `Expr::axis(1, taps)` of window `Expr::axis(0, count)` lies. It may be outside the axis.
  Expr position;
  /// How many of that window's taps lie on the axis or on its declared padding.
  Expr padded_taps;
};
using Windows = std::vector<WindowAxis>;

/// A kernel that sweeps the last axes of `x`. With `round_up`, a last window may overhang the padding, so
/// long as it starts before the padding does.
Windows sliding_windows(Array x, const Shape& kernel, const std::vector<Sweep>& sweeps,
                        bool round_up = false);
/// As many windows as `counts` says, which cover the last axes of `x` as evenly as they can.
Windows adaptive_windows(Array x, const Shape& counts);

/// The elements of every window, as [..., window..., tap...].
Array window_elements(Array x, const Windows& windows, ir::Number fill);
/// The adjoint: adds up elements[..., window..., tap...] at their places along axes of these sizes.
Array add_into_windows(Array elements, const Windows& windows, const Shape& sizes);

Array max_pool(Array x, const Windows& windows);
/// Where each maximum lies, as an offset into the pooled axes. The first wins a tie, and the last NaN wins.
Array max_pool_offsets(Array x, const Windows& windows);
Array sum_pool(Array x, const Windows& windows);
/// What each window's sum is divided by to give its mean, as [window...].
Array pool_divisors(Array x, const Windows& windows, bool counts_padding);
Array average_pool(Array x, const Windows& windows, bool counts_padding);

}  // namespace tidemill::ops
