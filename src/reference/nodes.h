#pragma once

#include <span>

#include "ir/graph.h"

namespace tidemill::reference {

/// The meaning of each kind of node that computes a tensor from its operands. `values` is indexed by id.
Tensor compute_node(const ir::Graph& graph, const ir::Node& node, std::span<const Tensor> values,
                    std::span<const std::int64_t> symbols);

}  // namespace tidemill::reference
