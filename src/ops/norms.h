#pragma once

#include "ops/arithmetic.h"

namespace tidemill::ops {

/// The statistics keep the normalised axes, with size 1.
struct Normalized {
  Array values;
  Array mean;
  Array inverse_deviation;
};

/// Here and below, `gain` and `bias` may be absent. They have the sizes of the axes.
Normalized layer_norm(Array x, const Axes& axes, Array gain, Array bias, Operand epsilon);
Array rms_norm(Array x, const Axes& axes, Array gain, Operand epsilon);

/// Normalises each of `groups` runs of channels (axis 1). `gain` and `bias` have an element per channel.
Normalized group_norm(Array x, const Expr& groups, Array gain, Array bias, Operand epsilon);
/// Normalises each channel by given statistics.
Array batch_norm(Array x, Array mean, Array variance, Array gain, Array bias, Operand epsilon);

/// The next value of a running statistic, in its own type.
Array running_average(Array before, Array now, double momentum);

}  // namespace tidemill::ops
