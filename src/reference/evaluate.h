#pragma once

#include <span>
#include <vector>

#include "ir/graph.h"

namespace tidemill::reference {

/// Runs a graph node by node, in the most obvious way, and returns its results. Every node is rounded to
/// its type; sums are taken in f64. Overwritten inputs are updated in place. `weights` follows
/// Graph::weights.
std::vector<Tensor> evaluate(const ir::Graph& graph, std::span<const Tensor> inputs,
                             std::span<const Tensor> weights = {});

}  // namespace tidemill::reference
