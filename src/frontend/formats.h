#pragma once

#include <filesystem>
#include <memory>

#include "frontend/program.h"
#include "frontend/source.h"

namespace tidemill::frontend {

std::unique_ptr<Program> read_mlir(Source source);
/// Weight files are looked for in `folder`.
std::unique_ptr<Program> read_mil(const Source& source, const std::filesystem::path& folder);

/// An .mlpackage or an .mlmodelc.
std::unique_ptr<Program> read_mil_folder(const std::filesystem::path& folder);
/// Null unless the file is an .mlmodel.
std::unique_ptr<Program> read_mil_specification(const std::filesystem::path& file, std::string_view contents);

/// Reports that a function was asked for by a name that the program does not have.
[[noreturn]] void fail_no_function(const Program& program, std::string_view file, std::string_view name);

}  // namespace tidemill::frontend
