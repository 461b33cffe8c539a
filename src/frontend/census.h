#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace tidemill::frontend {

/// Counts the source ops of a function. Their names must outlive it.
class Census {
 public:
  void add(std::string_view op, int line, bool supported);

  /// Most frequent first.
  std::vector<std::pair<std::string, int>> counts() const;
  /// Throws an Error with a line for each unsupported op, in source order.
  void require_supported(std::string_view file) const;

 private:
  struct Tally {
    int count = 0;
    int first_unsupported_line = 0;
  };
  std::unordered_map<std::string_view, Tally> tallies_;
};

}  // namespace tidemill::frontend
