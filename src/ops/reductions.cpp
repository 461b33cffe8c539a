#include "ops/reductions.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "ops/views.h"
#include "support/error.h"

namespace tidemill::ops {
namespace {

Array count(Array x, const Over& over) {
  if (!is_float(x.dtype())) fail("cannot average {}", name_of(x.dtype()));
  Expr total = 1;
  for (const std::int64_t axis : over.axes) total = total * x.size(axis);
  return positions(x.graph(), working_type(x.dtype()), total);
}

Array largest(Array x, const Axes& axes) { return reduce(ir::Op::Max, x, {axes}, working_type(x.dtype())); }

}  // namespace

Array reduce(ir::Op op, Array x, const Over& over, DType dtype) {
  const std::vector<int> reduced = resolve_axes(over.axes, x.rank());
  if (reduced.empty()) return convert(x, dtype);
  Axes order = axis_range(0, x.rank());
  std::ranges::sort(order, {}, [&](auto axis) { return std::pair(std::ranges::count(reduced, axis), axis); });
  const Array result =
      x.with(x.graph().reduce(op, permute(x, order).value(), static_cast<int>(reduced.size()), dtype));
  return over.keep ? unsqueeze(result, over.axes) : result;
}

Array sum(Array x, const Over& over) { return reduce(ir::Op::Add, x, over, working_type(x.dtype())); }

Array mean(Array x, const Over& over) { return sum(x, over) / count(x, over); }

Array variance(Array x, const Over& over, double correction) {
  const Array freedom = correction == 0 ? count(x, over) : maximum(count(x, over) - correction, 0);
  return sum(square(x - mean(x, {over.axes})), over) / freedom;
}

Array log_sum_exp(Array x, const Over& over) {
  // Subtracting an infinite peak would turn an infinite answer into NaN.
  const Array peak = largest(x, over.axes);
  const Array shift = where(equal(abs(peak), std::numeric_limits<double>::infinity()), 0, peak);
  return log(sum(exp(x - shift), over)) + (over.keep ? shift : squeeze(shift, over.axes));
}

Array vector_norm(Array x, double p, const Over& over) {
  const DType dtype = working_type(x.dtype());
  if (p == 0) return sum(convert(not_equal(x, 0), dtype), over);
  if (std::isinf(p)) return maximum(reduce(p > 0 ? ir::Op::Max : ir::Op::Min, abs(x), over, dtype), 0);
  const Array powers = p == 2 ? square(x) : pow(abs(x), full(x.graph(), dtype, p));
  return pow(sum(powers, over), full(x.graph(), dtype, 1 / p));
}

Array arg_extreme(ir::Op op, Array x, std::int64_t axis, bool keep) {
  const Expr& size = x.size(axis);
  x.graph().require_le(1, size, "an empty axis has no extreme");
  Array is_extreme = equal(x, reduce(op, x, {{axis}}, x.dtype()));
  if (is_float(x.dtype())) is_extreme = is_extreme | is_nan(x);
  const Array candidates =
      where(is_extreme, positions_along(x, axis), positions(x.graph(), DType::I64, size - 1));
  return reduce(ir::Op::Min, candidates, {{axis}, keep}, DType::I64);
}

// passes/attention.cpp recognises this formula.
Array softmax(Array x, std::int64_t axis) {
  const Array weights = exp(x - largest(x, {axis}));
  // The sum is at least 1, so its reciprocal is safe.
  return weights * (1.0 / sum(weights, {{axis}}));
}

Array log_softmax(Array x, std::int64_t axis) {
  const Array shifted = x - largest(x, {axis});
  return shifted - log(sum(exp(shifted), {{axis}}));
}

}  // namespace tidemill::ops
