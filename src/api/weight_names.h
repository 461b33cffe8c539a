#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "api/weight_store.h"

namespace tidemill {

/// Finds one function's weights in a store. Where a scope has none of its keys, they may all differ by one
/// prefix, which either the program or the files have.
class WeightNames {
 public:
  WeightNames(const Weights::Store& store, std::span<const WeightInfo> needed);

  const Weights::Store::Entry* find(const std::string& scope, const std::string& key) const;

  /// A line for each prefix that was taken.
  const std::vector<std::string>& notes() const { return notes_; }
  /// A line for each scope in which several prefixes would do, so that none was taken.
  const std::vector<std::string>& ambiguities() const { return ambiguities_; }

  /// One of the two is empty.
  struct Prefix {
    std::string in_program;
    std::string in_files;
    auto operator<=>(const Prefix&) const = default;
  };

 private:
  const Weights::Store& store_;
  /// By scope.
  std::map<std::string, Prefix> prefixes_;
  std::vector<std::string> notes_;
  std::vector<std::string> ambiguities_;
};

/// As in "a, b, c and 61 more".
std::string list_briefly(std::span<const std::string> names);

}  // namespace tidemill
