#pragma once

#include "codegen/cpu/softmax_routine.h"
#include "runtime/cpu/engine.h"
#include "runtime/cpu/few_rows.h"

namespace tidemill::runtime {

struct AttentionSizes {
  std::int64_t keys;
  std::int64_t depth;
  std::int64_t width;
};

/// One task of attention: some queries against all keys, a block of keys at a time. Each strip of queries
/// goes from scores to weights to sums inside the first-level cache.
struct BlockAttention {
  /// `redo` has a flag for each strip. A guarded engine computes every strip, and flags those that it could
  /// not do well enough. Another engine computes the flagged strips, or all if there are no flags.
  void run(std::uint8_t* redo) const;

  const Engine& engine;
  Code<codegen::Softmax> softmax;
  Code<codegen::CountUnmasked> count_unmasked;
  Span queries;
  AttentionSizes sizes;
  Source q;
  Source k;
  Source v;
  /// Unless null, it gives the scores of all the queries in one pass, and the keys are not packed.
  const FewRows* streamed_keys;
  /// May be null.
  const BoundNest* mask;
  /// Whether all queries have the same row of it, as with padding.
  bool shares_mask;
  const BoundNest& epilogue;
  float scale;
  float masked_row;
  Scratch& scratch;
};

}  // namespace tidemill::runtime
