#include "tidemill/debugger.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>

#include "api/binding.h"
#include "api/debug/kernel_table.h"
#include "api/debug/subject.h"
#include "api/function_state.h"
#include "api/weight_store.h"
#include "api/weights_conversion.h"
#include "ir/bind.h"
#include "ir/print.h"
#include "passes/pipeline.h"
#include "support/error.h"

namespace tidemill {
namespace {

using ir::NamedValue;

debug::Subject subject_of(auto& state, std::span<const Tensor> inputs) {
  const std::scoped_lock lock(state.mutex);
  const ir::Graph& graph = state.lowered.graph;
  if (!state.weights) state.weights = bind_weights(graph, {}, Missing::Refuse).tensors;
  return {graph, *state.weights, state.options, inputs, ir::bind_symbols(graph, inputs)};
}

/// A name may go on with `:LINE`, to choose among several values that have it.
NamedValue value_named(const ir::Graph& graph, const std::string& name) {
  std::vector<NamedValue> found;
  const auto consider = [&](const NamedValue& named) {
    for (const std::string& spelling : {named.name, fmt::format("{}:{}", named.name, named.location.line)}) {
      if (spelling == name || spelling == "%" + name) found.push_back(named);
    }
  };
  for (const ir::Port& port : graph.inputs)
    consider({port.name, port.value, port.value->location, is_complex(port.dtype)});
  std::ranges::for_each(graph.names, consider);
  std::ranges::for_each(graph.traces, consider);
  if (std::ranges::count(found, false, &NamedValue::is_in_callee) > 0)
    std::erase_if(found, [](const NamedValue& named) { return named.is_in_callee; });
  if (found.empty()) fail("{}: the function has no tensor named {}", graph.source_file, name);
  const NamedValue& first = found.front();
  const std::string place = graph.describe(first.location);
  for (const NamedValue& other : found) {
    if (other.value->scope != ir::kAtEntry) fail("{}: {} lies inside a loop or a branch", place, name);
    if (other.value == first.value) continue;
    if (other.location.line == first.location.line) fail("{}: {} is computed several times", place, name);
    fail("{}: several values are named {}: choose one by its line, as in {}:{}", place, name, name,
         other.location.line);
  }
  return first;
}

}  // namespace

std::vector<Tensor> Debugger::values(std::span<const std::string> names,
                                     std::span<const Tensor> inputs) const {
  const debug::Subject subject = subject_of(*function_.state_, inputs);
  std::vector<NamedValue> values;
  for (const std::string& name : names) values.push_back(value_named(subject.graph, name));
  const auto whole = [](ir::Graph&, ir::Value x) { return std::vector{x}; };
  std::vector<Tensor> tensors = subject.read(values, whole, subject.options.precision);
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (!values[i].is_complex) continue;
    const Tensor pairs = tensors[i];
    tensors[i] = {pairs.dtype() == DType::F64 ? DType::C128 : DType::C64,
                  {pairs.shape().begin(), pairs.shape().end() - 1},
                  pairs.storage()};
  }
  return tensors;
}

std::vector<ValueRange> Debugger::traces(std::span<const Tensor> inputs) const {
  const debug::Subject subject = subject_of(*function_.state_, inputs);
  std::vector<NamedValue> traces = subject.graph.traces;
  std::erase_if(traces, [](const NamedValue& trace) { return trace.value->scope != ir::kAtEntry; });
  return subject.ranges(traces, subject.options.precision);
}

std::optional<NanFinding> Debugger::find_nan(std::span<const Tensor> inputs) const {
  return debug::find_nan(subject_of(*function_.state_, inputs));
}

Comparison Debugger::compare(std::span<const Tensor> inputs, std::optional<Precision> against) const {
  return debug::compare(subject_of(*function_.state_, inputs), against);
}

std::vector<Launch> Debugger::profile(std::span<const Tensor> inputs) const {
  using Clock = std::chrono::steady_clock;
  struct Mark {
    std::size_t step;
    std::vector<std::int64_t> symbols;
    Clock::time_point end;
  };
  Function::State& state = *function_.state_;
  const std::scoped_lock lock(state.mutex);
  runtime::Executable& executable = state.loaded_executable();
  std::vector<Mark> marks;
  const Clock::time_point start = Clock::now();
  executable.run(inputs, {}, [&](std::size_t step, std::span<const std::int64_t> symbols) {
    marks.push_back({step, {symbols.begin(), symbols.end()}, Clock::now()});
  });

  const debug::KernelTable table(executable);
  std::vector<Launch> launches;
  double before = 0;
  for (const Mark& mark : marks) {
    const double end = std::chrono::duration<double>(mark.end - start).count();
    if (std::optional<Launch> launch = table.launch(mark.step, mark.symbols)) {
      launch->start_seconds = before;
      launch->seconds = end - before;
      launches.push_back(std::move(*launch));
    }
    before = end;
  }
  return launches;
}

std::string Debugger::graph(const std::string& stage) const {
  Function::State& state = *function_.state_;
  const std::scoped_lock lock(state.mutex);
  std::optional<std::string> text;
  std::vector<std::string_view> stages;
  const auto see = [&](std::string_view name, const ir::Graph& graph) {
    stages.push_back(name);
    if (name == stage) text = ir::print(graph);
  };
  const ir::Graph lowered =
      with_stored_types(state.lowered.graph, state.weights.value_or(std::vector<Tensor>()));
  see("lowered", lowered);
  see("final", passes::optimize(lowered, state.options.precision, see));
  if (!text) fail("there is no stage {} at this precision, only {}", stage, fmt::join(stages, ", "));
  return *text;
}

std::vector<KernelInfo> Debugger::kernels() const {
  const std::scoped_lock lock(function_.state_->mutex);
  return debug::KernelTable(function_.state_->executable()).kernels();
}

std::string Debugger::listing(int kernel, Listing form) const {
  const std::scoped_lock lock(function_.state_->mutex);
  return debug::KernelTable(function_.state_->executable()).listing(kernel, form);
}

}  // namespace tidemill
