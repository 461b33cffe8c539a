#include "frontend/linalg/rules.h"

namespace tidemill::frontend::linalg {

void add_rules(RuleTable& table) {
  for (const auto family : {module_rules, structured_rules, tensor_rules}) table.add(family());
}

}  // namespace tidemill::frontend::linalg
