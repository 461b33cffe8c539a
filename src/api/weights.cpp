#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "api/weight_store.h"
#include "support/error.h"
#include "tensor/coreml_blob.h"
#include "tidemill/tensor_file.h"

namespace tidemill {
namespace {

/// As in "a, b, c and 61 more".
std::string list_briefly(std::span<const std::string> names) {
  constexpr std::size_t kShown = 3;
  if (names.size() <= kShown) return fmt::format("{}", fmt::join(names, ", "));
  return fmt::format("{} and {} more", fmt::join(names.first(kShown), ", "), names.size() - kShown);
}

/// sharktank stores a quantised tensor X as samples X:qs and a scale X:d.
std::optional<std::string> scale_key_of(const std::string& key) {
  constexpr std::string_view kSamples = ":qs";
  if (!key.ends_with(kSamples)) return std::nullopt;
  return key.substr(0, key.size() - kSamples.size()) + ":d";
}

}  // namespace

const Weights::Store::Entry* Weights::Store::find(const std::string& scope, const std::string& key) const {
  const auto [first, last] = entries.equal_range(key);
  for (const std::string& wanted : {scope, std::string()}) {
    const auto found =
        std::find_if(first, last, [&](const auto& item) { return item.second.scope == wanted; });
    if (found != last) return &found->second;
  }
  return nullptr;
}

Weights::Weights() : store_(std::make_unique<Store>()) {}
Weights::Weights(Weights&&) noexcept = default;
Weights& Weights::operator=(Weights&&) noexcept = default;
Weights::~Weights() = default;

void Weights::add_file(const std::filesystem::path& path, const std::string& scope) {
  if (const MappedFile file(path); coreml_blob::recognize(file)) {
    if (store_->blobs) fail("{}: only one Core ML weight file can be given", path.string());
    store_->blobs = file;
    return;
  }
  for (const auto& [key, tensor] : read_tensors(path)) {
    if (key.empty()) fail("{}: its tensors have no names: weights come in safetensors files", path.string());
    store_->entries.insert({key, {scope, tensor, path.string()}});
  }
}

void Weights::add(const std::string& key, Tensor tensor, const std::string& scope) {
  store_->entries.insert({key, {scope, std::move(tensor), "the given weights"}});
}

bool Weights::empty() const { return store_->entries.empty() && !store_->blobs; }

std::vector<std::string> Weights::review(std::span<const WeightInfo> read) const {
  std::set<const Store::Entry*> used;
  for (const WeightInfo& weight : read) used.insert(store_->find(weight.scope, weight.key));

  std::map<std::string, std::vector<std::string>> unread;
  for (const auto& [key, entry] : store_->entries) {
    if (!used.contains(&entry)) unread[entry.origin].push_back(key);
  }
  std::set<std::string> ignored_scales;
  for (const WeightInfo& weight : read) {
    const std::optional<std::string> key = scale_key_of(weight.key);
    const Store::Entry* scale = key ? store_->find(weight.scope, *key) : nullptr;
    if (scale != nullptr && !used.contains(scale)) ignored_scales.insert(*key);
  }

  std::vector<std::string> remarks;
  remarks.reserve(unread.size() + 1);
  for (const auto& [origin, keys] : unread) {
    remarks.push_back(fmt::format("note: {}: never read: {}", origin, list_briefly(keys)));
  }
  if (!ignored_scales.empty()) {
    remarks.push_back(fmt::format(
        "warning: the program reads quantised samples (:qs) but not their scales, so its results are wrong "
        "unless these are 1: {}",
        list_briefly(std::vector(ignored_scales.begin(), ignored_scales.end()))));
  }
  return remarks;
}

}  // namespace tidemill
