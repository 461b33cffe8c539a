// Ops that move elements to places that are known from sizes alone.

#include "ops/views.h"

#include <algorithm>

#include "frontend/torch/rules.h"
#include "frontend/torch/types.h"
#include "ops/arithmetic.h"
#include "support/error.h"

namespace tidemill::frontend::torch {
namespace {

using ops::Axes;

constexpr std::int64_t kMaxPieces = 1 << 16;

/// PyTorch lets a tensor of rank 0 be addressed as if it had one axis.
Array with_an_axis(Array x) { return x.rank() == 0 ? ops::reshape(x, {1}) : x; }

Datum expand(const Call& c) {
  const Array x = c.tensor(0);
  Shape shape = c.sizes(1);
  for (int back = 1; back <= std::min<std::int64_t>(x.rank(), std::ssize(shape)); ++back) {
    Expr& size = shape[shape.size() - back];
    if (size == -1) size = x.size(-back);
  }
  return ops::broadcast_to(x, shape);
}

/// An axis whose size is not 1 stays. If the size is dynamic, the declared rank tells which was meant.
Array squeeze(const Call& c, Axes axes) {
  const Array x = with_an_axis(c.tensor(0));
  const std::optional<DeclaredShape>& declared = c.result_type().shape;
  const auto units = std::ranges::count_if(axes, [&](auto axis) { return x.size(axis) == 1; });
  const bool drops_dynamic = declared && std::ssize(*declared) < x.rank() - units;
  std::erase_if(axes,
                [&](auto axis) { return x.size(axis).is_constant() ? x.size(axis) != 1 : !drops_dynamic; });
  return ops::squeeze(x, axes);
}

Datum transpose(const Call& c) {
  const Array swapped = ops::transpose(with_an_axis(c.tensor(0)), c.integer(1), c.integer(2));
  return c.tensor(0).rank() == 0 ? c.tensor(0) : swapped;
}

Datum transpose_matrix(const Call& c) {
  const Array x = c.tensor(0);
  if (x.rank() > 2) fail("expected a matrix, not {}", x.shape_string());
  return x.rank() == 2 ? ops::transpose(x, 0, 1) : x;
}

/// Reads the operands `dim, start, end, step` from position `i`.
ops::Run slice_at(const Call& c, int i) {
  if (c.integer(i + 3) < 1) fail("the step must be positive");
  return ops::python_slice(c.tensor(0), c.integer(i), c.optional_size(i + 1), c.optional_size(i + 2),
                           c.integer(i + 3));
}

Array replace(const Call& c, const ops::Run& run, Array updates) {
  return ops::replace_slice(c.tensor(0), c.integer(2), run, ops::convert(updates, c.tensor(0).dtype()));
}

Datum select_scatter(const Call& c) {
  return replace(c, ops::python_index(c.tensor(0), c.integer(2), c.size(3)),
                 ops::unsqueeze(c.tensor(1), {c.integer(2)}));
}

/// The tensors of operand 0, in their common type.
std::vector<Array> pieces(const Call& c) {
  const DType dtype = promote(c, c.list(0)).dtype;
  std::vector<Array> tensors = c.tensors(0);
  for (Array& tensor : tensors) tensor = ops::convert(tensor, dtype);
  return tensors;
}

Datum cat(const Call& c) {
  // For the sake of old code, an empty vector may be joined to anything.
  const std::vector<Array> all = pieces(c);
  std::vector<Array> kept = all;
  std::erase_if(kept, [](Array x) { return x.shape() == Shape{0}; });
  return kept.empty() ? all[0] : ops::concat(kept, c.integer(1));
}

Datum split(const Call& c, const Shape& sizes) {
  const std::vector<Array> parts = ops::split(c.tensor(0), c.integer(2), sizes);
  return List(parts.begin(), parts.end());
}

Datum split_evenly(const Call& c) {
  const Expr total = c.tensor(0).size(c.integer(2));
  c.graph().require_le(1, c.size(1), "the size of a piece must be positive");
  const Expr count = max(ceil_div(total, c.size(1)), 1);
  if (!count.is_constant() || count.constant() > kMaxPieces)
    fail("the pieces must be few, and fixed in number");
  Shape sizes(count.constant(), c.size(1));
  sizes.back() = total - (count - 1) * c.size(1);
  return split(c, sizes);
}

}  // namespace

Rules view_rules() {
  return {
      {"aten.detach aten.alias aten.lift_fresh_copy", 1, [](const Call& c) { return c.tensor(0); }},
      {"aten.clone aten.contiguous", 2, [](const Call& c) { return c.tensor(0); }},

      {"aten.view aten._unsafe_view aten.reshape", 2,
       [](const Call& c) { return ops::reshape(c.tensor(0), c.sizes(1)); }},
      {"aten.flatten.using_ints", 3,
       [](const Call& c) { return ops::merge_axes(with_an_axis(c.tensor(0)), c.integer(1), c.integer(2)); }},
      {"aten.unflatten.int", 3,
       [](const Call& c) { return ops::split_axis(c.tensor(0), c.integer(1), c.sizes(2)); }},
      {"aten.unsqueeze", 2, [](const Call& c) { return ops::unsqueeze(c.tensor(0), {c.integer(1)}); }},
      {"aten.squeeze", 1,
       [](const Call& c) { return squeeze(c, ops::axis_range(0, with_an_axis(c.tensor(0)).rank())); }},
      {"aten.squeeze.dim", 2, [](const Call& c) { return squeeze(c, {c.integer(1)}); }},
      {"aten.squeeze.dims prims.squeeze", 2,
       [](const Call& c) { return c.tensor(0).rank() == 0 ? c.tensor(0) : squeeze(c, c.integers(1)); }},

      {"aten.permute", 2, [](const Call& c) { return ops::permute(c.tensor(0), c.integers(1)); }},
      {"aten.transpose.int", 3, transpose},
      {"aten.t", 1, transpose_matrix},
      {"aten.flip", 2, [](const Call& c) { return ops::flip(c.tensor(0), c.integers(1)); }},

      // The third operand of `expand` is a hint for PyTorch's tracer.
      {"aten.expand aten.broadcast_to", {2, 3}, expand},
      {"aten.expand_as", 2,
       [](const Call& c) { return ops::broadcast_to(c.tensor(0), c.tensor(1).shape()); }},
      {"aten.repeat", 2, [](const Call& c) { return ops::tile(c.tensor(0), c.sizes(1)); }},

      {"aten.slice.Tensor", 5,
       [](const Call& c) { return ops::slice(c.tensor(0), c.integer(1), slice_at(c, 1)); }},
      {"aten.select.int", 3, [](const Call& c) { return ops::select(c.tensor(0), c.integer(1), c.size(2)); }},
      {"aten.slice_scatter", 6, [](const Call& c) { return replace(c, slice_at(c, 2), c.tensor(1)); }},
      {"aten.select_scatter", 4, select_scatter},

      {"aten.cat", 2, cat},
      {"aten.stack", 2, [](const Call& c) { return ops::stack(pieces(c), c.integer(1)); }},
      {"aten.split.Tensor", 3, split_evenly},
      {"aten.split_with_sizes", 3, [](const Call& c) { return split(c, c.sizes(1)); }},
  };
}

}  // namespace tidemill::frontend::torch
