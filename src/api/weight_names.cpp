#include "api/weight_names.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

namespace tidemill {
namespace {

using Prefix = WeightNames::Prefix;
using Keys = std::set<std::string>;

/// Calls `visit` with each start of the key that ends in a separator, and the rest.
void for_each_split(const std::string& key, auto visit) {
  for (std::size_t end = 0; (end = key.find_first_of("./", end)) != std::string::npos;) {
    ++end;
    visit(key.substr(0, end), key.substr(end));
  }
}

/// Those under which most of the keys are found. Asking for all would hide which few are really missing.
std::vector<Prefix> fitting_prefixes(const Weights::Store& store, const std::string& scope,
                                     const Keys& keys) {
  std::map<Prefix, std::size_t> found;
  for (const std::string& key : keys) {
    for_each_split(key, [&](const std::string& start, const std::string& rest) {
      const bool is_common = keys.begin()->starts_with(start) && keys.rbegin()->starts_with(start);
      if (is_common && store.find(scope, rest) != nullptr) ++found[{.in_program = start}];
    });
  }
  for (const auto& item : store.entries) {
    if (store.find(scope, item.first) != &item.second) continue;
    for_each_split(item.first, [&](const std::string& start, const std::string& rest) {
      if (keys.contains(rest)) ++found[{.in_files = start}];
    });
  }
  std::vector<Prefix> fitting;
  for (const auto& [prefix, count] : found) {
    if (2 * count > keys.size()) fitting.push_back(prefix);
  }
  return fitting;
}

std::string spell(const Prefix& prefix) {
  return prefix.in_files.empty() ? fmt::format("without the prefix `{}`", prefix.in_program)
                                 : fmt::format("with the prefix `{}`", prefix.in_files);
}

}  // namespace

WeightNames::WeightNames(const Weights::Store& store, std::span<const WeightInfo> needed) : store_(store) {
  std::map<std::string, Keys> scopes;
  for (const WeightInfo& weight : needed) scopes[weight.scope].insert(weight.key);
  for (const auto& item : scopes) {
    const std::string& scope = item.first;
    if (std::ranges::any_of(item.second, [&](const std::string& key) { return store.find(scope, key); }))
      continue;
    const std::vector<Prefix> fitting = fitting_prefixes(store, scope, item.second);
    std::vector<std::string> spelled(fitting.size());
    std::ranges::transform(fitting, spelled.begin(), spell);
    const std::string subject = scope.empty() ? "the weights" : "the weights of scope " + scope;
    if (fitting.size() == 1) {
      prefixes_[scope] = fitting.front();
      notes_.push_back(fmt::format("note: {} were found {}", subject, spelled.front()));
    } else if (fitting.size() > 1) {
      ambiguities_.push_back(
          fmt::format("{} are ambiguous: their names are found {}", subject, list_briefly(spelled)));
    }
  }
}

const Weights::Store::Entry* WeightNames::find(const std::string& scope, const std::string& key) const {
  const auto found = prefixes_.find(scope);
  if (found == prefixes_.end()) return store_.find(scope, key);
  const Prefix& prefix = found->second;
  if (!key.starts_with(prefix.in_program)) return nullptr;
  return store_.find(scope, prefix.in_files + key.substr(prefix.in_program.size()));
}

std::string list_briefly(std::span<const std::string> names) {
  constexpr std::size_t kShown = 3;
  if (names.size() <= kShown) return fmt::format("{}", fmt::join(names, ", "));
  return fmt::format("{} and {} more", fmt::join(names.first(kShown), ", "), names.size() - kShown);
}

}  // namespace tidemill
