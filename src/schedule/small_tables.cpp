#include "schedule/small_tables.h"

#include <algorithm>

namespace tidemill::schedule {

std::vector<ir::Value> small_expanded_weights(const GraphFacts& facts) {
  using ir::Kind;
  // Together they fit the second-level cache, beyond which the smaller form is no slower to fetch.
  constexpr double kMostElements = 1 << 17;
  constexpr double kMostInAll = 1 << 20;
  std::vector<bool> is_fixed(facts.users.size()), is_expanded(is_fixed.size());
  for (const ir::Value x : facts.order) {
    is_fixed[x->id] = x->kind != Kind::Input && x->kind != Kind::Carried && x->scope == ir::kAtEntry &&
                      element_count(x->shape).is_constant() &&
                      std::ranges::all_of(x->operands, [&](ir::Value y) { return is_fixed[y->id]; });
    const bool follows = x->kind == Kind::Elementwise && !is_widening(x) &&
                         std::ranges::any_of(x->operands, [&](ir::Value y) { return is_expanded[y->id]; });
    is_expanded[x->id] = is_fixed[x->id] && (x->kind == Kind::Table || follows);
  }
  std::vector<ir::Value> chosen;
  double total = 0;
  for (const ir::Value x : facts.order) {
    const double elements = facts.elements[x->id];
    if (!is_expanded[x->id] || elements > kMostElements || total + elements > kMostInAll ||
        std::ranges::all_of(facts.users[x->id], [&](ir::Value user) { return is_expanded[user->id]; }))
      continue;
    total += elements;
    chosen.push_back(x);
  }
  return chosen;
}

}  // namespace tidemill::schedule
