#include "ops/norms.h"

#include <limits>

#include "frontend/torch/rules.h"
#include "frontend/torch/types.h"
#include "support/error.h"

namespace tidemill::frontend::torch {
namespace {

/// The last axes of operand 0, whose sizes operand 1 repeats.
ops::Axes normalized_axes(const Call& c) {
  const Array x = c.tensor(0);
  const Shape sizes = c.sizes(1);
  const int first = x.rank() - static_cast<int>(sizes.size());
  if (first < 0) fail("cannot normalise {} over {}", x.shape_string(), c.graph().str(sizes));
  for (int axis = first; axis < x.rank(); ++axis) {
    c.graph().require_equal(x.size(axis), sizes[axis - first], "the normalised sizes differ");
  }
  return ops::axis_range(first, x.rank());
}

Array output(const Call& c, Array values) { return rounded(values, c.tensor(0).dtype()); }

/// PyTorch gives the statistics of 16-bit values in 16 bits on a CPU and in f32 on a GPU.
List with_statistics(const Call& c, const ops::Normalized& result) {
  const DType dtype =
      c.declared_dtype(1) == DType::F32 ? ops::working_type(c.tensor(0).dtype()) : c.tensor(0).dtype();
  return {output(c, result.values), rounded(result.mean, dtype), rounded(result.inverse_deviation, dtype)};
}

ops::Normalized layer_norm(const Call& c) {
  return ops::layer_norm(float_tensor(c, 0), normalized_axes(c), c.optional_tensor(2), c.optional_tensor(3),
                         c.real(4));
}

Datum group_norm(const Call& c) {
  return output(
      c, ops::group_norm(float_tensor(c, 0), c.size(1), c.optional_tensor(2), c.optional_tensor(3), c.real(4))
             .values);
}

Datum batch_norm(const Call& c) {
  if (c.flag(5)) fail("batch normalisation is supported only outside training");
  return output(c, ops::batch_norm(float_tensor(c, 0), c.tensor(3), c.tensor(4), c.optional_tensor(1),
                                   c.optional_tensor(2), c.real(7)));
}

Datum rms_norm(const Call& c) {
  const Array x = float_tensor(c, 0);
  const double machine_epsilon = x.dtype() == DType::F64 ? std::numeric_limits<double>::epsilon()
                                                         : std::numeric_limits<float>::epsilon();
  return output(
      c, ops::rms_norm(x, normalized_axes(c), c.optional_tensor(2), c.has(3) ? c.real(3) : machine_epsilon));
}

}  // namespace

// Where an op has a last operand that goes unread, it chooses whether to use cuDNN.
Rules norm_rules() {
  return {
      {"aten.layer_norm", 6, [](const Call& c) { return output(c, layer_norm(c).values); }},
      {"aten.native_layer_norm", 5, [](const Call& c) { return with_statistics(c, layer_norm(c)); }},
      {"aten.rms_norm", 4, rms_norm},
      {"aten.group_norm", 6, group_norm},
      {"aten.batch_norm", 9, batch_norm},
  };
}

}  // namespace tidemill::frontend::torch
