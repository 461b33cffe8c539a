#include "tidemill/debugger.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>
#include <set>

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

/// Lowering may give up the body of a loop and start again, which leaves its values behind.
std::vector<NamedValue> without_abandoned(const ir::Graph& graph, std::vector<NamedValue> values) {
  const std::map<int, ir::Value> loops = debug::loops_of(graph);
  const std::vector<bool> live = ir::live_nodes(graph);
  const auto is_in = [&](const NamedValue& named, auto is_such) {
    return std::ranges::any_of(debug::scopes_around(graph, named.value->scope), is_such);
  };
  std::erase_if(values, [&](const NamedValue& named) {
    return is_in(named, [&](int scope) { return !loops.contains(scope); });
  });
  const auto is_unused = [&](const NamedValue& named) {
    return is_in(named, [&](int scope) { return !live[loops.at(scope)->id]; });
  };
  std::set<int> lines_in_use;
  for (const NamedValue& named : values) {
    if (!is_unused(named)) lines_in_use.insert(named.location.line);
  }
  std::erase_if(values, [&](const NamedValue& named) {
    return is_unused(named) && lines_in_use.contains(named.location.line);
  });
  return values;
}

/// Each node that one line computes under this name: loops that are written out and calls make several. A
/// name may go on with `:LINE`, to choose among several lines that have it.
std::vector<NamedValue> values_named(const ir::Graph& graph, const std::string& name) {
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
  found = without_abandoned(graph, std::move(found));
  std::set<ir::Value> seen;
  std::erase_if(found, [&](const NamedValue& named) { return !seen.insert(named.value).second; });
  if (found.empty()) fail("{}: the function has no tensor named {}", graph.source_file, name);
  for (const NamedValue& other : found) {
    if (other.location.line != found.front().location.line) {
      fail("{}: several values are named {}: choose one by its line, as in {}:{}",
           graph.describe(found.front().location), name, name, other.location.line);
    }
    if (other.value->scope != ir::kAtEntry &&
        graph.last_bound(ir::element_count(other.value->shape)) != ir::kAtEntry)
      fail(
          "{}: {} cannot be saved: it lies in a loop or a branch, and its size depends on data or on the "
          "trip",
          graph.describe(other.location), name);
  }
  return found;
}

/// What a line computes on several occasions, along a new first axis.
Tensor stacked(std::span<const Tensor> tensors, std::string_view what) {
  std::vector<std::int64_t> shape = tensors.front().shape();
  shape.insert(shape.begin(), std::ssize(tensors));
  const Tensor all(tensors.front().dtype(), shape);
  std::byte* next = all.data();
  for (const Tensor& each : tensors) {
    if (each.type_string() != tensors.front().type_string())
      fail("{} cannot be saved: it is first {} and later {}", what, tensors.front().type_string(),
           each.type_string());
    next = std::copy_n(each.data(), each.bytes(), next);
  }
  return all;
}

Tensor as_saved(const ir::Graph& graph, const NamedValue& named, std::span<const Tensor> occasions) {
  const std::string what = fmt::format("{}: {}", graph.describe(named.location), named.name);
  if (occasions.empty()) fail("{} is never computed with these inputs", what);
  const auto is_loop = [&](int scope) { return graph.symbols[scope].origin == ir::Symbol::Origin::Loop; };
  const bool repeats =
      occasions.size() > 1 || std::ranges::any_of(debug::scopes_around(graph, named.value->scope), is_loop);
  Tensor whole = repeats ? stacked(occasions, what) : occasions.front();
  if (!named.is_complex) return whole;
  return {whole.dtype() == DType::F64 ? DType::C128 : DType::C64,
          {whole.shape().begin(), whole.shape().end() - 1},
          whole.storage()};
}

}  // namespace

Debugger::Debugger(const Function& function) : function_(function) {
  if (function.state_->is_per_call())
    fail("{} is compiled for each call, so it has no code to look at until its inputs are given",
         function.name());
}

std::vector<Tensor> Debugger::values(std::span<const std::string> names,
                                     std::span<const Tensor> inputs) const {
  const debug::Subject subject = subject_of(*function_.state_, inputs);
  std::vector<NamedValue> values;
  // For each value, the position of its name.
  std::vector<std::size_t> owners;
  for (std::size_t i = 0; i < names.size(); ++i) {
    std::ranges::copy(values_named(subject.graph, names[i]), std::back_inserter(values));
    owners.resize(values.size(), i);
  }
  const auto whole = [](ir::Graph&, ir::Value x) { return std::vector{x}; };
  std::vector<std::vector<Tensor>> occasions(names.size());
  for (const debug::Reading& reading :
       subject.read(values, whole, subject.options.precision, ir::Range::kUnbounded))
    occasions[owners[reading.value]].push_back(reading.probes[0]);
  std::vector<Tensor> tensors;
  for (std::size_t i = 0; i < names.size(); ++i)
    tensors.push_back(
        as_saved(subject.graph, values[std::ranges::find(owners, i) - owners.begin()], occasions[i]));
  return tensors;
}

std::vector<ValueRange> Debugger::traces(std::span<const Tensor> inputs) const {
  const debug::Subject subject = subject_of(*function_.state_, inputs);
  const std::vector<NamedValue> traces = without_abandoned(subject.graph, subject.graph.traces);
  std::vector<ValueRange> ranges;
  for (const debug::Reading& reading : subject.read_extremes(traces, subject.options.precision))
    ranges.push_back(subject.range(traces, reading));
  return ranges;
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
    double fallback_share;
    Clock::time_point end;
  };
  Function::State& state = *function_.state_;
  const std::scoped_lock lock(state.mutex);
  runtime::Executable& executable = state.loaded_executable();
  std::vector<Mark> marks;
  const Clock::time_point start = Clock::now();
  executable.run(inputs, {}, [&](std::size_t step, std::span<const std::int64_t> symbols) {
    marks.push_back({step, {symbols.begin(), symbols.end()}, executable.fallback_share(step), Clock::now()});
  });

  const debug::KernelTable table(executable);
  std::vector<Launch> launches;
  double before = 0;
  for (const Mark& mark : marks) {
    const double end = std::chrono::duration<double>(mark.end - start).count();
    if (std::optional<Launch> launch = table.launch(mark.step, mark.symbols)) {
      launch->start_seconds = before;
      launch->seconds = end - before;
      launch->fallback_flops = mark.fallback_share * launch->flops;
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
