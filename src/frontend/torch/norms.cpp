// Normalisation layers and their gradients.

#include "ops/norms.h"

#include <limits>

#include "frontend/torch/operands.h"
#include "frontend/torch/rules.h"

namespace tidemill::frontend::torch {
namespace {

/// The last axes of `x`, whose sizes operand `i` repeats.
Axes normalized_axes(const Call& c, Array x, int i) {
  const Shape sizes = c.sizes(i);
  const int first = x.rank() - static_cast<int>(sizes.size());
  if (first < 0) fail("cannot normalise {} over {}", x.shape_string(), c.graph().str(sizes));
  for (int axis = first; axis < x.rank(); ++axis) {
    c.graph().require_equal(x.size(axis), sizes[axis - first], "the normalised sizes differ");
  }
  return ops::axis_range(first, x.rank());
}

Axes all_but_channels(Array x) {
  Axes axes = ops::axis_range(0, x.rank());
  axes.erase(axes.begin() + ops::resolve_axis(1, x.rank()));
  return axes;
}

/// A vector with an element for each channel of `x`, ready to broadcast.
Array over_channels(Array vector, Array x) {
  return unsqueeze(flattened(vector), ops::axis_range(1, x.rank() - 1));
}

/// PyTorch gives the statistics of 16-bit values in 16 bits on a CPU and in f32 on a GPU.
Array statistic(const Call& c, int result, Array value) {
  const DType dtype = c.tensor(0).dtype();
  return rounded(value, c.declared_dtype(result) == DType::F32 ? ops::working_type(dtype) : dtype);
}

List with_statistics(const Call& c, Array values, Array mean, Array inverse_deviation) {
  return {like_input(c, values), statistic(c, 1, mean), statistic(c, 2, inverse_deviation)};
}

List layer_norm(const Call& c) {
  const Array x = float_tensor(c, 0);
  const auto [values, mean, inverse] =
      ops::layer_norm(x, normalized_axes(c, x, 1), c.optional_tensor(2), c.optional_tensor(3), c.real(4));
  return with_statistics(c, values, mean, inverse);
}

Datum rms_norm(const Call& c) {
  const Array x = float_tensor(c, 0);
  const double machine_epsilon = x.dtype() == DType::F64 ? std::numeric_limits<double>::epsilon()
                                                         : std::numeric_limits<float>::epsilon();
  const double epsilon = c.real_or(3, machine_epsilon);
  const Axes axes = normalized_axes(c, x, 1);
  const Array values = like_input(c, ops::rms_norm(x, axes, c.optional_tensor(2), epsilon));
  if (c.op().result_types.size() == 1) return values;
  return List{values, statistic(c, 1, rsqrt(mean(square(x), {axes}) + epsilon))};
}

/// The gain and the bias follow each other from operand `gain_at`.
List group_norm(const Call& c, const Expr& groups, int gain_at, int epsilon_at) {
  const auto [values, mean, inverse] = ops::group_norm(float_tensor(c, 0), groups, c.optional_tensor(gain_at),
                                                       c.optional_tensor(gain_at + 1), c.real(epsilon_at));
  return with_statistics(c, values, squeeze(mean, {2}), squeeze(inverse, {2}));
}

/// The next running mean or variance, which is operand 3 or 4. Statistics by instance are averaged over them.
Array next_statistic(const Call& c, int i, const Over& over, int momentum_at) {
  const Array found = i == 3 ? mean(c.tensor(0), over) : variance(c.tensor(0), over, 1);
  return running_average(c.tensor(i), found.rank() > 1 ? mean(found, {{0}, false}) : found,
                         c.real(momentum_at));
}

void update_statistics(const Call& c, const Over& over, int momentum_at) {
  for (const int i : {3, 4}) c.update(i, [&] { return next_statistic(c, i, over, momentum_at); });
}

/// Reads the operands `input, weight, bias`, and the running statistics if `has_running`. The results end in
/// those statistics' next values, which the functional forms return.
List batch_norm(const Call& c, bool has_running, bool training, int momentum_at) {
  const Array x = float_tensor(c, 0);
  const double epsilon = c.real(momentum_at + 1);
  const Over batch{all_but_channels(x), false};
  const Array centre = training ? mean(x, batch) : c.tensor(3);
  const Array spread = training ? variance(x, batch, 0) : c.tensor(4);
  const Array values =
      ops::batch_norm(x, centre, spread, c.optional_tensor(1), c.optional_tensor(2), epsilon);
  const auto saved = [&](int result, Array value) {
    const bool is_empty =
        std::ssize(c.op().result_types) > result && c.result_type(result).shape == DeclaredShape{0};
    return is_empty ? slice(value, 0, {0, 0}) : value;
  };
  List results = with_statistics(c, values, saved(1, centre), saved(2, rsqrt(spread + epsilon)));
  // cuDNN's workspace.
  if (c.op().result_types.size() % 2 == 0) results.emplace_back(ops::full(c.graph(), DType::U8, 0.0, {0}));
  if (training && has_running) update_statistics(c, batch, momentum_at);
  if (c.op().result_types.size() < 5 || !has_running) return results;
  for (const int i : {3, 4}) results.emplace_back(training ? next_statistic(c, i, batch, momentum_at) : c[i]);
  return results;
}

Datum instance_norm(const Call& c) {
  if (!c.flag(5)) return batch_norm(c, true, false, 6)[0];
  update_statistics(c, {ops::axis_range(2, c.tensor(0).rank()), false}, 6);
  return group_norm(c, c.tensor(0).size(1), 1, 7)[0];
}

/// The gradient by a norm's input, from that by its unit values, whose statistics ran over `axes`.
Array unit_gradient(Array gradient, Array unit, Array inverse_deviation, const Axes& axes) {
  return inverse_deviation * (gradient - mean(gradient, {axes}) - unit * mean(gradient * unit, {axes}));
}

/// The gradients by the input, the gain and the bias, of which the last operand says which are wanted.
List norm_gradients(const Call& c, Array by_input, Array unit, const Axes& shared) {
  const Array gradient = c.tensor(0);
  return wanted_gradients(c,
                          {by_input, sum(gradient * unit, {shared, false}), sum(gradient, {shared, false})});
}

Datum layer_norm_backward(const Call& c) {
  const Array x = float_tensor(c, 1);
  const Axes axes = normalized_axes(c, x, 2);
  const Array unit = (x - c.tensor(3)) * c.tensor(4);
  const Array gradient = c.has(5) ? c.tensor(0) * c.tensor(5) : c.tensor(0);
  return norm_gradients(c, unit_gradient(gradient, unit, c.tensor(4), axes), unit,
                        ops::axis_range(0, x.rank() - static_cast<int>(axes.size())));
}

Datum rms_norm_backward(const Call& c) {
  const Array x = float_tensor(c, 1);
  const Axes axes = normalized_axes(c, x, 2);
  const Array unit = x * c.tensor(3);
  const Array gradient = c.has(4) ? c.tensor(0) * c.tensor(4) : c.tensor(0);
  const Over shared{ops::axis_range(0, x.rank() - static_cast<int>(axes.size())), false};
  return wanted_gradients(
      c, {c.tensor(3) * (gradient - unit * mean(gradient * unit, {axes})), sum(c.tensor(0) * unit, shared)});
}

Datum group_norm_backward(const Call& c) {
  const Array x = float_tensor(c, 1);
  const auto grouped = [&](Array y) { return reshape(y, {x.size(0), c.size(8), -1}); };
  const Array unit = (grouped(x) - grouped(c.tensor(2))) * grouped(c.tensor(3));
  const Array gradient = c.has(4) ? c.tensor(0) * over_channels(c.tensor(4), x) : c.tensor(0);
  return norm_gradients(c,
                        reshape(unit_gradient(grouped(gradient), unit, grouped(c.tensor(3)), {2}), x.shape()),
                        reshape(unit, x.shape()), all_but_channels(x));
}

Datum batch_norm_backward(const Call& c) {
  const Array x = float_tensor(c, 1);
  const bool trained = c.flag(7);
  const Array inverse = over_channels(trained ? c.tensor(6) : rsqrt(c.tensor(4) + c.real(8)), x);
  const Array unit = (x - over_channels(c.tensor(trained ? 5 : 3), x)) * inverse;
  const Array gradient = c.has(2) ? c.tensor(0) * over_channels(c.tensor(2), x) : c.tensor(0);
  const Axes axes = all_but_channels(x);
  return norm_gradients(c, trained ? unit_gradient(gradient, unit, inverse, axes) : gradient * inverse, unit,
                        axes);
}

Over axes_but(Array x, std::int64_t kept) {
  Axes others = ops::axis_range(0, x.rank());
  std::erase(others, kept);
  return {others};
}

Datum weight_norm_backward(const Call& c) {
  const Array unit = float_tensor(c, 1) / c.tensor(3);
  const Array by_gain = sum(c.tensor(0) * unit, axes_but(unit, c.integer(4)));
  return wanted_gradients(c, {c.tensor(2) / c.tensor(3) * (c.tensor(0) - unit * by_gain), by_gain});
}

Datum weight_norm(const Call& c) {
  const Array direction = float_tensor(c, 0);
  const Array norms = vector_norm(direction, 2, axes_but(direction, c.integer(2)));
  const Array weight = like_input(c, direction * (c.tensor(1) / norms));
  return c.op().result_types.size() == 1 ? Datum(weight) : List{weight, statistic(c, 1, norms)};
}

}  // namespace

// Where an op has a last operand that goes unread, it chooses whether to use cuDNN.
Rules norm_rules() {
  return {
      {"aten.layer_norm", 6, [](const Call& c) { return layer_norm(c)[0]; }},
      {"aten.native_layer_norm", 5, [](const Call& c) { return layer_norm(c); }},
      {"aten.rms_norm aten._fused_rms_norm", 4, rms_norm},
      {"aten.group_norm", 6, [](const Call& c) { return group_norm(c, c.size(1), 2, 4)[0]; }},
      {"aten.native_group_norm", 8, [](const Call& c) { return group_norm(c, c.size(6), 1, 7); }},
      {"aten.instance_norm", 9, instance_norm},
      {"aten._weight_norm aten._weight_norm_interface", 3, weight_norm},

      {"aten.batch_norm", 9, [](const Call& c) { return batch_norm(c, true, c.flag(5), 6)[0]; }},
      {"aten.native_batch_norm aten._native_batch_norm_legit aten.cudnn_batch_norm", 8,
       [](const Call& c) { return batch_norm(c, true, c.flag(5), 6); }},
      {"aten._native_batch_norm_legit.no_stats", 6,
       [](const Call& c) { return batch_norm(c, false, true, 4); }},
      {"aten._native_batch_norm_legit_no_training aten._batch_norm_no_update", 7,
       [](const Call& c) { return batch_norm(c, true, false, 5); }},
      {"aten._batch_norm_with_update", 7, [](const Call& c) { return batch_norm(c, true, true, 5); }},

      {"aten.native_layer_norm_backward", 8, layer_norm_backward},
      {"aten._fused_rms_norm_backward", 6, rms_norm_backward},
      {"aten._weight_norm_interface_backward", 5, weight_norm_backward},
      {"aten.native_group_norm_backward", 10, group_norm_backward},
      {"aten.native_batch_norm_backward", 10, batch_norm_backward},
  };
}

}  // namespace tidemill::frontend::torch
