#include "frontend/linalg/rules.h"

namespace tidemill::frontend::linalg {

void add_rules(RuleTable& table) {
  for (const auto family : {arith_rules, attention_rules, extension_rules, flow_rules, generic_rules,
                            math_rules, module_rules, named_rules, scf_rules, tensor_rules})
    table.add(family());
}

}  // namespace tidemill::frontend::linalg
