#include "schedule/refusals_first.h"

#include <algorithm>
#include <ranges>
#include <set>

namespace tidemill::schedule {
namespace {

using ir::Kind;
using ir::Value;

/// By node, whether it has to wait for an update of an input.
std::vector<bool> following_updates(const GraphFacts& facts) {
  const ir::Graph& graph = facts.graph;
  std::set<Value> overwritten;
  for (const auto& overwrite : graph.overwrites) overwritten.insert(graph.inputs[overwrite.input].value);
  const auto is_late = [&](const ir::Expr& expr) { return graph.last_bound(expr) != ir::kAtEntry; };
  std::vector<bool> follows(graph.nodes().size());
  std::set<int> scopes;
  // Symbols are bound in order, so once one waits, all later ones do, and whatever might use them.
  bool symbols_wait = false;
  for (const Value node : facts.order) {
    follows[node->id] =
        std::ranges::any_of(node->operands, [&](Value x) { return follows[x->id]; }) ||
        (node->kind == Kind::Scatter && overwritten.contains(facts.behind_reshapes(node->operands[0]))) ||
        (node->kind == Kind::Loop && scopes.contains(node->slot)) ||
        (symbols_wait && (binds_a_symbol(node) || std::ranges::any_of(node->shape, is_late) ||
                          std::ranges::any_of(node->map, is_late)));
    if (!follows[node->id]) continue;
    scopes.insert(node->scope);
    symbols_wait |= binds_a_symbol(node);
  }
  return follows;
}

}  // namespace

void put_refusals_first(const GraphFacts& facts, std::vector<Value>& nodes) {
  const std::vector<bool> waits = following_updates(facts);
  if (std::ranges::count(waits, true) == 0) return;
  std::vector<bool> is_early(waits.size());
  std::set<int> early_scopes;
  for (const Value node : std::views::reverse(facts.order)) {
    if (node->scope == ir::kAtEntry ? can_fail(node) && !waits[node->id] : early_scopes.contains(node->scope))
      is_early[node->id] = true;
    if (!is_early[node->id]) continue;
    if (node->kind == Kind::Loop) early_scopes.insert(node->slot);
    for (const Value operand : node->operands) is_early[operand->id] = true;
  }
  std::ranges::sort(nodes, {}, [&](Value node) { return std::pair(!is_early[node->id], node->id); });
}

}  // namespace tidemill::schedule
