#include "api/debug/probes.h"

#include <algorithm>

#include "ops/arithmetic.h"
#include "ops/indexing.h"
#include "ops/views.h"

namespace tidemill::debug {
namespace {

using ir::Value;
using ops::Array;

/// Follows a rebuild node by node, so that each probe comes right after its value, which need not then be
/// kept.
class Prober {
 public:
  Prober(const Probe& probe, const std::map<int, std::int64_t>& room) : probe_(probe), room_(room) {}

  std::vector<std::size_t> add_probes(ir::Graph& graph, Value x) {
    const int scope = graph.scope();
    if (scope != ir::kAtEntry && !counters_.contains(scope)) start_logs(graph);
    std::vector<std::size_t> positions;
    if (scope != ir::kAtEntry && room_.empty()) return positions;
    for (const Value found : probe_(graph, x))
      positions.push_back(scope == ir::kAtEntry ? add_result(found) : log({graph, found}));
    return positions;
  }

  /// Has the loop carry the logs of its body, and hands them on to the scope around it.
  Value end_loop(ir::Graph& graph, ir::Node loop) {
    const std::vector<Carried> inner = std::move(carried_[loop.slot]);
    const bool is_outermost = graph.scope() == ir::kAtEntry;
    const auto first = static_cast<int>(loop.operands.size() / 3);
    std::vector<Value> initial;
    for (const auto& [result, held, next] : inner) {
      initial.push_back(is_outermost ? graph.splat(held->dtype, std::int64_t{0}, held->shape)
                                     : placeholder(graph, held->dtype, held->shape));
      loop.operands.insert(loop.operands.end(), {initial.back(), held, next});
    }
    const Value ended = graph.intern(std::move(loop));
    for (int i = 0; i < std::ssize(inner); ++i) {
      const Value last = results[inner[i].result] = graph.final_value(ended, first + i, inner[i].held->shape);
      if (!is_outermost) carried_[graph.scope()].push_back({inner[i].result, initial[i], last});
    }
    return ended;
  }

  std::vector<Value> results;
  std::map<int, ProbedGraph::Scope> scopes;

 private:
  struct Carried {
    std::size_t result;
    Value held;
    Value next;
  };

  std::size_t add_result(Value x) {
    results.push_back(x);
    return results.size() - 1;
  }

  /// Its negative slot keeps it apart from those that are copied.
  Value placeholder(ir::Graph& graph, DType dtype, ir::Shape shape) {
    return graph.intern(
        {.kind = ir::Kind::Carried, .dtype = dtype, .shape = std::move(shape), .slot = --slot_});
  }

  std::size_t carry(Array held, Array next) {
    return carried_[held.graph().scope()]
        .emplace_back(Carried{add_result(nullptr), held.value(), next.value()})
        .result;
  }

  void start_logs(ir::Graph& graph) {
    const int scope = graph.scope();
    const Array runs = counters_[scope] = {graph, placeholder(graph, DType::I64, {})};
    scopes[scope].runs = carry(runs, runs + 1);
    if (room_.empty()) return;
    std::vector<Array> trips;
    for (const int id : scopes_around(graph, scope))
      trips.push_back(ops::positions(graph, DType::I64, ir::Expr::symbol(id, graph.symbols[id].range)));
    scopes[scope].trips = log(stack(trips, 0));
  }

  std::size_t log(Array entry) {
    ir::Graph& graph = entry.graph();
    const std::int64_t room = room_.at(graph.scope());
    ir::Shape shape = entry.shape();
    shape.insert(shape.begin(), room + 1);
    const Array held(graph, placeholder(graph, entry.dtype(), shape));
    const Array place = minimum(counters_.at(graph.scope()), static_cast<double>(room));
    return carry(held, scatter(held, select_slices(held, 0, place, ops::Negative::Refused), entry));
  }

  const Probe& probe_;
  const std::map<int, std::int64_t>& room_;
  std::map<int, Array> counters_;
  std::map<int, std::vector<Carried>> carried_;
  int slot_ = 0;
};

}  // namespace

std::map<int, Value> loops_of(const ir::Graph& graph) {
  std::map<int, Value> loops;
  for (const ir::Node& node : graph.nodes()) {
    if (node.kind == ir::Kind::Loop) loops[node.slot] = &node;
  }
  return loops;
}

std::vector<int> scopes_around(const ir::Graph& graph, int scope) {
  std::vector<int> scopes;
  for (; scope != ir::kAtEntry; scope = graph.symbols[scope].scope) scopes.push_back(scope);
  std::ranges::reverse(scopes);
  return scopes;
}

ProbedGraph::ProbedGraph(const ir::Graph& original, std::span<const ir::NamedValue> values,
                         const Probe& probe, const std::map<int, std::int64_t>& room) {
  const std::map<int, Value> loops = loops_of(original);
  std::vector<Value> needed;
  std::map<int, std::vector<std::size_t>> by_node;
  for (const ir::NamedValue& named : values) {
    by_node[needed.emplace_back(named.value)->id];
    for (const int scope : scopes_around(original, named.value->scope)) needed.push_back(loops.at(scope));
  }
  Prober prober(probe, room);
  const auto copy = [&](ir::Graph& rebuilt, const ir::Node& old, ir::Node node) {
    if (old.kind == ir::Kind::Loop) return prober.end_loop(rebuilt, std::move(node));
    const Value x = rebuilt.intern(std::move(node));
    if (by_node.contains(old.id)) by_node[old.id] = prober.add_probes(rebuilt, x);
    return x;
  };
  graph = ir::rebuild(original, copy, needed);
  graph.results.clear();
  graph.overwrites.clear();
  for (const Value result : prober.results) graph.add_result("", result);
  for (const ir::NamedValue& named : values) probes.push_back(by_node[named.value->id]);
  scopes = std::move(prober.scopes);
}

}  // namespace tidemill::debug
