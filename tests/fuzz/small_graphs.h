#pragma once

#include "ir/graph.h"

namespace tidemill::fuzz {

/// Runs a graph on the reference evaluator if that is quick. The evaluator checks what generated code takes
/// on trust: that each index map stays inside its tensor, and that each tensor has its declared type.
void evaluate_if_small(const ir::Graph& graph);

}  // namespace tidemill::fuzz
