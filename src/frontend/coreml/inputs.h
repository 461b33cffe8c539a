#pragma once

#include "frontend/coreml/syntax.h"

namespace tidemill::frontend::coreml {

/// An input's shape. Each dynamic size becomes a symbol, with the range and the default that the function's
/// FlexibleShapeInformation gives it.
ir::Shape input_shape(ir::Graph& graph, const Function& function, const Variable& input);

}  // namespace tidemill::frontend::coreml
