#pragma once

#include "frontend/coreml/call.h"

/// MIL ops, as coremltools defines them.
namespace tidemill::frontend::coreml {

inline Results results_of(const std::vector<Array>& arrays) { return {arrays.begin(), arrays.end()}; }
/// A formula's result, rounded to the type of the argument `x` unless it is boolean.
Results like_x(const Call& c, Array result);

/// How an op is lowered.
struct Rule {
  /// `Lower` is a lambda without captures, which gives one result or several.
  template <class Lower>
    requires std::is_class_v<Lower>
  Rule(std::string_view name, Lower) : Rule(name, +[](const Call& call) { return Results{Lower()(call)}; }) {}
  Rule(std::string_view name, Results (*lower)(const Call&)) : name(name), lower(lower) {}

  std::string_view name;
  Results (*lower)(const Call&);
};

using Rules = std::vector<Rule>;

/// Null if the op is not supported.
const Rule* find_rule(std::string_view op);

// One file each.
Rules compression_rules();
Rules control_rules();
Rules elementwise_rules();
Rules image_rules();
Rules indexing_rules();
Rules product_rules();
Rules random_rules();
Rules ranking_rules();
Rules recurrent_rules();
Rules reduction_rules();
Rules shuffle_rules();
Rules tensor_rules();
Rules window_rules();

}  // namespace tidemill::frontend::coreml
