#include "frontend/coreml/rules.h"

#include <unordered_map>

#include "ops/arithmetic.h"
#include "support/error.h"

namespace tidemill::frontend::coreml {

Results like_x(const Call& c, Array result) {
  return {result.dtype() == DType::Bool ? result : rounded(result, c.tensor("x").dtype())};
}

const Rule* find_rule(std::string_view op) {
  static const auto kRules = [] {
    std::unordered_map<std::string_view, Rule> rules;
    for (const auto family : {compression_rules, control_rules, elementwise_rules, image_rules,
                              indexing_rules, product_rules, random_rules, ranking_rules, recurrent_rules,
                              reduction_rules, shuffle_rules, tensor_rules, window_rules}) {
      for (const Rule& rule : family()) ensure(rules.emplace(rule.name, rule).second, "an op has one rule");
    }
    return rules;
  }();
  const auto found = kRules.find(op);
  return found == kRules.end() ? nullptr : &found->second;
}

}  // namespace tidemill::frontend::coreml
