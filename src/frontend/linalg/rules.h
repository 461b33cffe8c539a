#pragma once

#include "frontend/interpreter/rule.h"

/// The dialects of builtin tensors that Torch programs embed: func, util, flow, arith, math, affine, scf,
/// tensor, linalg and iree_linalg_ext.
namespace tidemill::frontend::linalg {

void add_rules(RuleTable& table);

// One file each.
Rules arith_rules();
Rules attention_rules();
Rules extension_rules();
Rules flow_rules();
Rules generic_rules();
Rules math_rules();
Rules module_rules();
Rules named_rules();
Rules scf_rules();
Rules tensor_rules();

}  // namespace tidemill::frontend::linalg
