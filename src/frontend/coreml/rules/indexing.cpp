// Slices, gathers and scatters.

#include "ops/indexing.h"

#include "frontend/coreml/rules.h"
#include "ops/arithmetic.h"
#include "ops/sorting.h"
#include "ops/views.h"

namespace tidemill::frontend::coreml {
namespace {

using ir::Op;

/// A position along each axis of `x`. The sign of one that is data is known only in mid-call.
Shape bounds(const Call& c, std::string_view key) {
  const Array x = c.tensor("x");
  Shape all = c.positions(key, x.rank());
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (c.graph().last_bound(all[axis]) != ir::kAtEntry)
      all[axis] = all[axis] + min(max(-all[axis], 0), 1) * x.size(axis);
  }
  return all;
}

struct Slice {
  std::vector<ops::Run> runs;
  ops::Axes squeezed;
};

Slice read_slice(const Call& c) {
  const Array x = c.tensor("x");
  const Shape begin = bounds(c, "begin");
  const Shape end = bounds(c, "end");
  const auto stride = c.integers("stride", x.rank(), 1);
  const auto from_start = c.integers("begin_mask", x.rank(), 0);
  const auto to_end = c.integers("end_mask", x.rank(), 0);
  const auto squeezed = c.integers("squeeze_mask", x.rank(), 0);
  Slice slice;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const auto first = from_start[axis] ? std::nullopt : std::optional(begin[axis]);
    const auto stop = to_end[axis] ? std::nullopt : std::optional(end[axis]);
    slice.runs.push_back(squeezed[axis] ? python_index(x, axis, first.value_or(0))
                                        : python_slice(x, axis, first, stop, stride[axis]));
    if (squeezed[axis]) slice.squeezed.push_back(axis);
  }
  return slice;
}

ops::Selection select_runs(const std::vector<ops::Run>& runs) {
  ops::Selection selection;
  for (const auto& [start, count, step] : runs) {
    selection.map.push_back(start + Expr::axis(static_cast<int>(selection.shape.size()), count) * step);
    selection.shape.push_back(count);
  }
  return selection;
}

Results slice_by_index(const Call& c) {
  const Slice slice = read_slice(c);
  return {squeeze(gather(c.tensor("x"), select_runs(slice.runs)), slice.squeezed)};
}

Results slice_update(const Call& c) {
  const Array x = c.tensor("x");
  Slice slice = read_slice(c);
  Array update = c.tensor("update");
  if (update.rank() != x.rank()) update = unsqueeze(update, slice.squeezed);
  if (update.rank() != x.rank())
    fail("the update {} does not suit {}", update.shape_string(), x.shape_string());
  for (int axis = 0; axis < x.rank(); ++axis) {
    c.graph().require_equal(slice.runs[axis].count, update.size(axis),
                            "the update and the slice differ in size");
    slice.runs[axis].count = update.size(axis);
  }
  return {scatter(x, select_runs(slice.runs), update, ir::kOverwrite)};
}

Results slice_by_size(const Call& c) {
  const Array x = c.tensor("x");
  const Shape begin = bounds(c, "begin");
  const Shape size = c.sizes("size", x.rank());
  std::vector<ops::Run> runs;
  for (int axis = 0; axis < x.rank(); ++axis) {
    ops::Run& run = runs.emplace_back(python_slice(x, axis, begin[axis], std::nullopt, 1));
    if (size[axis] != -1) run.count = min(run.count, size[axis]);
  }
  return {gather(x, select_runs(runs))};
}

/// iOS 17 dropped negative indices. Whatever `validate_indices` says, they are always checked.
ops::Negative negative_indices(const Call& c) {
  c.ignore("validate_indices");
  return c.opset() >= 17 ? ops::Negative::Refused : ops::Negative::FromEnd;
}

ops::Selection slices(const Call& c, Array x) {
  return select_slices(x, c.integer("axis", 0), c.tensor("indices"), negative_indices(c),
                       c.integer("batch_dims", 0));
}

