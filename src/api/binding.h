#pragma once

#include <span>
#include <vector>

#include "ir/graph.h"
#include "tidemill/function.h"

namespace tidemill {

// Matches what the user has to what a graph takes. Each function throws one Error for all that is wrong.

struct BoundWeights {
  /// Follows Graph::weights. Those that nothing reads are empty, and floats keep the type that they came in.
  std::vector<Tensor> tensors;
  int made_up = 0;
};

BoundWeights bind_weights(const ir::Graph& graph, const Weights::Store& store, Missing missing);

/// `weights` may be empty. Random indices take account of them.
std::vector<Tensor> bind_inputs(const ir::Graph& graph, std::span<const NamedTensor> given,
                                std::span<const Tensor> weights, Missing missing);

}  // namespace tidemill
