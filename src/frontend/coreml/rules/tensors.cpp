// Ops that make and rearrange tensors.

#include <algorithm>
#include <cmath>

#include "frontend/coreml/rules.h"
#include "ops/arithmetic.h"
#include "ops/control.h"
#include "ops/folding.h"
#include "ops/indexing.h"
#include "ops/views.h"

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

/// coremltools turns PyTorch's `expand` into counts that are the wanted sizes over the present ones, and some
/// versions do so even for a -1, which means that the size stays.
Results tile(const Call& c) {
  const Array x = c.tensor("x"), given = c.tensor("reps");
  Shape counts = c.sizes("reps", x.rank());
  const std::optional<Shape> wanted =
      given.value()->is(ir::Op::Div) ? fold_integers(given.with(given.value()->operands[0])) : std::nullopt;
  for (int axis = 0; wanted && axis < x.rank(); ++axis) {
    if ((*wanted)[axis] != -1) continue;
    counts[axis] = 1;
    c.scope().repairs.emplace("a count is -1 divided by a size; that axis is left as it is",
                              c.graph().location());
  }
  return {tile(x, counts)};
}

Results split(const Call& c) {
  const Array x = c.tensor("x");
  const std::int64_t axis = c.integer("axis");
  const std::int64_t count = c.result_count();
  if (c.integer("num_splits", count) != count) fail("`num_splits` differs from the number of results");
  return results_of(
      split(x, axis, c.has("split_sizes") ? c.sizes("split_sizes") : Shape(count, x.size(axis) / count)));
}

Results concat(const Call& c) {
  std::vector<Array> pieces = c.tensors("values");
  for (Array& piece : pieces) {
    if (piece.rank() == 0) piece = unsqueeze(piece, {0});
  }
  if (!c.flag("interleave") || pieces.empty()) return {concat(pieces, c.integer("axis"))};
  const int axis = ops::resolve_axis(c.integer("axis"), pieces[0].rank());
  return {merge_axes(stack(pieces, axis + 1), axis, axis + 1)};
}

Results pad(const Call& c) {
  using enum ops::Extension;
  const auto extension = c.choice<std::optional<ops::Extension>>(
      "mode", "constant", {{"constant", std::nullopt}, {"reflect", Reflect}, {"replicate", Replicate}});
  const double fill = c.real("constant_val", 0);
  const Shape amounts = c.sizes("pad");
  if (amounts.size() % 2 != 0) fail("`pad` must hold pairs");
  std::vector<ops::Padding> paddings;
  for (std::size_t i = 0; i < amounts.size(); i += 2) paddings.push_back({amounts[i], amounts[i + 1]});
  return {extension ? extend(c.tensor("x"), paddings, *extension) : pad(c.tensor("x"), paddings, fill)};
}

Expr range_length(const Call& c) {
  const Array start = c.tensor("start"), end = c.tensor("end"), step = c.tensor("step");
  if (step.uniform() == 0) fail("the step is 0");
  if (!is_float(start.dtype()) && step.uniform()) {
    const Expr span = c.positions("end", 1)[0] - c.positions("start", 1)[0];
    const std::int64_t stride = c.integer("step");
    return ceil_div(max(stride > 0 ? span : -span, 0), std::abs(stride));
  }
  if (start.uniform() && end.uniform() && step.uniform()) {
    const double length =
        std::ceil(round_to(DType::F32, (*end.uniform() - *start.uniform()) / *step.uniform()));
    return std::clamp<std::int64_t>(truncate_to_integer(length), 0, kMaxSize);
  }
  const auto real = [](Array x) { return convert(x, is_float(x.dtype()) ? DType::F32 : DType::F64); };
  const Array length = maximum(ceil((real(end) - real(start)) / real(step)), 0);
  return measure(cast(length, DType::I64), 0);
}

Results range_1d(const Call& c) {
  const Array start = c.tensor("start");
  const Expr length = range_length(c);
  const Array index =
      ops::positions(c.graph(), ops::working_type(start.dtype()), Expr::axis(0, length), {length});
  return {rounded(start + index * c.tensor("step"), start.dtype())};
}

