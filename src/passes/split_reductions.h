#pragma once

#include "ir/graph.h"

namespace tidemill::passes {

/// Turns a long float reduction with few results into two, so that the first can fill the cores. The number
/// of parts is fixed, so results do not depend on the thread count.
ir::Graph split_reductions(const ir::Graph& graph);

}  // namespace tidemill::passes
