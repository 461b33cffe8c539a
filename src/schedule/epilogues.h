#pragma once

#include <vector>

#include "schedule/graph_facts.h"

namespace tidemill::schedule {

/// The elementwise work that runs on each product's sums while they are in cache.
struct Epilogues {
  explicit Epilogues(const GraphFacts& facts);

  /// For a product and each node of its epilogue, that product; otherwise null.
  std::vector<ir::Value> product;
  /// Whether the node is the last of an epilogue: the one that is stored.
  std::vector<bool> last;
};

}  // namespace tidemill::schedule
