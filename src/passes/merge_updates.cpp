#include "ir/views.h"
#include "passes/passes.h"

namespace tidemill::passes {
namespace {

using ir::Kind;
using ir::Value;

/// Null unless the scatter puts an updated part of its base back where that part came from.
Value merged(ir::Graph& graph, const ir::Node& outer) {
  if (outer.kind != Kind::Scatter || outer.op != ir::kOverwrite || outer.operands.size() > 2) return nullptr;
  const Value base = outer.operands[0];
  const auto [inner, in_part] = through_views(outer.operands[1], axes_of(outer.operands[1]->shape));
  if (inner->kind != Kind::Scatter || element_count(inner->shape) != element_count(outer.operands[1]->shape))
    return nullptr;
  const auto [source, in_base] = through_views(inner->operands[0], axes_of(inner->shape), base);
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
