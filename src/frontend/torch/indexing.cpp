// Ops that read or write at positions that are data.

#include "ops/indexing.h"

#include "frontend/torch/rules.h"
#include "ops/arithmetic.h"
#include "ops/views.h"
#include "support/error.h"

namespace tidemill::frontend::torch {
namespace {

using ops::Negative;

ops::Selection advanced(const Call& c) {
  const std::vector<Array> indices = c.optional_tensors(1);
  for (const Array& index : indices) {
    if (index && (index.dtype() == DType::Bool || index.dtype() == DType::U8)) {
      fail("indexing by a mask is not supported, because the result's size would depend on data");
    }
  }
  return ops::select_advanced(c.tensor(0), indices);
}

Datum index_put(const Call& c) { return ops::scatter(c.tensor(0), advanced(c), c.tensor(2), c.flag(3) ? ir::Op::Add : ir::kOverwrite); }

Datum index_select(const Call& c) {
  if (c.tensor(2).rank() > 1) fail("the indices must be a vector, not {}", c.tensor(2).shape_string());
  const Array indices = ops::reshape(c.tensor(2), {-1});
  return ops::gather(c.tensor(0), ops::select_slices(c.tensor(0), c.integer(1), indices, Negative::Refused));
}

Datum embedding(const Call& c) {
  return ops::gather(c.tensor(0), ops::select_slices(c.tensor(0), 0, c.tensor(1), Negative::Refused));
}

ops::Selection along(const Call& c) {
  return ops::select_along(c.tensor(0), c.integer(1), c.tensor(2), Negative::Refused);
}

template <bool accumulates>
Datum scatter(const Call& c) {
  const ops::Selection selection = along(c);
  Array updates = c.tensor(3);
  for (int axis = 0; axis < std::ssize(selection.shape); ++axis) {
    c.graph().require_le(selection.shape[axis], updates.size(axis), "the indices are larger than the source");
    updates = ops::slice(updates, axis, {0, selection.shape[axis]});
  }
  return ops::scatter(c.tensor(0), selection, updates, accumulates ? ir::Op::Add : ir::kOverwrite);
}

}  // namespace

Rules indexing_rules() {
  return {
      // The further operands of these two concern only gradients.
      {"aten.embedding", 5, embedding},
      {"aten.gather", 4, [](const Call& c) { return ops::gather(c.tensor(0), along(c)); }},

      {"aten.index_select", 3, index_select},
      {"aten.index.Tensor aten.index.Tensor_hacked_twin aten._unsafe_index.Tensor", 2,
       [](const Call& c) { return ops::gather(c.tensor(0), advanced(c)); }},
      // A fifth operand, `unsafe`, would allow the indices to go unchecked.
      {"aten.index_put aten.index_put.hacked_twin aten.index_put_impl aten._index_put_impl",
       {4, 5},
       index_put},
      {"aten.scatter.src", 4, scatter<false>},
      {"aten.scatter_add", 4, scatter<true>},

      {"aten.triu", 2, [](const Call& c) { return ops::upper_triangle(c.tensor(0), c.size(1)); }},
      {"aten.tril", 2, [](const Call& c) { return ops::lower_triangle(c.tensor(0), c.size(1)); }},
  };
}

}  // namespace tidemill::frontend::torch
