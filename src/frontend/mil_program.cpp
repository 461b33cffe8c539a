// A Core ML model as a Program.

#include <algorithm>

#include "frontend/coreml/lower.h"
#include "frontend/coreml/read/readers.h"
#include "frontend/formats.h"

namespace tidemill::frontend {
namespace {

class MilProgram final : public Program {
 public:
  explicit MilProgram(coreml::Model model) : model_(std::move(model)) {}

  std::string format() const override { return "Core ML"; }

  std::vector<std::string> functions() const override {
    std::vector<std::string> names;
    for (const coreml::Entry& entry : model_.entries) names.push_back(entry.name);
    return names;
  }

  std::vector<std::filesystem::path> files() const override { return model_.files; }

  std::string default_function() const override { return model_.default_entry; }

  std::vector<std::pair<std::string, int>> op_counts(const std::string& function) const override {
    return coreml::census(entry(function)).counts();
  }

  Lowered lower(const std::string& function) const override {
    coreml::census(entry(function)).require_supported(model_.file);
    return coreml::lower(model_, entry(function));
  }

 private:
  const coreml::Entry& entry(const std::string& name) const {
    const auto found = std::ranges::find(model_.entries, name, &coreml::Entry::name);
    if (found == model_.entries.end()) fail_no_function(*this, model_.file, name);
    return *found;
  }

  coreml::Model model_;
};

}  // namespace

std::unique_ptr<Program> read_mil(const Source& source, const std::filesystem::path& folder) {
  return std::make_unique<MilProgram>(coreml::read_text(source, folder));
}

std::unique_ptr<Program> read_mil_folder(const std::filesystem::path& folder) {
  std::error_code ignored;
  const bool is_package = exists(folder / "Manifest.json", ignored);
  return std::make_unique<MilProgram>(is_package ? coreml::read_package(folder)
                                                 : coreml::read_compiled(folder));
}

std::unique_ptr<Program> read_mil_specification(const std::filesystem::path& file,
                                                std::string_view contents) {
  if (!coreml::is_specification(contents)) return nullptr;
  return std::make_unique<MilProgram>(coreml::read_specification(file, contents));
}

}  // namespace tidemill::frontend
