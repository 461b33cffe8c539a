// Ops that make, rearrange and index tensors.

#include "frontend/coreml/rules.h"
#include "ops/arithmetic.h"
#include "ops/indexing.h"
#include "ops/views.h"
#include "support/error.h"

namespace tidemill::frontend::coreml {
namespace {

/// The sizes become an ordinary tensor. Ops that need them as numbers fold them back.
Results shape(const Call& c) {
  std::vector<Array> sizes{ops::full(c.graph(), DType::I32, 0.0, {0})};
  for (const Expr& size : c.tensor("x").shape())
    sizes.push_back(ops::positions(c.graph(), DType::I32, size, {1}));
  return {concat(sizes, 0)};
}

Array fill(const Call& c, const Shape& shape) {
  return broadcast_to(c.has("value") ? c.tensor("value") : ops::full(c.graph(), DType::F32, 0.0), shape);
}

/// A size of 0 stands for that of `x`, with the two shapes aligned at their ends.
Results reshape(const Call& c) {
  const Array x = c.tensor("x");
  Shape shape = c.sizes("shape");
  for (int back = 1; back <= std::ssize(shape); ++back) {
    Expr& size = shape[shape.size() - back];
    if (size == 0) size = back <= x.rank() ? x.size(-back) : 1;
  }
  return {reshape(x, std::move(shape))};
}

Results squeeze(const Call& c) {
  const Array x = c.tensor("x");
  ops::Axes axes = c.has("axes") ? c.integers("axes") : unit_axes(x);
  std::erase_if(axes, [&](std::int64_t axis) { return x.size(axis).is_constant() && x.size(axis) != 1; });
  return {squeeze(x, axes)};
}

Shape size_per_axis(const Call& c, std::string_view key) {
  Shape sizes = c.sizes(key);
  if (std::ssize(sizes) != c.tensor("x").rank()) fail("`{}` must have an element for each axis", key);
  return sizes;
}

Results slice_by_index(const Call& c) {
  Array x = c.tensor("x");
  const Shape begin = size_per_axis(c, "begin");
  const Shape end = size_per_axis(c, "end");
  const auto stride = c.integers("stride", x.rank(), 1);
  const auto from_start = c.integers("begin_mask", x.rank(), 0);
  const auto to_end = c.integers("end_mask", x.rank(), 0);
  const auto squeezed = c.integers("squeeze_mask", x.rank(), 0);
  // From the last axis, so that squeezing one does not renumber those still to come.
  for (int axis = x.rank() - 1; axis >= 0; --axis) {
    const auto first = from_start[axis] ? std::nullopt : std::optional(begin[axis]);
    const auto stop = to_end[axis] ? std::nullopt : std::optional(end[axis]);
    x = squeezed[axis] ? select(x, axis, first.value_or(0))
                       : slice(x, axis, python_slice(x, axis, first, stop, stride[axis]));
  }
  return {x};
}

Results slice_by_size(const Call& c) {
  Array x = c.tensor("x");
  const Shape begin = size_per_axis(c, "begin");
  const Shape size = size_per_axis(c, "size");
  for (int axis = 0; axis < x.rank(); ++axis) {
    ops::Run run = python_slice(x, axis, begin[axis], std::nullopt, 1);
    if (size[axis] != -1) run.count = min(run.count, size[axis]);
    x = slice(x, axis, run);
  }
  return {x};
}

Results split(const Call& c) {
  const Array x = c.tensor("x");
  const std::int64_t axis = c.integer("axis");
  const std::int64_t count = c.result_count();
  if (c.integer("num_splits", count) != count) fail("`num_splits` differs from the number of results");
  return split(x, axis, c.has("split_sizes") ? c.sizes("split_sizes") : Shape(count, x.size(axis) / count));
}

Results concat(const Call& c) {
  const std::vector<Array> pieces = c.tensors("values");
  if (!c.flag("interleave") || pieces.empty()) return {concat(pieces, c.integer("axis"))};
  const int axis = ops::resolve_axis(c.integer("axis"), pieces[0].rank());
  return {merge_axes(stack(pieces, axis + 1), axis, axis + 1)};
}

Results pad(const Call& c) {
  if (const std::string mode = c.text("mode", "constant"); mode != "constant")
    fail("the mode `{}` is not supported", mode);
  const Shape amounts = c.sizes("pad");
  if (amounts.size() % 2 != 0) fail("`pad` must hold pairs");
  std::vector<ops::Padding> paddings;
  for (std::size_t i = 0; i < amounts.size(); i += 2) paddings.push_back({amounts[i], amounts[i + 1]});
  return {pad(c.tensor("x"), paddings, c.real("constant_val", 0))};
}

/// iOS 17 dropped negative indices. Whatever `validate_indices` says, they are always checked.
ops::Negative negative_indices(const Call& c) {
  c.flag("validate_indices");
  return c.opset() >= 17 ? ops::Negative::Refused : ops::Negative::FromEnd;
}

Results gather(const Call& c) {
  const Array x = c.tensor("x");
  const Array indices = c.tensor("indices");
  const std::int64_t batch = c.integer("batch_dims", 0);
  return {gather(x, select_slices(x, c.integer("axis", 0), indices, negative_indices(c), batch))};
}

Results gather_along_axis(const Call& c) {
  const Array x = c.tensor("x");
  return {gather(x, select_along(x, c.integer("axis", 0), c.tensor("indices"), negative_indices(c)))};
}

}  // namespace

Rules tensor_rules() {
  return {
      {"identity", [](const Call& c) { return c.tensor("x"); }},
      {"shape", shape},
      {"fill", [](const Call& c) { return fill(c, c.sizes("shape")); }},
      {"fill_like", [](const Call& c) { return fill(c, c.tensor("ref_tensor").shape()); }},

      {"reshape", reshape},
      {"expand_dims", [](const Call& c) { return unsqueeze(c.tensor("x"), c.integers("axes")); }},
      {"squeeze", squeeze},
      {"transpose", [](const Call& c) { return permute(c.tensor("x"), c.integers("perm")); }},
      {"reverse", [](const Call& c) { return flip(c.tensor("x"), c.axes("axes", c.tensor("x"))); }},
      {"tile", [](const Call& c) { return tile(c.tensor("x"), size_per_axis(c, "reps")); }},
      {"pad", pad},

      {"slice_by_index", slice_by_index},
      {"slice_by_size", slice_by_size},
      {"split", split},
      {"concat", concat},
      {"stack", [](const Call& c) { return stack(c.tensors("values"), c.integer("axis")); }},

      {"gather", gather},
      {"gather_along_axis", gather_along_axis},
  };
}

}  // namespace tidemill::frontend::coreml
