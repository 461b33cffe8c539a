#pragma once

#include <span>

#include "ir/graph.h"

namespace tidemill::random {

// Each replaces the empty tensors with made-up ones, which suit the way that the graph uses them.

/// Weights that nothing reads stay empty.
void fill_weights(const ir::Graph& graph, std::span<Tensor> weights);
void fill_inputs(const ir::Graph& graph, std::span<const std::int64_t> symbols,
                 std::span<const Tensor> weights, std::span<Tensor> inputs);

}  // namespace tidemill::random
