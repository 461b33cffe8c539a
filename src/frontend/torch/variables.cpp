// Mutable tensors, and ops that change only how a value is typed.

#include "frontend/torch/rules.h"
#include "ops/arithmetic.h"

namespace tidemill::frontend::torch {
namespace {

Datum overwrite(const Call& c) {
  Variable& target = *c.variable(1);
  const Array contents = stored_form(c[0]);
  if (target.input) c.graph().overwrite(*target.input, contents.value());
  target.contents = c[0];
  return List();
}

/// Builtin integers have no sign, so the Torch type says how to read their bits.
Datum from_builtin(const Call& c) {
  const Array* x = c[0].get_if<Array>();
  const std::optional<DType> wanted = c.declared_dtype();
  const bool changes_sign =
      x && wanted && is_integer(x->dtype()) && is_integer(*wanted) && size_of(x->dtype()) == size_of(*wanted);
  return changes_sign ? ops::convert(*x, *wanted) : c[0];
}

}  // namespace

Rules variable_rules() {
  return {
      {"copy.to_vtensor", 1, [](const Call& c) { return c.variable(0)->contents; }},
      {"copy.to_tensor", 1,
       [](const Call& c) { return std::make_shared<Variable>(Variable{c.tensor(0), {}}); }},
      {"overwrite.tensor.contents overwrite.tensor", 2, overwrite},
      {"torch_c.from_builtin_tensor", 1, from_builtin},
      {"torch_c.to_builtin_tensor torch_c.from_i64 torch_c.to_i64 tensor_static_info_cast derefine", 1,
       [](const Call& c) { return c[0]; }},
  };
}

}  // namespace tidemill::frontend::torch
