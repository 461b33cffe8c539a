#include "frontend/interpreter/datum.h"

#include "ops/arithmetic.h"
#include "ops/folding.h"
#include "ops/views.h"
#include "support/error.h"

namespace tidemill::frontend {

std::string Datum::describe() const {
  if (const Array* x = get_if<Array>()) return fmt::format("{}{}", name_of(x->dtype()), x->shape_string());
  if (const Complex* z = get_if<Complex>()) return "complex " + Datum(z->real).describe();
  if (get_if<bool>()) return "a boolean";
  if (const Expr* integer = get_if<Expr>()) return integer->is_constant() ? "an integer" : "a dynamic size";
  if (get_if<double>()) return "a float";
  if (get_if<std::string_view>()) return "a string";
  if (get_if<Scalar>()) return "a number that depends on data";
  if (get_if<Quantized>()) return "a quantised tensor";
  if (get_if<List>()) return "a list";
  return get_if<None>() ? "None" : "a mutable tensor";
}

Datum number_datum(Array x) {
  x = reshape(x, {});
  if (is_float(x.dtype())) return x.uniform() ? Datum(*x.uniform()) : Scalar{convert(x, DType::F64)};
  const std::optional<std::vector<Expr>> folded = fold_integers(x);
  if (x.dtype() != DType::Bool) return folded ? Datum(folded->front()) : Scalar{convert(x, DType::I64)};
  return folded && folded->front().is_constant() ? Datum(folded->front() != 0) : Scalar{x};
}

Array number_array(ir::Graph& graph, const Datum& number) {
  if (const double* real = number.get_if<double>()) return ops::full(graph, DType::F64, *real);
  if (const bool* truth = number.get_if<bool>()) return ops::full(graph, DType::Bool, std::int64_t{*truth});
  if (const Expr* integer = number.get_if<Expr>()) return ops::positions(graph, DType::I64, *integer);
  const Scalar* scalar = number.get_if<Scalar>();
  return scalar ? scalar->value : Array();
}

Datum tensor_datum(Array stored, DType dtype) {
  return is_complex(dtype) ? Datum(ops::from_pairs(stored)) : Datum(stored);
}

Array stored_form(const Datum& tensor) {
  if (const Complex* z = tensor.get_if<Complex>()) return ops::to_pairs(*z);
  if (const Array* x = tensor.get_if<Array>()) return *x;
  if (const Quantized* q = tensor.get_if<Quantized>()) return q->integers;
  fail("expected a tensor, not {}", tensor.describe());
}

}  // namespace tidemill::frontend
