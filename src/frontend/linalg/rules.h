#pragma once

#include "frontend/interpreter/rule.h"

/// The dialects of builtin tensors that Torch programs embed: func, util, flow, arith, tensor, linalg and
/// iree_linalg_ext.
namespace tidemill::frontend::linalg {

void add_rules(RuleTable& table);

// One file each.
Rules module_rules();
Rules structured_rules();
Rules tensor_rules();

}  // namespace tidemill::frontend::linalg
