#pragma once

#include "ops/array.h"

namespace tidemill::ops {

/// The shape before the last two axes.
Shape batch_shape(Array matrices);
/// Spreads matrices over a batch.
Array broadcast_batch(Array matrices, Shape batch);

/// a[..., m, k] times b[..., n, k]. The batches broadcast.
Array contract(Array a, Array b, DType dtype);
/// NumPy's matmul: batches broadcast, and either side may be a vector.
Array matmul(Array a, Array b, DType dtype);
/// x[..., k] times weight[n, k], plus `bias` unless it is absent.
Array linear(Array x, Array weight, Array bias, DType dtype);

/// An array whose axes are named by numbers, as in Einstein's notation.
struct Labelled {
  Array array;
  std::vector<int> labels;
};

/// The size of each label, by number. Operands that share a label must agree.
Shape label_sizes(const std::vector<Labelled>& operands);
inline void require_consistent(const std::vector<Labelled>& operands) { label_sizes(operands); }
/// Gives `x` one axis for each group, which runs over the group's labels. Those that it lacks broadcast.
Array group_labels(const Labelled& x, const std::vector<std::vector<int>>& groups, const Shape& sizes);
/// Undoes group_labels(), putting the axes in the order of `labels`.
Array ungroup_labels(Array x, const std::vector<std::vector<int>>& groups, const Shape& sizes,
                     const std::vector<int>& labels);
/// Multiplies two operands and sums over every label that the result lacks.
Array einsum(const Labelled& a, const Labelled& b, const std::vector<int>& result, DType dtype);

}  // namespace tidemill::ops
