#pragma once

#include <map>
#include <span>

#include "ir/graph.h"

namespace tidemill::random {

/// Each follows the graph's list, or is empty. An empty tensor is not known.
struct KnownTensors {
  std::span<const Tensor> inputs;
  std::span<const Tensor> weights;
};

using IndexRanges = std::map<ir::Value, ir::Range>;

/// For each unknown input or weight from which indices or integer divisors are computed, a wide range of
/// values that provably pass the graph's checks. Where there is no proof, it is a single 0 or 1.
IndexRanges choose_index_ranges(const ir::Graph& graph, std::span<const std::int64_t> symbols,
                                const KnownTensors& known);

}  // namespace tidemill::random
