#pragma once

#include "ops/array.h"

namespace tidemill::ops {

/// softmax(scale * queries . keys + mask) . values. The batches broadcast.
struct Attention {
  Array queries;  ///< [..., m, d]
  Array keys;     ///< [..., n, d]
  Array values;   ///< [..., n, e]
  /// Of rank 0. If absent, it is 1 / sqrt(d).
  Array scale;
  /// Optional, and broadcast to [..., m, n]. Floats are added, and booleans keep where they are true.
  Array mask;
  /// What a query with every key masked gives. Frameworks differ.
  double masked_row = 0;
};

Array scale_of(const Attention& attention);
Array attend(const Attention& attention, DType dtype);
/// What goes into the softmax.
Array masked_scores(const Attention& attention);
/// The logarithm of each softmax's denominator, which backward passes ask for.
Array log_denominators(const Attention& attention);

/// Masks, besides what is masked already, the scores where `allowed` is false.
void restrict_to(Attention& attention, Array allowed);
/// A boolean [queries, keys] that lets query i see the keys up to i.
Array causal_mask(ir::Graph& graph, const Expr& queries, const Expr& keys);
/// Repeats each of the heads of x[..., heads, n, d], so that groups of queries' heads can share them.
Array repeat_heads(Array x, const Expr& heads);

}  // namespace tidemill::ops
