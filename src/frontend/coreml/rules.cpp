#include "frontend/coreml/rules.h"

#include <unordered_map>

#include "support/error.h"

namespace tidemill::frontend::coreml {

const Rule* find_rule(std::string_view op) {
  static const auto kRules = [] {
    std::unordered_map<std::string_view, Rule> rules;
    for (const auto family : {elementwise_rules, product_rules, reduction_rules, tensor_rules}) {
      for (const Rule& rule : family()) ensure(rules.emplace(rule.name, rule).second, "an op has one rule");
    }
    return rules;
  }();
  const auto found = kRules.find(op);
  return found == kRules.end() ? nullptr : &found->second;
}

}  // namespace tidemill::frontend::coreml
