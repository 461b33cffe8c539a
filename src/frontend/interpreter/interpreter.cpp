#include "frontend/interpreter/interpreter.h"

#include <algorithm>

#include "frontend/interpreter/constants.h"
#include "frontend/interpreter/inputs.h"
#include "support/error.h"

namespace tidemill::frontend {
namespace {

// Inlining recurses, and can grow a program exponentially. The largest real ones are far below both limits.
constexpr std::size_t kMaxCallDepth = 64;
constexpr std::int64_t kMaxExecutedOps = 10'000'000;

bool has_element_type(const mlir::Type& type, DType dtype) {
  if (type.element.empty()) return type.is_tensor() || type.text.starts_with("!torch.optional");
  const DType declared = type.known_dtype();
  // Builtin integers have no sign.
  const bool signless =
      type.kind == mlir::Type::Kind::BuiltinTensor && is_integer(declared) && is_integer(dtype);
  return signless ? size_of(declared) == size_of(dtype) : declared == dtype;
}

/// Absent if the type cannot be true of it.
Array conform_part(Array x, DType dtype, const mlir::Type& type) {
  if (!has_element_type(type, dtype) || (type.shape && !may_have_shape(x, *type.shape))) return {};
  return type.shape ? with_declared_shape(x, *type.shape) : x;
}

}  // namespace

Datum conform(Datum datum, const mlir::Type& type) {
  if (const auto* variable = datum.get_if<std::shared_ptr<Variable>>()) {
    if (type.kind == mlir::Type::Kind::MutableTensor) {
      conform((*variable)->contents, type);
      return datum;
    }
  } else if (const Array* x = datum.get_if<Array>()) {
    if (const Array fitted = conform_part(*x, x->dtype(), type)) return fitted;
  } else if (const Complex* z = datum.get_if<Complex>()) {
    const DType dtype = z->real.dtype() == DType::F64 ? DType::C128 : DType::C64;
    if (const Array real = conform_part(z->real, dtype, type))
      return Complex{real, conform_part(z->imaginary, dtype, type)};
  } else if (!type.is_tensor()) {
    return datum;
  }
  fail("the value is {}, but is declared {}", datum.describe(), type.text);
}

Interpreter::Interpreter(const SymbolTable& symbols, const RuleTable& rules)
    : symbols_(symbols),
      rules_(rules),
      lowered_{ir::Graph(symbols.module().source.file), {}},
      values_(symbols.module().value_count) {}

Lowered Interpreter::lower(const SymbolTable& symbols, const RuleTable& rules, const Function& entry) {
  Interpreter interpreter(symbols, rules);
  try {
    interpreter.lower_entry(entry);
  } catch (const Error& error) {
    const mlir::Operation& op = *interpreter.current_;
    fail("{}:{}: {}: {}", symbols.module().source.file, op.line, display_name(op), error.what());
  }
  return std::move(interpreter.lowered_);
}

void Interpreter::lower_entry(const Function& entry) {
  locate(entry.op);
  const List results = call(entry, add_inputs(graph(), entry));
  locate(entry.body.operations.back());
  add_results(results);
}

void Interpreter::add_results(const List& results) {
  for (const Datum& result : results) {
    if (const List* tuple = result.get_if<List>()) {
      add_results(*tuple);
      continue;
    }
    const auto* variable = result.get_if<std::shared_ptr<Variable>>();
    const Datum& tensor = variable ? (*variable)->contents : result;
    graph().add_result(fmt::format("result{}", graph().results.size()), stored_form(tensor).value(),
                       tensor.get_if<Complex>() != nullptr);
  }
}

List Interpreter::call(const Function& function, List arguments) {
  if (std::ranges::count(call_stack_, &function) > 0)
    fail("@{} is recursive, which is not supported", function.name);
  if (call_stack_.size() == kMaxCallDepth) fail("calls are nested more than {} deep", kMaxCallDepth);
  const mlir::Operation& caller = *current_;
  call_stack_.push_back(&function);
  std::ranges::move(arguments, values_.begin() + function.body.first_argument);

  const std::vector<mlir::Operation>& body = function.body.operations;
  for (const mlir::Operation& op : std::span(body).first(body.size() - 1)) execute(op);
  locate(body.back());
  List results = operands_of(body.back());
  const std::vector<const mlir::Type*>& types = function.type.results;
  if (results.size() != types.size())
    fail("@{} declares {} results, not {}", function.name, types.size(), results.size());
  for (std::size_t i = 0; i < results.size(); ++i) results[i] = conform(std::move(results[i]), *types[i]);

  call_stack_.pop_back();
  locate(caller);
  return results;
}

void Interpreter::execute(const mlir::Operation& op) {
  locate(op);
  if (++executed_ > kMaxExecutedOps)
    fail("with its calls inlined, the function has over {} ops", kMaxExecutedOps);
  Datum outcome = rules_.find(op)->apply({*this, op, operands_of(op)});

  std::span<Datum> results(&outcome, 1);
  if (op.result_types.size() != 1) {
    if (List* list = std::get_if<List>(&outcome)) results = *list;
    if (results.size() != op.result_types.size())
      fail("it has {} results, not {}", results.size(), op.result_types.size());
  }
  for (std::size_t i = 0; i < results.size(); ++i) {
    const mlir::Type* type = op.result_types[i];
    values_[op.first_result + i] = type ? conform(std::move(results[i]), *type) : std::move(results[i]);
  }
}

List Interpreter::operands_of(const mlir::Operation& op) const {
  List operands;
  operands.reserve(op.operands.size());
  for (const mlir::ValueId id : op.operands) operands.push_back(values_[id]);
  return operands;
}

const Datum& Interpreter::load_global(std::string_view name) {
  if (const auto known = globals_.find(name); known != globals_.end()) return known->second;
  const mlir::Operation* global = symbols_.global(name);
  if (!global) fail("@{} is not defined", name);
  const mlir::Operation& load = *current_;
  locate(*global);
  const Datum& value = globals_[name] = constant(*this, global->attribute("initial_value"), name);
  locate(load);
  return value;
}

void Interpreter::report_repair(std::string_view kind, ir::Location place) {
  if (std::ranges::count(repaired_, kind) > 0) return;
  repaired_.push_back(kind);
  lowered_.repairs.push_back(fmt::format("{}: {}", graph().describe(place), kind));
}

void Interpreter::locate(const mlir::Operation& op) {
  current_ = &op;
  graph().locate(op.line, display_name(op));
}

}  // namespace tidemill::frontend
