#include "frontend/program.h"

#include <fmt/ranges.h>

#include "frontend/formats.h"
#include "support/error.h"
#include "support/mapped_file.h"

namespace tidemill::frontend {

std::unique_ptr<Program> read_program(const std::filesystem::path& path) {
  std::error_code ignored;  // A path that cannot be examined is reported when it is opened.
  if (is_directory(path, ignored)) return read_mil_folder(path);
  const auto mapping = std::make_shared<const MappedFile>(path);
  if (auto program = read_mil_specification(path, mapping->text())) return program;
  Source source = find_program(path.string(), mapping->text(), mapping);
  if (source.language == Language::Mil) return read_mil(source, path.parent_path());
  return read_mlir(std::move(source));
}

void fail_no_function(const Program& program, std::string_view file, std::string_view name) {
  fail("{}: there is no function `{}`; the program has: {}", file, name,
       fmt::join(program.functions(), ", "));
}

}  // namespace tidemill::frontend
