#include "frontend/census.h"

#include <algorithm>

#include "support/error.h"

namespace tidemill::frontend {

void Census::add(std::string_view op, int line, bool supported) {
  Tally& tally = tallies_[op];
  ++tally.count;
  int& first = tally.first_unsupported_line;
  if (!supported && (first == 0 || line < first)) first = line;
}

std::vector<std::pair<std::string, int>> Census::counts() const {
  std::vector<std::pair<std::string, int>> counts;
  counts.reserve(tallies_.size());
  for (const auto& [op, tally] : tallies_) counts.emplace_back(op, tally.count);
  std::ranges::sort(counts, [](const auto& a, const auto& b) {
    return a.second != b.second ? a.second > b.second : a.first < b.first;
  });
  return counts;
}

void Census::require_supported(std::string_view file) const {
  std::vector<std::pair<int, std::string_view>> unsupported;
  for (const auto& [op, tally] : tallies_) {
    if (tally.first_unsupported_line != 0) unsupported.emplace_back(tally.first_unsupported_line, op);
  }
  if (unsupported.empty()) return;
  std::ranges::sort(unsupported);
  std::string message;
  for (const auto& [line, op] : unsupported)
    message += fmt::format("{}:{}: {}: unsupported op\n", file, line, op);
  message.pop_back();
  throw Error(message);
}

}  // namespace tidemill::frontend
