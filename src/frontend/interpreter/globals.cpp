#include "frontend/interpreter/globals.h"

#include "frontend/interpreter/constants.h"
#include "frontend/interpreter/variable.h"
#include "ops/arithmetic.h"
#include "support/error.h"

namespace tidemill::frontend {
namespace {

Datum zeros(ir::Graph& graph, const mlir::Type& type) {
  const DeclaredShape& shape = type.known_shape();
  require_static(shape);
  return ops::full(graph, type.known_dtype(), 0.0, {shape.begin(), shape.end()});
}

/// Scalars are state as tensors of rank 0.
Array as_state(ir::Graph& graph, const Datum& value, DType dtype) {
  if (const Expr* integer = value.get_if<Expr>()) return ops::positions(graph, dtype, *integer);
  if (const bool* truth = value.get_if<bool>()) return ops::full(graph, DType::Bool, std::int64_t{*truth});
  if (const Array* x = value.get_if<Array>()) return *x;
  fail("a mutable global cannot hold {}", value.describe());
}

}  // namespace

void Globals::initialize() {
  initializing_ = true;
  for (const mlir::Operation* initializer : interpreter_.symbols().initializers()) {
    for (const mlir::Region& body : initializer->regions) interpreter_.run_region(body, {});
  }
  initializing_ = false;
}

Datum Globals::load(std::string_view name) {
  if (initializing_ || !interpreter_.symbols().is_stored(name)) return initial_value(name);
  const auto& [value, is_set] = state(name);
  const Array stored = std::get<Array>(value->read());
  if (!is_set) return stored;
  const Array initial = as_state(interpreter_.graph(), initial_value(name), stored.dtype());
  return rounded(where(std::get<Array>(is_set->read()), stored, initial), stored.dtype());
}

void Globals::store(std::string_view name, const Datum& value) {
  if (initializing_) {
    definition(name);
    initial_values_[name] = value;
    return;
  }
  const auto& [variable, is_set] = state(name);
  const Array before = std::get<Array>(variable->read());
  const Array after = as_state(interpreter_.graph(), value, before.dtype());
  if (after.rank() != before.rank())
    fail("@{} holds {}, not {}", name, Datum(before).describe(), value.describe());
  variable->write(ops::convert(after, before.dtype()));
  if (is_set) is_set->write(ops::full(interpreter_.graph(), DType::Bool, 1.0));
}

const mlir::Operation& Globals::definition(std::string_view name) const {
  const mlir::Operation* global = interpreter_.symbols().global(name);
  if (!global) fail("@{} is not defined", name);
  return *global;
}

const Datum& Globals::initial_value(std::string_view name) {
  if (const auto known = initial_values_.find(name); known != initial_values_.end()) return known->second;
  const mlir::Operation& global = definition(name);
  const mlir::Operation& load = interpreter_.locate(global);
  const mlir::Attribute* value = global.find(global.find("value") ? "value" : "initial_value");
  const mlir::Type* type = global.find("type") ? global.attribute("type").type : nullptr;
  const bool is_blank = !value || value->text == "#util.uninitialized";
  if (is_blank && value && value->type) type = value->type;
  if (is_blank && !type) fail("it has neither a value nor a type");
  initial_values_[name] =
      is_blank ? zeros(interpreter_.graph(), *type) : constant(interpreter_, *value, name);
  interpreter_.locate(load);
  return initial_values_[name];
}

Globals::State& Globals::state(std::string_view name) {
  if (const auto known = states_.find(name); known != states_.end()) return known->second;
  const Array initial = as_state(interpreter_.graph(), initial_value(name), DType::I64);
  const std::string input = unescape(name);
  State state{interpreter_.add_state(input, initial.dtype(), initial.shape())};
  if (initial.uniform() != 0.0) state.is_set = interpreter_.add_state(input + ".is_set", DType::Bool, {});
  return states_[name] = state;
}

}  // namespace tidemill::frontend
