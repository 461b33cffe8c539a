#pragma once

#include "frontend/coreml/read/message.h"
#include "frontend/coreml/syntax.h"
#include "frontend/source.h"

/// The forms that a Core ML model is stored in, each read into the same tree.
namespace tidemill::frontend::coreml {

/// The text of a `model.mil`, version 1.0 or 1.3.
Model read_text(const Source& source, const std::filesystem::path& folder);
/// From the text's FlexibleShapeInformation, which may be null.
std::map<std::string, Feature> flexible_features(const Constant* information);

/// An .mlmodelc folder.
Model read_compiled(const std::filesystem::path& folder);

/// An .mlpackage folder.
Model read_package(const std::filesystem::path& folder);
/// Whether the bytes are a Model message, as in an .mlmodel file.
bool is_specification(std::string_view contents);
Model read_specification(const std::filesystem::path& file, std::string_view contents);
/// What a ModelDescription message says about a function's inputs and outputs.
std::map<std::string, Feature> described_features(const Message& description, std::string_view function);
/// A Program message.
std::vector<Function> read_functions(const Message& program);

/// Says what a model is that is no ML Program, and what to do about it.
[[noreturn]] void refuse_older_format(std::string_view format);

}  // namespace tidemill::frontend::coreml
