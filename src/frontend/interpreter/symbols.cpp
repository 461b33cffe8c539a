#include "frontend/interpreter/symbols.h"

#include <algorithm>

#include "support/error.h"

namespace tidemill::frontend {
namespace {

/// Runs `read`, putting the op's place before any Error.
template <class Read>
void reading(const mlir::Module& module, const mlir::Operation& op, Read read) {
  try {
    read();
  } catch (const Error& error) {
    fail("{}:{}: {}: {}", module.source.file, op.line, op.name, error.what());
  }
}

}  // namespace

SymbolTable::SymbolTable(const mlir::Module& module) : module_(module) {
  for (const mlir::Operation& op : module.operations) add(op);
  if (!public_functions_.empty()) return;
  Census census;
  for (const mlir::Operation* op : others_) census.add(op->name, op->line, false);
  census.require_supported(module.source.file);
  fail("{}:{}: the program has no public function", module.source.file, module.source.first_line);
}

void SymbolTable::add(const mlir::Operation& op) {
  if (mlir::is_module(op.name)) {
    for (const mlir::Region& region : op.regions) {
      for (const mlir::Operation& inner : region.operations) add(inner);
    }
  } else if (mlir::is_function(op.name)) {
    reading(module_, op, [&] { add_function(op); });
  } else if (op.name == "util.initializer" && op.parsed) {
    initializers_.push_back(&op);
  } else if (mlir::is_global(op.name)) {
    reading(module_, op, [&] {
      const std::string_view name = op.attribute("sym_name").string();
      if (!globals_.emplace(name, &op).second) fail("@{} is defined twice", name);
    });
  } else {
    others_.push_back(&op);
  }
}

void SymbolTable::add_function(const mlir::Operation& op) {
  if (op.regions.empty()) return;
  const mlir::Region& body = op.regions[0];
  const mlir::Attribute* visibility = op.find("sym_visibility");
  const bool is_public = !visibility || visibility->text == "public";
  if (!is_public && body.operations.empty()) return;

  const std::string_view name = op.attribute("sym_name").string();
  const mlir::Type* type = op.attribute(op.find("type") ? "type" : "function_type").type;
  if (!type || type->kind != mlir::Type::Kind::Function ||
      type->inputs.size() != body.argument_types.size()) {
    fail("the type of @{} does not match its arguments", name);
  }
  if (body.operations.empty() || !is_return(body.operations.back().name))
    fail("@{} does not end in a return", name);
  if (!functions_.emplace(name, Function{op, name, *type, body}).second) fail("@{} is defined twice", name);
  if (is_public) public_functions_.push_back(name);
  find_stores(body);
}

void SymbolTable::find_stores(const mlir::Region& region) {
  for (const mlir::Operation& op : region.operations) {
    if (op.name == "util.global.store" || op.name == "ml_program.global_store")
      stored_.insert(op.attribute("global").string());
    for (const mlir::Region& inner : op.regions) find_stores(inner);
  }
}

const Function* SymbolTable::function(std::string_view name) const {
  const auto found = functions_.find(name);
  return found == functions_.end() ? nullptr : &found->second;
}

const mlir::Operation* SymbolTable::global(std::string_view name) const {
  const auto found = globals_.find(name);
  return found == globals_.end() ? nullptr : found->second;
}

Census SymbolTable::census(const Function& entry, const RuleTable& rules) const {
  Census census;
  for (const mlir::Operation* op : others_) census.add(op->name, op->line, false);
  Reached reached{{&entry}, {&entry}};
  for (const mlir::Operation* initializer : initializers_) {
    for (const mlir::Region& body : initializer->regions) count(body, rules, census, reached);
  }
  for (std::size_t next = 0; next < reached.order.size(); ++next)
    count(reached.order[next]->body, rules, census, reached);
  return census;
}

std::int64_t SymbolTable::inlined_ops(const Function& entry) const {
  OpCounts known;
  return inlined_ops(entry.body, 0, known);
}

std::int64_t SymbolTable::inlined_ops(const mlir::Region& region, std::size_t call_depth,
                                      OpCounts& known) const {
  std::int64_t total = 0;
  // An op may leave its regions alone, so only what is sure to run counts.
  for (const mlir::Operation& op : region.operations) {
    const mlir::Attribute* name = is_call(op.name) ? op.find("callee") : nullptr;
    const Function* callee = name && call_depth < kMaxCallDepth ? function(name->text) : nullptr;
    if (callee && known.try_emplace(callee).second) {
      const std::int64_t count = inlined_ops(callee->body, call_depth + 1, known);
      known[callee] = count;
    }
    total =
        std::min(total + (is_return(op.name) ? 0 : 1) + (callee ? known[callee] : 0), kMaxExecutedOps + 1);
  }
  return total;
}

void SymbolTable::count(const mlir::Region& region, const RuleTable& rules, Census& census,
                        Reached& reached) const {
  if (region.operations.empty()) return;
  for (const mlir::Operation& op : std::span(region.operations).first(region.operations.size() - 1)) {
    census.add(display_name(op), op.line, rules.find(op).entry != nullptr);
    for (const auto& [name, value] : op.attributes) {
      const Function* callee = value->kind == mlir::Attribute::Kind::Symbol ? function(value->text) : nullptr;
      if (callee && reached.all.insert(callee).second) reached.order.push_back(callee);
    }
    // A named linalg op spells out its own meaning in a region, which is not run.
    const bool runs_region =
        op.name == "linalg.generic" || op.name == "linalg.map" || op.name == "linalg.reduce";
    if (op.name.starts_with("linalg.") && !runs_region) continue;
    // The second region of these only computes what the first one's result looks like.
    const bool annotates = op.name == "torch.shape.calculate" || op.name == "torch.dtype.calculate";
    for (const mlir::Region& inner : op.regions) {
      count(inner, rules, census, reached);
      if (annotates) break;
    }
  }
}

}  // namespace tidemill::frontend
