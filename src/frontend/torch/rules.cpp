#include "frontend/torch/rules.h"

namespace tidemill::frontend::torch {

void add_rules(RuleTable& table) {
  for (const auto family : {attention_rules, complex_rules, creation_rules, elementwise_rules, loss_rules,
                            norm_rules, product_rules, reduction_rules, scalar_rules, variable_rules}) {
    table.add(family());
  }
  table.add(view_rules(), OnComplex::RunsPerPart);
  table.add(indexing_rules(), OnComplex::IndexesPerPart);
  table.add(complex_overrides(), OnComplex::Overrides);
}

}  // namespace tidemill::frontend::torch
