#include "api/binding.h"

#include <algorithm>
#include <map>
#include <optional>

#include "api/problems.h"
#include "api/random/fill.h"
#include "api/signature.h"
#include "api/weight_names.h"
#include "ir/bind.h"
#include "tensor/coreml_blob.h"
#include "tensor/stray_file.h"

namespace tidemill {
namespace {

class WeightFinder {
 public:
  WeightFinder(const Weights::Store& store, const WeightNames& names) : store_(store), names_(names) {}

  /// Empty if the weight is missing; an Error if it is there and does not fit.
  std::optional<Tensor> find(const ir::Weight& weight) {
    if (const Weights::Store::Entry* entry = names_.find(weight.scope, weight.key))
      return entry->as(describe(weight));
    const MappedFile* blobs = blob_file(weight.blob_file);
    if (blobs == nullptr) return std::nullopt;
    if (!coreml_blob::recognize(*blobs)) refuse_stray_file(*blobs);
    return coreml_blob::read(*blobs, weight.blob_offset, weight.dtype, weight.shape);
  }

 private:
  const MappedFile* blob_file(const std::string& path) {
    if (path.empty()) return nullptr;
    if (store_.blobs) return &*store_.blobs;
    std::error_code ignored;
    if (!mapped_.contains(path) && !std::filesystem::exists(path, ignored)) return nullptr;
    return &mapped_.try_emplace(path, path).first->second;
  }

  const Weights::Store& store_;
  const WeightNames& names_;
  std::map<std::string, MappedFile> mapped_;
};

/// Whoever gave nothing at all learns little from hundreds of names, so that list is cut short.
void report_missing(std::vector<std::string> lines, bool nothing_given, std::string_view kind,
                    Problems& problems) {
  constexpr std::size_t kShown = 8;
  const std::size_t count = lines.size();
  if (nothing_given && count > kShown) {
    lines.resize(kShown);
    lines.push_back(fmt::format("... and so are the other {} {}", count - kShown, kind));
  }
  for (std::string& line : lines) problems.add(std::move(line));
}

/// Checks the inputs that are there, and gives typical values to the symbols that they leave open.
std::vector<std::int64_t> bind_some_symbols(const ir::Graph& graph, std::span<const Tensor> inputs) {
  ir::Graph partial;
  partial.symbols = graph.symbols;
  std::vector<Tensor> present;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].storage()) continue;
    partial.inputs.push_back(graph.inputs[i]);
    present.push_back(inputs[i]);
  }
  return ir::bind_symbols(partial, present);
}

/// Leaves out each input that contradicts those before it, so that all such are found.
std::vector<std::int64_t> bind_fitting_symbols(const ir::Graph& graph, std::span<const Tensor> inputs,
                                               Problems& problems) {
  std::vector<std::int64_t> symbols;
  Problems first;
  first.attempt([&] { symbols = bind_some_symbols(graph, inputs); });
  if (first.lines().empty()) return symbols;
  std::vector<Tensor> fitting(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    problems.attempt([&] {
      std::vector<Tensor> trial = fitting;
      trial[i] = inputs[i];
      symbols = bind_some_symbols(graph, trial);
      fitting = std::move(trial);
    });
  }
  return symbols;
}

}  // namespace

BoundWeights bind_weights(const ir::Graph& graph, const Weights::Store& store, Missing missing) {
  BoundWeights bound{std::vector<Tensor>(graph.weights.size())};
  const std::vector<ir::Value> needed = live_weights(graph);
  std::vector<WeightInfo> described;
  for (const ir::Value node : needed) described.push_back(describe(graph.weights[node->slot]));
  const WeightNames names(store, described);
  Problems problems;
  for (const std::string& line : names.ambiguities()) problems.add(graph.source_file + ": " + line);
  problems.throw_if_any();

  WeightFinder finder(store, names);
  std::vector<std::string> absent;
  for (const ir::Value node : needed) {
    const ir::Weight& weight = graph.weights[node->slot];
    const std::string place = place_of(graph, weight);
    problems.attempt([&] {
      if (auto tensor = at_place(place, [&] { return finder.find(weight); })) {
        bound.tensors[node->slot] = std::move(*tensor);
        return;
      }
      absent.push_back(fmt::format("{} ({}) is missing{}", place, describe(weight).type_string(),
                                   weight.blob_file.empty() ? "" : ": there is no " + weight.blob_file));
    });
  }
  if (missing == Missing::Refuse) report_missing(absent, store.entries.empty(), "weights", problems);
  problems.throw_if_any();
  bound.made_up = static_cast<int>(absent.size());
  if (bound.made_up > 0) random::fill_weights(graph, bound.tensors);
  return bound;
}

std::vector<Tensor> bind_inputs(const ir::Graph& graph, std::span<const NamedTensor> given,
                                std::span<const Tensor> weights, Missing missing) {
  std::vector<Tensor> inputs(graph.inputs.size());
  Problems problems;
  for (const auto& [name, tensor] : given) {
    const auto port = std::ranges::find(graph.inputs, name, &ir::Port::name);
    if (port == graph.inputs.end()) {
      problems.add(fmt::format("the function has no input named {}", name));
    } else if (std::exchange(inputs[port - graph.inputs.begin()], tensor).storage()) {
      problems.add(fmt::format("input {} is given twice", name));
    }
  }
  const std::vector<std::int64_t> symbols = bind_fitting_symbols(graph, inputs, problems);

  std::vector<std::string> absent;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const ir::Port& port = graph.inputs[i];
    if (inputs[i].storage()) continue;
    absent.push_back(
        fmt::format("input {} ({}{}) is missing", port.name, name_of(port.dtype), graph.str(port.shape)));
  }
  if (missing == Missing::Refuse) report_missing(absent, given.empty(), "inputs", problems);
  problems.throw_if_any();
  if (!absent.empty()) random::fill_inputs(graph, symbols, weights, inputs);
  ir::bind_symbols(graph, inputs);
  return inputs;
}

}  // namespace tidemill
