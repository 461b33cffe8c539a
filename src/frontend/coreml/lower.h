#pragma once

#include <filesystem>

#include "frontend/census.h"
#include "frontend/coreml/syntax.h"

namespace tidemill::frontend::coreml {

Census census(const Function& function);

/// Every op must be supported. Weight files are looked for in `folder`.
ir::Graph lower(const Function& function, const std::string& file, const std::filesystem::path& folder);

}  // namespace tidemill::frontend::coreml
