#pragma once

#include "frontend/interpreter/symbols.h"

namespace tidemill::frontend {

/// Adds a function's arguments to the graph as `arg0`, `arg1`, ... Their dynamic sizes come from the
/// function's `torch.bind_symbolic_shape` ops, or else are symbols of their own. A number is passed as a
/// tensor of rank 0.
List add_inputs(ir::Graph& graph, const Function& function);

}  // namespace tidemill::frontend
