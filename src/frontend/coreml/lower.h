#pragma once

#include "frontend/census.h"
#include "frontend/coreml/syntax.h"
#include "frontend/program.h"

namespace tidemill::frontend::coreml {

Census census(const Entry& entry);

/// Every op must be supported.
Lowered lower(const Model& model, const Entry& entry);

}  // namespace tidemill::frontend::coreml
