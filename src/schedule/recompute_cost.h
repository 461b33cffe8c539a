#pragma once

#include <vector>

#include "schedule/epilogues.h"

namespace tidemill::schedule {

/// What it takes to compute one element of a node again, from the nodes that are likely to be in memory.
struct RecomputeCost {
  int instructions = 0;
  std::vector<ir::Value> reads;
};

class RecomputeCosts {
 public:
  RecomputeCosts(const GraphFacts& facts, const Epilogues& epilogues);

  /// Whether computing each element `times` over is better than storing it.
  bool is_cheap(ir::Value x, double times) const;
  /// The same, where all that it reads is in the first-level cache after the first time.
  bool is_cheap_in_cache(ir::Value x, double times) const;

 private:
  RecomputeCost cost_of(ir::Value x) const;
  RecomputeCost cost_as_operand(ir::Value x, ir::Value user) const;
  bool is_generated(ir::Value x) const;

  const GraphFacts& facts_;
  const Epilogues& epilogues_;
  std::vector<RecomputeCost> costs_;
};

}  // namespace tidemill::schedule
