#pragma once

#include <span>

#include "ir/graph.h"

namespace tidemill {

// A weight may come in another float type than the program declares. The program then gains a cast, which
// is fused into whatever reads the weight, so no converted copy exists. `weights` follows Graph::weights;
// those that are empty or left out have their declared types.

ir::Graph with_stored_types(const ir::Graph& graph, std::span<const Tensor> weights);

/// Whether code that was compiled for one set of weights serves the other.
bool have_same_types(const ir::Graph& graph, std::span<const Tensor> a, std::span<const Tensor> b);

/// Reads each weight whose declared type has a smaller range. An Error lists all that overflow it.
void require_no_overflow(const ir::Graph& graph, std::span<const Tensor> weights, int threads);

}  // namespace tidemill
