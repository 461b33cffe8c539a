#pragma once

#include "ops/arithmetic.h"

namespace tidemill::ops {

/// What a reduction runs over.
struct Over {
  Axes axes;
  /// Whether the axes stay, with size 1.
  bool keep = true;
};

/// `op` is Add, Mul, Min or Max.
Array reduce(ir::Op op, Array x, const Over& over, DType dtype);
Array sum(Array x, const Over& over);
Array mean(Array x, const Over& over);
/// Divides by the element count less `correction`.
Array variance(Array x, const Over& over, double correction);
Array log_sum_exp(Array x, const Over& over);
/// The p-norm. For a `p` of 0 it counts what is not zero, and for an infinite one it is an extreme magnitude.
Array vector_norm(Array x, double p, const Over& over);

/// Where the first Min or Max lies along an axis, as i64. NaN counts as the extreme.
Array arg_extreme(ir::Op op, Array x, std::int64_t axis, bool keep);

Array softmax(Array x, std::int64_t axis);
Array log_softmax(Array x, std::int64_t axis);

}  // namespace tidemill::ops
