#include "passes/index_maps.h"
#include "passes/passes.h"

namespace tidemill::passes {
namespace {

using ir::Index;
using ir::Kind;
using ir::Value;

/// The first value behind views of `x`, or `stop` if that comes sooner, and where x's elements lie in it.
std::pair<Value, Index> behind_views(Value x, Value stop) {
  Index map = axes_of(x->shape);
  while (x != stop && x->kind == Kind::Reindex && !x->padded && x->operands.size() == 1) {
    map = composed(x->map, map);
    x = x->operands[0];
  }
  return {x, std::move(map)};
}

/// Null unless the scatter puts an updated part of its base back where that part came from.
Value merged(ir::Graph& graph, const ir::Node& outer) {
  if (outer.kind != Kind::Scatter || outer.op != ir::kOverwrite || outer.operands.size() > 2) return nullptr;
  const Value base = outer.operands[0];
  const auto [inner, in_part] = behind_views(outer.operands[1], nullptr);
  if (inner->kind != Kind::Scatter || element_count(inner->shape) != element_count(outer.operands[1]->shape))
    return nullptr;
  const auto [source, in_base] = behind_views(inner->operands[0], base);
  // The outer map repeats no index. So neither do these two, and the whole part goes back.
  if (source != base || composed(in_base, in_part) != outer.map) return nullptr;
  const Value direct = graph.scatter(base, inner->operands[1], composed(in_base, inner->map), inner->op);
  // An index into an axis of size 1 drops out of the map, and its Check would go with it.
  return direct->kind == Kind::Scatter && direct->operands.size() == inner->operands.size() ? direct
                                                                                            : nullptr;
}

}  // namespace

ir::Graph merge_updates(const ir::Graph& graph) {
  return rebuild(graph, [](ir::Graph& rebuilt, const ir::Node&, ir::Node copy) {
    const Value direct = merged(rebuilt, copy);
    return direct ? direct : rebuilt.intern(std::move(copy));
  });
}

}  // namespace tidemill::passes
