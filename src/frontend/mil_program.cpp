// A Core ML model as a Program.

#include <algorithm>

#include "frontend/coreml/lower.h"
#include "frontend/formats.h"

namespace tidemill::frontend {
namespace {

class MilProgram final : public Program {
 public:
  MilProgram(const Source& source, std::filesystem::path folder)
      : file_(source.file), folder_(std::move(folder)), functions_(coreml::parse(source)) {}

  std::string format() const override { return "Core ML"; }

  std::vector<std::string> functions() const override {
    std::vector<std::string> names;
    names.reserve(functions_.size());
    for (const coreml::Function& function : functions_) names.push_back(function.name);
    return names;
  }

  std::vector<std::pair<std::string, int>> op_counts(const std::string& function) const override {
    return coreml::census(entry(function)).counts();
  }

  Lowered lower(const std::string& function) const override {
    coreml::census(entry(function)).require_supported(file_);
    return {coreml::lower(entry(function), file_, folder_), {}};
  }

 private:
  const coreml::Function& entry(const std::string& name) const {
    const auto found = std::ranges::find(functions_, name, &coreml::Function::name);
    if (found == functions_.end()) fail_no_function(*this, file_, name);
    return *found;
  }

  std::string file_;
  std::filesystem::path folder_;
  std::vector<coreml::Function> functions_;
};

}  // namespace

std::unique_ptr<Program> read_mil(const Source& source, std::filesystem::path folder) {
  return std::make_unique<MilProgram>(source, std::move(folder));
}

}  // namespace tidemill::frontend
