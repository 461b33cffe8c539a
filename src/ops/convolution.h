#pragma once

#include "ops/views.h"

namespace tidemill::ops {

/// How a kernel moves along one spatial axis.
struct Sweep {
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  /// Added to a convolution's input, or taken off a transposed convolution's output.
  Padding padding;

  /// The distance that a kernel of this size covers.
  Expr reach(const Expr& kernel_size) const { return (kernel_size - 1) * dilation + 1; }
};

/// x[batch, channels, spatial...] with weight[out channels, channels / groups, kernel...]. `bias` may be
/// absent. There is one sweep for each spatial axis.
Array convolve(Array x, Array weight, Array bias, const std::vector<Sweep>& sweeps, std::int64_t groups,
               DType dtype);

/// The adjoint of convolve(), with weight[channels, out channels / groups, kernel...].
Array convolve_transposed(Array x, Array weight, Array bias, const std::vector<Sweep>& sweeps,
                          std::int64_t groups, DType dtype);

}  // namespace tidemill::ops
