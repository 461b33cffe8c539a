#pragma once

#include "frontend/coreml/syntax.h"

/// A model must not be able to read files outside its own folder.
namespace tidemill::frontend::coreml {

/// Judges by the paths' spelling alone.
bool lies_inside(const std::filesystem::path& path, const std::filesystem::path& folder);

/// The file that a blob of the function names. Fails if the name, or a link, leads out of the model.
std::filesystem::path weight_file(const Model& model, const Function& function, std::string_view name);

}  // namespace tidemill::frontend::coreml
