#include <algorithm>
#include <utility>

#include "api/binding.h"
#include "api/function_state.h"
#include "api/signature.h"
#include "api/weight_store.h"
#include "api/weights_conversion.h"
#include "ir/bind.h"
#include "support/error.h"

namespace tidemill {

namespace {

Signature describe(const frontend::Lowered& lowered) {
  Signature signature = signature_of(lowered.graph);
  for (auto* parameters : {&signature.inputs, &signature.results}) {
    for (Parameter& parameter : *parameters) {
      const auto found = lowered.roles.find(parameter.name);
      if (found == lowered.roles.end()) continue;
      parameter.state = found->second.state;
      parameter.default_value = found->second.default_value;
      parameter.colors = found->second.colors;
      parameter.open_type = found->second.open_type;
    }
  }
  signature.classifier = lowered.classifier;
  signature.why_per_call = lowered.why_per_call;
  return signature;
}

Tensor filled(const Parameter& input, double value) {
  Tensor tensor(input.dtype, input.typical_shape());
  for (std::int64_t i = 0; value != 0 && i < tensor.size(); ++i) tensor.set(i, value);
  return tensor;
}

}  // namespace

Function::State::State(std::string name, frontend::Lowered lowered, LowerFor lower_for)
    : name(std::move(name)),
      lowered(std::move(lowered)),
      signature(describe(this->lowered)),
      lower_for(std::move(lower_for)) {}

std::unique_ptr<Function::State> Function::State::specialize(std::span<const Tensor> inputs) const {
  if (!is_per_call()) fail("{} already serves every size that it accepts", name);
  return std::make_unique<State>(name, lower_for(inputs));
}

int Function::State::bind(const Weights::Store& store, Missing missing) {
  BoundWeights bound = bind_weights(lowered.graph, store, missing);
  if (is_per_call()) specializations.set_weights(store, missing);
  const std::scoped_lock lock(mutex);
  if (!have_same_types(lowered.graph, weights.value_or(std::vector<Tensor>()), bound.tensors))
    compiled.reset();
  weights = std::move(bound.tensors);
  weights_are_loaded = false;
  return bound.made_up;
}

runtime::Executable& Function::State::executable() {
  if (!compiled) {
    compiled = std::make_unique<runtime::Executable>(
        with_stored_types(lowered.graph, weights.value_or(std::vector<Tensor>())), options);
  }
  return *compiled;
}

runtime::Executable& Function::State::loaded_executable() {
  if (!weights) weights = bind_weights(lowered.graph, {}, Missing::Refuse).tensors;
  if (!weights_are_loaded) {
    require_no_overflow(lowered.graph, *weights, options.threads);
    executable().set_weights(*weights);
  }
  weights_are_loaded = true;
  return executable();
}

Function::Function(std::unique_ptr<State> state) : state_(std::move(state)) {}
Function::Function(Function&&) noexcept = default;
Function& Function::operator=(Function&&) noexcept = default;
Function::~Function() = default;

const std::string& Function::name() const { return state_->name; }

const Signature& Function::signature() const { return state_->signature; }

const std::vector<std::string>& Function::repairs() const { return state_->lowered.repairs; }

Function Function::specialize(std::span<const NamedTensor> inputs) const {
  std::vector<Tensor> examples;
  for (const Parameter& input : signature().inputs) {
    const auto given = std::ranges::find(inputs, input.name, &NamedTensor::name);
    if (given == inputs.end() && state_->lowered.is_hollow && !input.open_type.empty())
      fail("input {} must be given, since its type is only {}", input.name, input.open_type);
    examples.push_back(given == inputs.end() ? Tensor(input.dtype, input.typical_shape(), nullptr)
                                             : given->tensor);
  }
  return Function(state_->specialize(examples));
}

void Function::compile(const CompileOptions& options) {
  state_->specializations.set_options(options);
  const std::scoped_lock lock(state_->mutex);
  state_->options = options;
  state_->compiled.reset();
  state_->weights_are_loaded = false;
  state_->executable();
}

Cost Function::cost() const {
  const std::scoped_lock lock(state_->mutex);
  const ir::Graph& graph = state_->lowered.graph;
  const std::vector<std::int64_t> symbols = typical_symbols(graph);
  const auto statistics = state_->executable().statistics(symbols);
  return {ir::product_flops(graph, symbols), statistics.arena_bytes, statistics.steps, statistics.kernels};
}

int Function::bind(const Weights& weights, Missing missing) { return state_->bind(*weights.store_, missing); }

std::vector<NamedTensor> Function::make_state() const {
  std::vector<NamedTensor> state;
  for (const Parameter& input : signature().inputs) {
    if (input.state) state.push_back({input.name, filled(input, 0)});
  }
  return state;
}

std::vector<Tensor> Function::arrange_inputs(std::span<const NamedTensor> given, Missing missing) const {
  if (state_->is_per_call()) return specialize(given).arrange_inputs(given, missing);
  std::vector<NamedTensor> all(given.begin(), given.end());
  for (const Parameter& input : signature().inputs) {
    if (input.is_optional() && std::ranges::count(given, input.name, &NamedTensor::name) == 0)
      all.push_back({input.name, filled(input, input.default_value.value_or(0))});
  }
  const std::scoped_lock lock(state_->mutex);
  return bind_inputs(state_->lowered.graph, all, state_->weights.value_or(std::vector<Tensor>()), missing);
}

std::vector<Tensor> Function::operator()(std::span<const Tensor> inputs, const Progress& progress) const {
  if (state_->is_per_call()) return (*Specializations::for_call(*this, inputs))(inputs, progress);
  const std::scoped_lock lock(state_->mutex);
  return state_->loaded_executable().run(inputs, progress);
}

}  // namespace tidemill
