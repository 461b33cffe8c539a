#include "api/debug/subject.h"

#include <fmt/ranges.h>

#include <map>

#include "api/signature.h"
#include "api/weights_conversion.h"
#include "ir/bind.h"
#include "reference/evaluate.h"
#include "runtime/executable.h"
#include "support/error.h"

namespace tidemill::debug {
namespace {

std::vector<Tensor> run(const Subject& subject, const ir::Graph& graph, std::optional<Precision> precision) {
  const ir::Graph probed = with_stored_types(graph, subject.weights);
  for (const ir::Value node : live_weights(probed)) {
    if (!subject.weights[node->slot].storage())
      fail("{}: it is not loaded, since no result depends on it",
           place_of(probed, probed.weights[node->slot]));
  }
  if (!precision) return reference::evaluate(probed, subject.inputs, subject.weights);
  CompileOptions chosen = subject.options;
  chosen.precision = *precision;
  runtime::Executable executable(probed, chosen);
  executable.set_weights(subject.weights);
  return executable.run(subject.inputs);
}

/// How often the scope of each value runs, up to a limit.
std::map<int, std::int64_t> count_runs(const Subject& subject, std::span<const ir::NamedValue> values,
                                       std::optional<Precision> precision, std::int64_t most_runs) {
  std::vector<ir::NamedValue> inner(values.begin(), values.end());
  std::erase_if(inner, [](const ir::NamedValue& named) { return named.value->scope == ir::kAtEntry; });
  std::map<int, std::int64_t> runs;
  if (inner.empty()) return runs;
  const ProbedGraph counted(subject.graph, inner, {}, {});
  const std::vector<Tensor> counts = run(subject, counted.graph, precision);
  for (const auto& [scope, logs] : counted.scopes)
    runs[scope] = std::min(counts[logs.runs].get_integer(0), most_runs);
  return runs;
}

Tensor entry_of(const Tensor& log, std::int64_t position) {
  const std::size_t bytes = log.bytes() / log.shape()[0];
  return {log.dtype(),
          {log.shape().begin() + 1, log.shape().end()},
          {log.storage(), log.data() + (position * bytes)}};
}

void sort_by_time(const ir::Graph& graph, std::span<const ir::NamedValue> values,
                  std::vector<Reading>& readings) {
  // A loop takes the place of the last value in it, since others that are hoisted out of it may lie between.
  std::map<int, std::int64_t> places;
  for (int i = 0; i < std::ssize(values); ++i) {
    for (const int scope : scopes_around(graph, values[i].value->scope)) places[scope] = i;
  }
  std::map<std::vector<std::int64_t>, Reading> by_time;
  for (Reading& reading : readings) {
    std::vector<std::int64_t> time;
    for (const int scope : scopes_around(graph, values[reading.value].value->scope))
      time.insert(time.end(), {places[scope], reading.trips[time.size() / 2]});
    time.push_back(reading.value);
    by_time.emplace(std::move(time), std::move(reading));
  }
  readings.clear();
  for (auto& [time, reading] : by_time) readings.push_back(std::move(reading));
}

}  // namespace

std::map<int, std::int64_t> written_out_trips(const ir::Graph& graph) {
  const std::map<int, ir::Value> loops = loops_of(graph);
  std::map<int, std::int64_t> trips;
  // The scopes in which each value of the source has been computed, since it last was in a loop.
  std::map<std::pair<int, std::string_view>, std::vector<int>> earlier;
  for (const ir::NamedValue& named : graph.names) {
    const int scope = named.value->scope;
    if (scope != ir::kAtEntry && !loops.contains(scope)) continue;
    std::vector<int>& scopes = earlier[{named.location.line, named.name}];
    if (scope != ir::kAtEntry && !trips.contains(scope)) {
      trips[scope] = std::ranges::count(scopes, graph.symbols[scope].scope);
      scopes.clear();
    }
    scopes.push_back(scope);
  }
  return trips;
}

double Subject::elements(ir::Value x) const {
  double count = 1;
  for (const std::int64_t size : ir::evaluate(x->shape, symbols)) count *= static_cast<double>(size);
  return count;
}

SourceValue Subject::describe(const ir::NamedValue& named, std::span<const std::int64_t> trips) const {
  const ir::Value x = named.value;
  const bool is_known = graph.last_bound(ir::element_count(x->shape)) == ir::kAtEntry;
  const std::string shape =
      is_known ? fmt::format("[{}]", fmt::join(ir::evaluate(x->shape, symbols), ",")) : graph.str(x->shape);
  const std::vector<int> scopes = scopes_around(graph, x->scope);
  std::vector<std::int64_t> counters;
  for (std::size_t i = 0; i < scopes.size(); ++i) {
    if (graph.symbols[scopes[i]].origin != ir::Symbol::Origin::Loop) continue;
    counters.push_back(trips[i] + (first_trips.contains(scopes[i]) ? first_trips.at(scopes[i]) : 0));
  }
  return {counters.empty() ? named.name : fmt::format("{} in trip {}", named.name, fmt::join(counters, ",")),
          graph.describe(named.location), std::string(name_of(x->dtype)) + shape};
}

std::vector<Reading> Subject::read(std::span<const ir::NamedValue> values, const Probe& probe,
                                   std::optional<Precision> precision, std::int64_t most_runs) const {
  if (values.empty()) return {};
  const std::map<int, std::int64_t> room = count_runs(*this, values, precision, most_runs);
  const ProbedGraph probed(graph, values, probe, room);
  const std::vector<Tensor> results = run(*this, probed.graph, precision);
  std::vector<Reading> readings;
  for (int i = 0; i < std::ssize(values); ++i) {
    const int scope = values[i].value->scope;
    if (scope == ir::kAtEntry) {
      Reading& reading = readings.emplace_back(Reading{i});
      for (const std::size_t position : probed.probes[i]) reading.probes.push_back(results[position]);
      continue;
    }
    const ProbedGraph::Scope& logs = probed.scopes.at(scope);
    for (std::int64_t k = 0; k < std::min(results[logs.runs].get_integer(0), room.at(scope)); ++k) {
      const Tensor trips = entry_of(results[logs.trips], k);
      Reading& reading = readings.emplace_back(
          Reading{i, {trips.data<std::int64_t>(), trips.data<std::int64_t>() + trips.size()}});
      for (const std::size_t position : probed.probes[i])
        reading.probes.push_back(entry_of(results[position], k));
    }
  }
  sort_by_time(graph, values, readings);
  return readings;
}

std::vector<Reading> Subject::read_extremes(std::span<const ir::NamedValue> values,
                                            Precision precision) const {
  const auto extremes = [](ir::Graph& probed, ir::Value x) {
    const ir::Value wide =
        probed.cast(x, is_narrow_float(x->dtype) || x->dtype == DType::F32 ? DType::F32 : DType::F64);
    return std::vector{probed.reduce(ir::Op::Min, wide, x->rank(), wide->dtype),
                       probed.reduce(ir::Op::Max, wide, x->rank(), wide->dtype)};
  };
  return read(values, extremes, precision);
}

ValueRange Subject::range(std::span<const ir::NamedValue> values, const Reading& extremes) const {
  return {describe(values[extremes.value], extremes.trips), extremes.probes[0].get(0),
          extremes.probes[1].get(0)};
}

}  // namespace tidemill::debug
