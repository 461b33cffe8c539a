#include "frontend/interpreter/datum.h"

#include "support/error.h"

namespace tidemill::frontend {

std::string Datum::describe() const {
  if (const Array* x = get_if<Array>()) return fmt::format("{}{}", name_of(x->dtype()), x->shape_string());
  if (const Complex* z = get_if<Complex>()) return "complex " + Datum(z->real).describe();
  if (get_if<bool>()) return "a boolean";
  if (const Expr* integer = get_if<Expr>()) return integer->is_constant() ? "an integer" : "a dynamic size";
  if (get_if<double>()) return "a float";
  if (get_if<std::string_view>()) return "a string";
  if (get_if<List>()) return "a list";
  return get_if<None>() ? "None" : "a mutable tensor";
}

Datum tensor_datum(Array stored, DType dtype) {
  return is_complex(dtype) ? Datum(ops::from_pairs(stored)) : Datum(stored);
}

Array stored_form(const Datum& tensor) {
  if (const Complex* z = tensor.get_if<Complex>()) return ops::to_pairs(*z);
  if (const Array* x = tensor.get_if<Array>()) return *x;
  fail("expected a tensor, not {}", tensor.describe());
}

}  // namespace tidemill::frontend