ops::Selection elements(const Call& c, Array x) {
  return select_along(x, c.integer("axis", 0), c.tensor("indices"), negative_indices(c));
}

/// The last axis of the indices holds coordinates.
ops::Selection points(const Call& c, Array x) {
  const Array indices = c.tensor("indices");
  const std::int64_t batch = c.integer("batch_dims", 0);
  const Expr& depth = indices.size(-1);
  if (!depth.is_constant() || batch < 0 || batch >= indices.rank() || batch + depth.constant() > x.rank())
    fail("indices {} do not suit {}", indices.shape_string(), x.shape_string());
  const int first_whole = static_cast<int>(batch + depth.constant());
  Shape shape(indices.shape().begin(), indices.shape().end() - 1);
  shape.insert(shape.end(), x.shape().begin() + first_whole, x.shape().end());
  const Index at = axes_of(shape);
  Index map(at.begin(), at.begin() + batch);
  for (int axis = 0; axis < batch; ++axis)
    c.graph().require_equal(x.size(axis), indices.size(axis), "batch sizes differ");
  for (std::int64_t i = 0; i < depth.constant(); ++i) {
    map.push_back(c.graph().lookup(select(indices, -1, i).value(), std::span(at).first(indices.rank() - 1),
                                   x.size(batch + i), negative_indices(c) == ops::Negative::FromEnd));
  }
  map.insert(map.end(), at.begin() + (indices.rank() - 1), at.end());
  return {std::move(shape), std::move(map)};
}

template <auto selector>
Results gather(const Call& c) {
  return {gather(c.tensor("x"), selector(c, c.tensor("x")))};
}

template <auto selector>
Results scatter(const Call& c) {
  const Array data = c.tensor("data");
  const Array updates = c.tensor("updates");
  const ops::Selection selection = selector(c, data);
  const Op op = c.choice<Op>("mode", "add",
                             {{"update", ir::kOverwrite},
                              {"add", Op::Add},
                              {"sub", Op::Sub},
                              {"mul", Op::Mul},
                              {"div", Op::Div},
                              {"max", Op::Max},
                              {"min", Op::Min}});
  if (op == Op::Sub) return {scatter(data, selection, rounded(-updates, updates.dtype()), Op::Add)};
  if (op != Op::Div) return {scatter(data, selection, updates, op)};
  const Array ones = ops::full(c.graph(), ops::working_type(data.dtype()), 1.0, data.shape());
  return {rounded(data / scatter(ones, selection, convert(updates, ones.dtype()), Op::Mul), data.dtype())};
}

Results reverse_sequence(const Call& c) {
  const Array x = c.tensor("x");
  const std::int64_t axis = c.integer("seq_axis", 0);
  Shape along_batch(x.rank(), 1);
  const int batch_axis = ops::resolve_axis(c.integer("batch_axis", 0), x.rank());
  along_batch[batch_axis] = x.size(batch_axis);
  const Array lengths = reshape(convert(c.tensor("lengths"), DType::I64), along_batch);
  const Array place = broadcast_to(positions_along(x, axis), x.shape());
  const Array source = where(less(place, lengths), lengths - 1 - place, place);
  return {take_along(x, axis, source)};
}

}  // namespace

Rules indexing_rules() {
  return {
      {"slice_by_index", slice_by_index},
      {"slice_by_size", slice_by_size},
      {"slice_update", slice_update},
      {"gather", gather<slices>},
      {"gather_along_axis", gather<elements>},
      {"gather_nd", gather<points>},
      {"scatter", scatter<slices>},
      {"scatter_along_axis", scatter<elements>},
      {"scatter_nd", scatter<points>},
      {"reverse_sequence", reverse_sequence},
      {"non_zero", [](const Call& c) { return convert(nonzero(c.tensor("x")), DType::I32); }},
  };
}

}  // namespace tidemill::frontend::coreml
