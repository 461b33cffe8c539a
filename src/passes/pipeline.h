#pragma once

#include <functional>
#include <string_view>

#include "ir/graph.h"
#include "tidemill/options.h"

namespace tidemill::passes {

/// Is shown the graph after each pass.
using Observer = std::function<void(std::string_view pass, const ir::Graph&)>;

/// Runs every graph pass, in order. Symbols, ports and weights keep their positions.
ir::Graph optimize(const ir::Graph& graph, Precision precision, const Observer& observe = {});

}  // namespace tidemill::passes
