#include "tidemill/check.h"

#include <algorithm>
#include <set>
#include <sstream>

#include "api/problems.h"

namespace tidemill {
namespace {

namespace fs = std::filesystem;

/// A lone text may have come without its weights, and a model's folder without the folder that they lie in.
bool comes_with_weights(const Model& model, const Function& function) {
  std::error_code ignored;
  const bool is_folder = fs::is_directory(model.path(), ignored);
  return std::ranges::any_of(function.signature().weights, [&](const WeightInfo& weight) {
    return fs::exists(is_folder ? weight.file.parent_path() : weight.file, ignored);
  });
}

std::vector<std::string> distinct_lines(const std::vector<std::string>& messages) {
  std::vector<std::string> lines;
  std::set<std::string> seen;
  for (const std::string& message : messages) {
    std::istringstream stream(message);
    for (std::string line; std::getline(stream, line);) {
      if (seen.insert(line).second) lines.push_back(line);
    }
  }
  return lines;
}

}  // namespace

CheckReport check(const Model& model, const Weights& weights, const CompileOptions& options) {
  Problems problems;
  std::vector<std::string> remarks;
  std::vector<std::vector<WeightInfo>> read;
  const std::vector<std::string> names = model.function_names();
  for (const std::string& name : names) {
    problems.attempt([&] {
      Function function = model.function(name);
      const std::vector<WeightInfo>& needed = read.emplace_back(function.signature().weights);
      remarks.insert(remarks.end(), function.repairs().begin(), function.repairs().end());
      if (const std::string& reason = function.signature().why_per_call; !reason.empty())
        remarks.push_back(
            fmt::format("note: {} is compiled for the sizes of each call, which may show more problems: {}",
                        name, reason));
      if (!weights.empty() || comes_with_weights(model, function)) {
        problems.attempt([&] { function.bind(weights); });
      } else if (!needed.empty()) {
        remarks.emplace_back("note: the program reads weights, but none were given to check");
      }
      function.compile(options);
    });
  }
  // What a function that failed would have read is unknown.
  if (read.size() == names.size()) std::ranges::move(weights.review(read), std::back_inserter(remarks));
  return {distinct_lines(problems.lines()), distinct_lines(remarks)};
}

}  // namespace tidemill
