#include "ops/reductions.h"

#include "frontend/torch/rules.h"
#include "frontend/torch/types.h"
#include "ops/views.h"
#include "support/error.h"

namespace tidemill::frontend::torch {
namespace {

using ir::Op;
using ops::Over;

/// A tensor of rank 0 may be reduced along axis 0 or -1, which does nothing.
ops::Axes existing_axes(Array x, ops::Axes axes) {
  if (x.rank() > 0) return axes;
  ops::resolve_axes(axes, 1);
  return {};
}

Over everything(const Call& c, bool keep = false) { return {ops::axis_range(0, c.tensor(0).rank()), keep}; }

/// Operand 1 is an axis or a list of them. None and the empty list mean all.
Over over(const Call& c, int keep_operand = 2) {
  const bool keep = c.flag(keep_operand);
  const ops::Axes axes = !c.has(1)             ? ops::Axes()
                         : c[1].get_if<List>() ? c.integers(1)
                                               : ops::Axes{c.integer(1)};
  return axes.empty() ? everything(c, keep) : Over{existing_axes(c.tensor(0), axes), keep};
}

/// Operand 0, converted to the type that another operand asks for.
Array input_as(const Call& c, int dtype_at, DType otherwise) {
  return ops::convert(c.tensor(0), dtype_operand(c, dtype_at, otherwise));
}

Array accumulate(const Call& c, Op op, const Over& axes, int dtype_at) {
  const Array x = input_as(c, dtype_at, is_float(c.tensor(0).dtype()) ? c.tensor(0).dtype() : DType::I64);
  return reduce(op == Op::Add && x.dtype() == DType::Bool ? Op::Max : op, x, axes, x.dtype());
}

Array mean(const Call& c, const Over& axes, int dtype_at) {
  const Array x = input_as(c, dtype_at, c.tensor(0).dtype());
  return rounded(ops::mean(x, axes), x.dtype());
}

Array extreme(const Call& c, Op op, const Over& axes) {
  const Array x = c.tensor(0);
  for (const std::int64_t axis : axes.axes)
    c.graph().require_le(1, x.size(axis), "an empty axis has no extreme");
  return reduce(op, x, axes, x.dtype());
}

Array truth(const Call& c, Op op, const Over& axes) { return reduce(op, c.tensor(0), axes, DType::Bool); }

/// Operand 2 is the correction, or in older overloads whether it is 1.
Array variance(const Call& c) {
  const double correction = !c.has(2) ? 1 : c[2].get_if<bool>() ? c.flag(2) : c.real(2);
  return ops::variance(c.tensor(0), over(c, 3), correction);
}

Array as_input_type(const Call& c, Array result) { return rounded(result, c.tensor(0).dtype()); }

Datum variance_and_mean(const Call& c) {
  return List{as_input_type(c, variance(c)), as_input_type(c, ops::mean(c.tensor(0), over(c, 3)))};
}

/// Operand 2 is a dtype, or in the underscored overloads whether the result is f32.
template <auto formula>
Datum softmax(const Call& c) {
  const Array given = c.tensor(0);
  const Array x = c[2].get_if<bool>() ? given : input_as(c, 2, given.dtype());
  if (!is_float(x.dtype())) fail("expected floats, not {}", name_of(x.dtype()));
  const DType dtype = c[2].get_if<bool>() && c.flag(2) ? DType::F32 : x.dtype();
  const Array rows = x.rank() == 0 ? reshape(x, {1}) : x;
  return reshape(rounded(formula(rows, c.integer(1)), dtype), x.shape());
}

}  // namespace

Rules reduction_rules() {
  return {
      {"aten.sum", 2, [](const Call& c) { return accumulate(c, Op::Add, everything(c), 1); }},
      {"aten.sum.dim_IntList", 4, [](const Call& c) { return accumulate(c, Op::Add, over(c), 3); }},
      {"aten.prod", 2, [](const Call& c) { return accumulate(c, Op::Mul, everything(c), 1); }},
      {"aten.prod.dim_int", 4, [](const Call& c) { return accumulate(c, Op::Mul, over(c), 3); }},
      {"aten.mean", 2, [](const Call& c) { return mean(c, everything(c), 1); }},
      {"aten.mean.dim", 4, [](const Call& c) { return mean(c, over(c), 3); }},
      {"aten.max", 1, [](const Call& c) { return extreme(c, Op::Max, everything(c)); }},
      {"aten.min", 1, [](const Call& c) { return extreme(c, Op::Min, everything(c)); }},
      {"aten.amax", 3, [](const Call& c) { return extreme(c, Op::Max, over(c)); }},
      {"aten.amin", 3, [](const Call& c) { return extreme(c, Op::Min, over(c)); }},
      {"aten.any", 1, [](const Call& c) { return truth(c, Op::Max, everything(c)); }},
      {"aten.all", 1, [](const Call& c) { return truth(c, Op::Min, everything(c)); }},
      {"aten.any.dim", 3, [](const Call& c) { return truth(c, Op::Max, over(c)); }},
      {"aten.all.dim", 3, [](const Call& c) { return truth(c, Op::Min, over(c)); }},

      {"aten.var.correction aten.var.dim", 4, [](const Call& c) { return as_input_type(c, variance(c)); }},
      {"aten.std.correction aten.std.dim", 4,
       [](const Call& c) { return as_input_type(c, sqrt(variance(c))); }},
      {"aten.var_mean.correction aten.var_mean.dim", 4, variance_and_mean},
      {"aten.logsumexp", 3,
       [](const Call& c) { return as_input_type(c, log_sum_exp(float_tensor(c, 0), over(c))); }},

      {"aten._softmax aten.softmax.int", 3, softmax<ops::softmax>},
      {"aten._log_softmax aten.log_softmax.int", 3, softmax<ops::log_softmax>},
  };
}

}  // namespace tidemill::frontend::torch
