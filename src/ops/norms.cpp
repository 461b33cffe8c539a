#include "ops/norms.h"

#include <algorithm>

#include "ops/reductions.h"
#include "ops/views.h"
#include "support/error.h"

namespace tidemill::ops {
namespace {

/// A parameter that has the sizes of some axes of `x`, spread over its others.
Array along(Array x, const Axes& axes, Array parameter) {
  std::vector<int> resolved = resolve_axes(axes, x.rank());
  std::ranges::sort(resolved);
  Shape sizes;
  Index map;
  for (const int axis : resolved) {
    sizes.push_back(x.size(axis));
    map.push_back(Expr::axis(axis, x.size(axis)));
  }
  return reindex(broadcast_to(parameter, sizes), x.shape(), std::move(map));
}

Array scale_and_shift(Array x, const Axes& axes, Array gain, Array bias) {
  if (gain) x = x * along(x, axes, gain);
  return bias ? x + along(x, axes, bias) : x;
}

}  // namespace

Normalized layer_norm(Array x, const Axes& axes, Array gain, Array bias, Operand epsilon) {
  const Array centre = mean(x, {axes});
  const Array inverse_deviation = rsqrt(variance(x, {axes}, 0) + epsilon);
  return {scale_and_shift((x - centre) * inverse_deviation, axes, gain, bias), centre, inverse_deviation};
}

Array rms_norm(Array x, const Axes& axes, Array gain, Operand epsilon) {
  return scale_and_shift(x * rsqrt(mean(square(x), {axes}) + epsilon), axes, gain, {});
}

Normalized group_norm(Array x, const Expr& groups, Array gain, Array bias, Operand epsilon) {
  x.graph().require_le(1, groups, "there must be a group");
  x.graph().require_equal(x.size(1) % groups, 0, "channels are left over from the groups");
  const Array grouped = split_axis(x, 1, {groups, x.size(1) / groups});
  const Normalized result = layer_norm(grouped, axis_range(2, grouped.rank()), {}, {}, epsilon);
  const Shape each_group{x.size(0), groups, 1};
  return {scale_and_shift(reshape(result.values, x.shape()), {1}, gain, bias),
          reshape(result.mean, each_group), reshape(result.inverse_deviation, each_group)};
}

Array batch_norm(Array x, Array mean, Array variance, Array gain, Array bias, Operand epsilon) {
  return scale_and_shift((x - along(x, {1}, mean)) * along(x, {1}, rsqrt(variance + epsilon)), {1}, gain,
                         bias);
}

Array running_average(Array before, Array now, double momentum) {
  return rounded((1 - momentum) * before + momentum * now, before.dtype());
}

}  // namespace tidemill::ops
