#pragma once

#include <fmt/ranges.h>

#include <string>
#include <vector>

#include "support/error.h"

namespace tidemill {

/// Gathers Errors, so that the user hears of them all at once.
class Problems {
 public:
  void add(std::string line) { lines_.push_back(std::move(line)); }

  /// Calls `work`, and notes an Error from it.
  template <class Work>
  void attempt(Work work) {
    try {
      work();
    } catch (const Error& error) {
      add(error.what());
    }
  }

  const std::vector<std::string>& lines() const { return lines_; }

  void throw_if_any() const {
    if (!lines_.empty()) fail("{}", fmt::join(lines_, "\n"));
  }

 private:
  std::vector<std::string> lines_;
};

}  // namespace tidemill
