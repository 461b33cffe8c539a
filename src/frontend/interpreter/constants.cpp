#include "frontend/interpreter/constants.h"

#include <utility>

#include "frontend/mlir/literal.h"
#include "ops/arithmetic.h"
#include "ops/views.h"
#include "support/error.h"

namespace tidemill::frontend {
namespace {

using Kind = mlir::Attribute::Kind;

Datum weight(ir::Graph& graph, std::string scope, std::string key, const mlir::Type& type) {
  const DType dtype = type.known_dtype();
  return tensor_datum({graph, graph.add_weight({std::move(scope), std::move(key), dtype, type.known_shape(),
                                                graph.location()})},
                      dtype);
}

/// `#stream.parameter.named<"scope"::"key">`, where the scope is optional.
Datum named_parameter(ir::Graph& graph, const mlir::Attribute& value) {
  Scanner scanner(value.body);
  std::string scope;
  std::string key = unescape(scanner.quoted());
  if (scanner.accept("::")) scope = std::exchange(key, unescape(scanner.quoted()));
  // A dictionary may follow, with hints for IREE's loader.
  if (!scanner.at_end()) scanner.expect(",");
  return weight(graph, std::move(scope), std::move(key), *value.type);
}

Datum inline_tensor(ir::Graph& graph, const Tensor& elements, Shape shape) {
  if (is_complex(elements.dtype())) shape.emplace_back(2);
  return tensor_datum(ops::broadcast_to(ops::constant(graph, elements), shape), elements.dtype());
}

}  // namespace

Datum constant(Interpreter& interpreter, const mlir::Attribute& value, std::string_view name) {
  ir::Graph& graph = interpreter.graph();
  if (value.kind == Kind::Bool) return value.boolean();
  if (value.kind == Kind::Number) {
    if (!value.type || !is_float(value.type->known_dtype())) return Expr(value.integer());
    return ops::full(graph, value.type->known_dtype(), value.real());
  }
  if (value.kind != Kind::Tagged || !value.type || !value.type->is_tensor())
    fail("expected a number or a tensor as the value");
  const DeclaredShape& shape = value.type->known_shape();
  require_static(shape);
  if (value.text.ends_with(".parameter.named")) return named_parameter(graph, value);
  if (is_elided(value)) return weight(graph, "", unescape(name), *value.type);
  return inline_tensor(graph, read_elements(value, interpreter.symbols().module()),
                       {shape.begin(), shape.end()});
}

Datum constant_op(const Call& call) {
  return constant(call.interpreter(), call.op().attribute("value"),
                  fmt::format("elided.line{}", call.op().line));
}

}  // namespace tidemill::frontend
