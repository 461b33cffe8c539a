#pragma once

#include "frontend/interpreter/rule.h"

/// The Torch dialect. A rule's operands are its ATen schema's arguments, in order.
namespace tidemill::frontend::torch {

void add_rules(RuleTable& table);

// One file each.
Rules attention_rules();
Rules complex_rules();
Rules complex_overrides();
Rules creation_rules();
Rules elementwise_rules();
Rules indexing_rules();
Rules loss_rules();
Rules norm_rules();
Rules product_rules();
Rules reduction_rules();
Rules scalar_rules();
Rules variable_rules();
Rules view_rules();

}  // namespace tidemill::frontend::torch