Results one_hot(const Call& c) {
  const Array hot = one_hot(c.tensor("indices"), c.sizes("one_hot_vector_size", 1)[0], c.integer("axis", -1));
  const auto value = [&](std::string_view key, double otherwise) {
    return c.has(key) ? c.tensor(key) : ops::full(c.graph(), DType::I32, otherwise);
  };
  return {rounded(where(hot, value("on_value", 1), value("off_value", 0)), c.declared_dtype())};
}

Results band_part(const Call& c) {
  Array x = c.tensor("x");
  if (const std::int64_t below = c.integer("lower", -1); below >= 0) x = upper_triangle(x, -below);
  if (const std::int64_t above = c.integer("upper", -1); above >= 0) x = lower_triangle(x, above);
  return {x};
}

/// Python's `shape[begin:end]`.
std::span<const Expr> some_sizes(Array x, std::int64_t begin, std::int64_t end) {
  const auto place = [&](std::int64_t i) {
    return std::clamp<std::int64_t>(i < 0 ? i + x.rank() : i, 0, x.rank());
  };
  return {x.shape().begin() + place(begin), x.shape().begin() + std::max(place(begin), place(end))};
}

Results flatten2d(const Call& c) {
  const Array x = c.tensor("x");
  const std::int64_t axis = c.integer("axis", 1);
  return {reshape(x, {element_count(some_sizes(x, 0, axis)), element_count(some_sizes(x, axis, x.rank()))})};
}

Results reshape_like(const Call& c) {
  const std::vector<Array> references = c.tensors("ref_tensors");
  const auto item = [&](std::string_view key, std::size_t i) {
    const std::vector<Array> all = c.tensors(key);
    if (all.size() != references.size() || !all[i].uniform())
      fail("`{}` must hold a constant for each tensor", key);
    return truncate_to_integer(*all[i].uniform());
  };
  Shape shape;
  for (std::size_t i = 0; i < references.size(); ++i) {
    const std::int64_t end = item("ends", i);
    for (const Expr& size :
         some_sizes(references[i], item("begins", i), item("end_masks", i) ? references[i].rank() : end))
      shape.push_back(size);
  }
  return {reshape(c.tensor("x"), std::move(shape))};
}

Results sliding_windows(const Call& c) {
  const Array x = c.tensor("x");
  const int axis = ops::resolve_axis(c.integer("axis"), x.rank());
  ops::Axes order = ops::axis_range(0, x.rank());
  order.insert(order.begin() + axis + 1, x.rank());
  return {permute(frames(x, axis, c.positive("size"), c.positive("stride", 1)), order)};
}

}  // namespace

Rules tensor_rules() {
  return {
      {"identity", [](const Call& c) { return c.tensor("x"); }},
      {"shape", shape},
      {"fill", [](const Call& c) { return fill(c, c.sizes("shape")); }},
      {"fill_like", [](const Call& c) { return fill(c, c.tensor("ref_tensor").shape()); }},
      {"range_1d", range_1d},
      {"one_hot", one_hot},
      {"band_part", band_part},

      {"reshape", reshape},
      {"reshape_like", reshape_like},
      {"flatten2d", flatten2d},
      {"sliding_windows", sliding_windows},
      {"expand_dims", [](const Call& c) { return unsqueeze(c.tensor("x"), c.integers("axes")); }},
      {"squeeze", squeeze},
      {"transpose", [](const Call& c) { return permute(c.tensor("x"), c.integers("perm")); }},
      {"reverse", [](const Call& c) { return flip(c.tensor("x"), c.axes("axes", c.tensor("x"))); }},
      {"tile", tile},
      {"pad", pad},

      {"split", split},
      {"concat", concat},
      {"stack", [](const Call& c) { return stack(c.tensors("values"), c.integer("axis")); }},
  };
}

}  // namespace tidemill::frontend::coreml
