#pragma once

#include <functional>
#include <map>
#include <span>
#include <vector>

#include "ir/graph.h"

namespace tidemill::debug {

/// Adds to a graph the values that will be read in place of `x`. In a loop, their sizes must be known at
/// entry.
using Probe = std::function<std::vector<ir::Value>(ir::Graph& graph, ir::Value x)>;

/// By scope, the Loop that runs it. A body that was given up during lowering has none.
std::map<int, ir::Value> loops_of(const ir::Graph& graph);
/// From the outermost scope to `scope` itself, without kAtEntry.
std::vector<int> scopes_around(const ir::Graph& graph, int scope);

/// A copy of a function whose only results are probes.
///
/// What is probed in a loop or a branch goes into a log, which every loop around it carries. A log has one
/// more axis in front, with an entry for each time that its scope runs, and one to spare for the rest.
struct ProbedGraph {
  /// `room` says how many entries the logs of each scope take. With none, the runs are only counted.
  ProbedGraph(const ir::Graph& original, std::span<const ir::NamedValue> values, const Probe& probe,
              const std::map<int, std::int64_t>& room);

  // These are positions among the results.
  struct Scope {
    /// An i64 scalar.
    std::size_t runs;
    /// A log of the counter of each of scopes_around().
    std::size_t trips;
  };

  ir::Graph graph;
  /// By value.
  std::vector<std::vector<std::size_t>> probes;
  std::map<int, Scope> scopes;
};

}  // namespace tidemill::debug
