#pragma once

#include <vector>

#include "ir/graph.h"

namespace tidemill::schedule {

/// What the scheduler asks about a graph again and again. Vectors are indexed by node id.
struct GraphFacts {
  explicit GraphFacts(const ir::Graph& graph);

  /// A size's value when each symbol has a plausible one. It steers choices, never results.
  double estimate(const ir::Expr& size) const;
  ir::Value behind_reshapes(ir::Value x) const;
  /// How often a scope is likely to run in one call.
  double runs(int scope) const;

  const ir::Graph& graph;
  /// The live nodes, operands first.
  std::vector<ir::Value> order;
  /// Once for each time that the node is an operand.
  std::vector<std::vector<ir::Value>> users;
  /// Whether the caller sees the node.
  std::vector<bool> escapes;
  std::vector<bool> reshapes;
  std::vector<double> elements;
  std::vector<std::int64_t> plausible_symbols;
  /// By scope.
  std::vector<double> trips;
};

/// Whether the node is in memory without a step of its own.
bool is_source(ir::Value x);
/// Whether the runtime computes the node, from operands in memory.
bool is_opaque(ir::Value x);
bool binds_a_symbol(ir::Value x);
/// Whether the call may be refused at this node.
bool can_fail(ir::Value x);
ir::Expr bytes_of(ir::Value x);
bool is_product(ir::Value x);
/// Whether the node is a cast that cannot change a value.
bool is_widening(ir::Value x);
/// Whether a Concat's pieces are so few and thin that computing them all beats branching.
bool interleaves(ir::Value concat);
/// `index` with 0 on the axes of size 1, where nothing else is in range.
ir::Index squeezed(ir::Index index, const ir::Shape& shape);

}  // namespace tidemill::schedule
