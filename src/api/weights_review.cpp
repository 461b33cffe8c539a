// What a user should know about how weights were bound, though none of it is an error.

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "api/weight_names.h"

namespace tidemill {
namespace {

using Entry = Weights::Store::Entry;

/// sharktank stores a quantised tensor X as samples X:qs and a scale X:d.
const Entry* scale_of(const WeightInfo& weight, const WeightNames& names) {
  constexpr std::string_view kSamples = ":qs";
  if (!weight.key.ends_with(kSamples)) return nullptr;
  return names.find(weight.scope, weight.key.substr(0, weight.key.size() - kSamples.size()) + ":d");
}

/// sharktank keeps its own records, such as __SHARK_DATASET__, among the tensors.
bool is_record(const StoredTensor& stored) {
  return stored.form == StoredTensor::Form::Bytes && stored.name.starts_with("__") &&
         stored.name.ends_with("__");
}

std::string list_briefly(const std::set<std::string>& names) {
  return tidemill::list_briefly(std::vector(names.begin(), names.end()));
}

}  // namespace

std::vector<std::string> Weights::review(std::span<const WeightInfo> read) const {
  return review(std::vector<std::vector<WeightInfo>>{{read.begin(), read.end()}});
}

std::vector<std::string> Weights::review(std::span<const std::vector<WeightInfo>> functions) const {
  std::vector<std::string> remarks;
  std::set<const Entry*> used;
  std::set<const Entry*> scales;
  std::map<std::pair<DType, DType>, std::set<std::string>> converted;
  for (const std::vector<WeightInfo>& read : functions) {
    const WeightNames names(*store_, read);
    for (const std::string& note : names.notes()) {
      if (std::ranges::count(remarks, note) == 0) remarks.push_back(note);
    }
    for (const WeightInfo& weight : read) {
      const Entry* entry = names.find(weight.scope, weight.key);
      if (entry == nullptr) continue;
      used.insert(entry);
      scales.insert(scale_of(weight, names));
      const DType stored = entry->stored.tensor.dtype();
      if (stored != weight.dtype && is_float(stored) && is_float(weight.dtype))
        converted[{stored, weight.dtype}].insert(entry->stored.name);
    }
  }
  for (const auto& [types, keys] : converted) {
    remarks.push_back(fmt::format("note: converting {} to {}: {}", name_of(types.first),
                                  name_of(types.second), list_briefly(keys)));
  }

  std::map<std::string, std::set<std::string>> unread;
  std::set<std::string> ignored_scales;
  for (const auto& [key, entry] : store_->entries) {
    if (used.contains(&entry) || is_record(entry.stored)) continue;
    unread[entry.origin].insert(key);
    if (scales.contains(&entry)) ignored_scales.insert(key);
  }
  for (const auto& [origin, keys] : unread)
    remarks.push_back(fmt::format("note: {}: never read: {}", origin, list_briefly(keys)));
  if (!ignored_scales.empty()) {
    remarks.push_back(fmt::format(
        "warning: the program reads quantised samples (:qs) but not their scales, so its results are wrong "
        "unless these are 1: {}",
        list_briefly(ignored_scales)));
  }
  return remarks;
}

}  // namespace tidemill
