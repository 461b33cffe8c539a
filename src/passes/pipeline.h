#pragma once

#include "ir/graph.h"
#include "tidemill/options.h"

namespace tidemill::passes {

/// Runs every graph pass, in order. Symbols, ports and weights keep their positions.
ir::Graph optimize(const ir::Graph& graph, Precision precision);

}  // namespace tidemill::passes
