#include "frontend/program.h"

#include <fmt/ranges.h>

#include "frontend/formats.h"
#include "support/error.h"
#include "support/mapped_file.h"

namespace tidemill::frontend {
namespace {

namespace fs = std::filesystem;

fs::path program_file(const fs::path& path) {
  std::error_code ignored;  // A path that cannot be examined is reported when it is opened.
  if (!fs::is_directory(path, ignored)) return path;
  if (fs::exists(path / "model.mil", ignored)) return path / "model.mil";
  if (fs::exists(path / "Manifest.json", ignored)) {
    fail(
        "{}: this is an .mlpackage, which is not read; `xcrun coremlcompiler compile` makes an .mlmodelc of "
        "it",
        path.string());
  }
  fail("{}: this folder holds no model.mil", path.string());
}

}  // namespace

std::unique_ptr<Program> read_program(const fs::path& path) {
  const fs::path file = program_file(path);
  const auto mapping = std::make_shared<const MappedFile>(file);
  Source source = find_program(file.string(), mapping->text(), mapping);
  if (source.language == Language::Mil) return read_mil(source, file.parent_path());
  return read_mlir(std::move(source));
}

void fail_no_function(const Program& program, std::string_view file, std::string_view name) {
  fail("{}: there is no function `{}`; the program has: {}", file, name,
       fmt::join(program.functions(), ", "));
}

}  // namespace tidemill::frontend
