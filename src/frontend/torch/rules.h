#pragma once

#include "frontend/interpreter/rule.h"

/// The Torch dialect. A rule's operands are its ATen schema's arguments, in order.
namespace tidemill::frontend::torch {

struct Family {
  std::string_view title;
  Rules (*rules)();
  OnComplex on_complex = OnComplex::Passes;
};

/// In the order of docs/ops.md.
std::span<const Family> families();
void add_rules(RuleTable& table);

Rules activation_rules();
Rules attention_rules();
Rules complex_rules();
Rules control_rules();
Rules convolution_rules();
Rules creation_rules();
Rules distance_rules();
Rules elementwise_rules();
Rules embedding_rules();
Rules fourier_rules();
Rules gather_rules();
Rules image_rules();
Rules indexing_rules();
Rules join_rules();
Rules linear_system_rules();
Rules loss_rules();
Rules norm_rules();
Rules pooling_rules();
Rules product_rules();
Rules quantization_rules();
Rules random_rules();
Rules recurrent_rules();
Rules reduction_rules();
Rules scalar_rules();
Rules sorting_rules();
Rules special_rules();
Rules spectrum_rules();
Rules variable_rules();
Rules view_rules();
Rules complex_overrides();

}  // namespace tidemill::frontend::torch
