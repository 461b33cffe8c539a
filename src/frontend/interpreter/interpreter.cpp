#include "frontend/interpreter/interpreter.h"

#include <algorithm>
#include <utility>

#include "frontend/interpreter/names.h"
#include "frontend/interpreter/variable.h"
#include "support/error.h"

namespace tidemill::frontend {
namespace {

[[noreturn]] void refuse_op_count() {
  fail("with its calls inlined, the function has over {} ops", kMaxExecutedOps);
}

bool may_be_tensor(const mlir::Type& type) {
  return type.text.starts_with("!torch.optional") || type.text.starts_with("!torch.union") ||
         type.text == "!torch.any";
}

/// Ops on Python's lists keep the identity of the tensors in them.
bool works_on_values(const mlir::Operation& op) {
  const std::string_view name = display_name(op);
  return name.find("aten.") != std::string_view::npos && (!name.ends_with(".t") || name.ends_with("aten.t"));
}

bool has_element_type(const mlir::Type& type, DType dtype) {
  if (type.element.empty()) return type.is_tensor() || may_be_tensor(type);
  if (type.code_bits() > 0) return dtype == DType::U8;
  const DType declared = type.known_dtype();
  // Builtin integers have no sign.
  const bool signless =
      type.kind <= mlir::Type::Kind::BuiltinTensor && is_integer(declared) && is_integer(dtype);
  return signless ? size_of(declared) == size_of(dtype) : declared == dtype;
}

/// Absent if the type cannot be true of it.
Array conform_part(Array x, DType dtype, const mlir::Type& type) {
  // A scalar inside a structured op is an array over its loops.
  if (type.kind == mlir::Type::Kind::Element) return has_element_type(type, dtype) ? x : Array();
  if (!has_element_type(type, dtype) || (type.shape && !may_have_shape(x, *type.shape))) return {};
  return type.shape ? with_declared_shape(x, *type.shape) : x;
}

}  // namespace

Datum conform(Datum datum, const mlir::Type& type) {
  if (const auto* variable = datum.get_if<std::shared_ptr<Variable>>()) {
    if (type.kind == mlir::Type::Kind::MutableTensor || may_be_tensor(type)) {
      conform((*variable)->read(), type);
      return datum;
    }
  } else if (const Quantized* q = datum.get_if<Quantized>()) {
    if (conform_part(q->integers, q->integers.dtype(), type)) return datum;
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

/// A tensor that is declared mutable, and is not yet, is a new one.
Datum Interpreter::declared(Datum datum, const mlir::Type* type) const {
  if (!type || !checks_types_) return datum;
  datum = conform(std::move(datum), *type);
  if (type->kind != mlir::Type::Kind::MutableTensor || datum.get_if<std::shared_ptr<Variable>>())
    return datum;
  return std::make_shared<Variable>(std::move(datum), lowered_.graph.scope());
}

Lowered Interpreter::lower(const SymbolTable& symbols, const RuleTable& rules, const Function& entry,
                           const Sizing& sizing) {
  Interpreter interpreter(symbols, rules);
  try {
    interpreter.lower_entry(entry, sizing);
  } catch (const Error& error) {
    const mlir::Operation& op = *interpreter.current_;
    fail("{}:{}: {}: {}", symbols.module().source.file, op.line, display_name(op), error.what());
  }
  return std::move(interpreter.lowered_);
}

void Interpreter::lower_entry(const Function& entry, const Sizing& sizing) {
  current_ = &entry.op;
  locate(entry.op);
  written_ops_ = symbols_.inlined_ops(entry);
  if (written_ops_ > kMaxExecutedOps) refuse_op_count();
  List arguments = add_inputs(graph(), entry, sizing);
  for (int i = 0; i < std::ssize(arguments); ++i) {
    arguments[i] = declared(arguments[i], entry.body.argument_types[i]);
    if (const auto* variable = arguments[i].get_if<std::shared_ptr<Variable>>())
      mutable_inputs_[i] = *variable;
  }
  globals_.initialize();
  const List results = call(entry, std::move(arguments));
  locate(entry.body.operations.back());
  add_results(results);
  for (const auto& [input, variable] : mutable_inputs_) {
    if (variable->was_written()) graph().overwrite(input, stored_form(variable->read()).value());
  }
}

std::shared_ptr<Variable> Interpreter::add_state(const std::string& name, DType dtype, Shape shape) {
  const int position = static_cast<int>(graph().inputs.size());
  const Array input(graph(), graph().add_input(name, dtype, std::move(shape)));
  lowered_.roles[name].state = true;
  return mutable_inputs_[position] = std::make_shared<Variable>(input, ir::kAtEntry);
}

void Interpreter::add_results(const List& results) {
  for (const Datum& result : results) {
    if (const List* tuple = result.get_if<List>()) {
      add_results(*tuple);
      continue;
    }
    if (result.get_if<None>()) continue;
    const Array number = number_array(graph(), result);
    const Datum tensor = number ? number : by_value(result);
    graph().add_result(fmt::format("result{}", graph().results.size()), stored_form(tensor).value(),
                       tensor.get_if<Complex>() != nullptr);
  }
}

List Interpreter::call(const Function& function, List arguments) {
  if (std::ranges::count(call_stack_, &function) > 0)
    fail("@{} is recursive, which is not supported", function.name);
  if (call_stack_.size() == kMaxCallDepth) fail("calls are nested more than {} deep", kMaxCallDepth);
  // The body of a loop may be given up and lowered again.
  const auto leave = [](auto* stack) { stack->pop_back(); };
  call_stack_.push_back(&function);
  const std::unique_ptr<decltype(call_stack_), decltype(leave)> frame(&call_stack_, leave);

  List results = run_region(function.body, std::move(arguments));
  const mlir::Operation& caller = locate(function.body.operations.back());
  const std::vector<const mlir::Type*>& types = function.type.results;
  if (results.size() != types.size())
    fail("@{} declares {} results, not {}", function.name, types.size(), results.size());
  for (std::size_t i = 0; i < results.size(); ++i) results[i] = declared(std::move(results[i]), types[i]);
  locate(caller);
  return results;
}

List Interpreter::call_elementwise(const Function& function, List arguments) {
  const bool checked = std::exchange(checks_types_, false);
  List results = call(function, std::move(arguments));
  checks_types_ = checked;
  return results;
}

List Interpreter::run_region(const mlir::Region& region, List arguments) {
  const std::vector<mlir::Operation>& body = region.operations;
  if (arguments.size() != region.argument_types.size())
    fail("its region takes {} arguments, not {}", region.argument_types.size(), arguments.size());
  if (body.empty()) return {};
  const mlir::Operation& parent = *current_;
  std::ranges::move(arguments, values_.begin() + region.first_argument);
  for (const mlir::Operation& op : std::span(body).first(body.size() - 1)) execute(op);
  locate(body.back());
  if (!mlir::is_terminator(body.back().name) || !body.back().parsed) fail("this op cannot end a region");
  locate(parent);
  return operands_of(body.back());
}

void Interpreter::execute(const mlir::Operation& op) {
  locate(op);
  // A loop's body may be lowered several times, which adds to what was counted beforehand.
  if (++executed_ > kMaxExecutedOps) refuse_op_count();
  const RuleTable::Match rule = rules_.find(op);
  if (!rule.entry) fail("unsupported op");
  const List operands = operands_of(op);
  const Call call(*this, op, operands);
  Datum outcome = works_on_values(op) ? apply_to_variables(rule, call) : rule.entry->apply(call);

  std::span<Datum> results(&outcome, 1);
  if (op.result_types.size() != 1) {
    if (List* list = std::get_if<List>(&outcome)) results = *list;
    if (results.size() != op.result_types.size())
      fail("it has {} results, not {}", results.size(), op.result_types.size());
  }
  for (std::size_t i = 0; i < results.size(); ++i)
    values_[op.first_result + i] = declared(std::move(results[i]), op.result_types[i]);
  note_results(graph(), symbols_.module(), op, values_, call_stack_.size() > 1);
}

List Interpreter::operands_of(const mlir::Operation& op) const {
  List operands;
  operands.reserve(op.operands.size());
  for (const mlir::ValueId id : op.operands) operands.push_back(values_[id]);
  return operands;
}

void Interpreter::report_repair(std::string_view kind, ir::Location place) {
  if (std::ranges::count(repaired_, kind) > 0) return;
  repaired_.push_back(kind);
  lowered_.repairs.push_back(fmt::format("{}: {}", graph().describe(place), kind));
}

const mlir::Operation& Interpreter::locate(const mlir::Operation& op) {
  graph().locate(op.line, display_name(op));
  return *std::exchange(current_, &op);
}

}  // namespace tidemill::frontend
