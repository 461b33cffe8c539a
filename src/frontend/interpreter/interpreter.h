#pragma once

#include "frontend/interpreter/symbols.h"
#include "frontend/program.h"

namespace tidemill::frontend {

/// Lowers an MLIR function by running it: tensor ops add to a graph, calls are inlined, and everything else
/// is computed on the spot.
class Interpreter {
 public:
  /// Every op that the function reaches must have a rule.
  static Lowered lower(const SymbolTable& symbols, const RuleTable& rules, const Function& entry);

  ir::Graph& graph() { return lowered_.graph; }
  const SymbolTable& symbols() const { return symbols_; }

  /// The caller has checked the arguments against their types.
  List call(const Function& function, List arguments);
  const Datum& load_global(std::string_view name);

  /// Notes that a defect was repaired. Only the first place of each kind is kept.
  void report_repair(std::string_view kind, ir::Location place);

 private:
  Interpreter(const SymbolTable& symbols, const RuleTable& rules);

  void lower_entry(const Function& entry);
  void execute(const mlir::Operation& op);
  List operands_of(const mlir::Operation& op) const;
  void add_results(const List& results);
  void locate(const mlir::Operation& op);

  const SymbolTable& symbols_;
  const RuleTable& rules_;
  Lowered lowered_;
  /// By ValueId. Without recursion, a value has one meaning at a time.
  std::vector<Datum> values_;
  std::unordered_map<std::string_view, Datum> globals_;
  std::vector<const Function*> call_stack_;
  std::vector<std::string_view> repaired_;
  const mlir::Operation* current_ = nullptr;
  std::int64_t executed_ = 0;
};

/// `datum`, with the static sizes of its declared type. Fails if the type cannot be true of it.
Datum conform(Datum datum, const mlir::Type& type);

}  // namespace tidemill::frontend
