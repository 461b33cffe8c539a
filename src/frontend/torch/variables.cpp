// Mutable tensors, and ops that change only how a value is typed.

#include "frontend/interpreter/variable.h"
#include "frontend/torch/rules.h"
#include "ops/arithmetic.h"
#include "support/error.h"

namespace tidemill::frontend::torch {
namespace {

Datum overwrite(const Call& c) {
  c.variable(1)->write(c[0]);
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
      {"copy.to_vtensor", 1, [](const Call& c) { return c.variable(0)->read(); }},
      {"overwrite.tensor.contents overwrite.tensor", 2, overwrite},
      {"torch_c.from_builtin_tensor", 1, from_builtin},
      {"torch_c.from_i1 torch_c.from_i64 torch_c.from_f64", 1,
       [](const Call& c) { return c[0].get_if<Array>() ? number_datum(c.tensor(0)) : c[0]; }},
      {"torch_c.to_i1 torch_c.to_i64 torch_c.to_f64", 1,
       [](const Call& c) {
         if (c[0].get_if<Expr>()) return c[0];
         const Array number = number_array(c.graph(), c[0]);
         if (!number) fail("expected a number, not {}", c[0].describe());
         return Datum(number);
       }},
      // A result that is declared mutable becomes so.
      {"copy.to_tensor torch_c.to_builtin_tensor tensor_static_info_cast derefine prim.unchecked_cast", 1,
       [](const Call& c) { return c[0]; }},
  };
}

}  // namespace tidemill::frontend::torch
