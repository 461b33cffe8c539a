#pragma once

#include <map>

#include "frontend/interpreter/globals.h"
#include "frontend/interpreter/inputs.h"
#include "frontend/program.h"

namespace tidemill::frontend {

/// Lowers an MLIR function by running it: tensor ops add to a graph, calls are inlined, and everything else
/// is computed on the spot.
class Interpreter {
 public:
  /// Every op that the function reaches must have a rule.
  static Lowered lower(const SymbolTable& symbols, const RuleTable& rules, const Function& entry,
                       const Sizing& sizing = {});

  ir::Graph& graph() { return lowered_.graph; }
  const SymbolTable& symbols() const { return symbols_; }
  const RuleTable& rules() const { return rules_; }
  Globals& globals() { return globals_; }

  /// The caller has checked the arguments against their types.
  List call(const Function& function, List arguments);
  /// The same, for tensors of any shape where the function declares rank 0.
  List call_elementwise(const Function& function, List arguments);
  /// Runs all but the last op of a region, and gives that op's operands.
  List run_region(const mlir::Region& region, List arguments);
  /// Changes what a value stands for, as an op that mutates a list does.
  void rebind(mlir::ValueId id, Datum datum) { values_[id] = std::move(datum); }
  /// An input that carries a value from call to call.
  std::shared_ptr<Variable> add_state(const std::string& name, DType dtype, Shape shape);
  /// Differs for each random op that is lowered.
  std::uint64_t next_seed() { return ++seeds_; }
  /// Whether the loops that have been written out leave room for more.
  bool may_unroll() const { return executed_ < written_ops_ + kMostUnrolledOps; }
  /// Makes `op` the place of what follows, and gives the op that was.
  const mlir::Operation& locate(const mlir::Operation& op);

  /// Notes that a defect was repaired. Only the first place of each kind is kept.
  void report_repair(std::string_view kind, ir::Location place);

  /// Inside the region of a structured op, the position along each of its loops.
  std::vector<Array> loop_indices;
  const Datum& value(mlir::ValueId id) const { return values_[id]; }

 private:
  Interpreter(const SymbolTable& symbols, const RuleTable& rules);

  void lower_entry(const Function& entry, const Sizing& sizing);
  void execute(const mlir::Operation& op);
  List operands_of(const mlir::Operation& op) const;
  void add_results(const List& results);
  Datum declared(Datum datum, const mlir::Type* type) const;

  const SymbolTable& symbols_;
  const RuleTable& rules_;
  Lowered lowered_;
  /// By ValueId. Without recursion, a value has one meaning at a time.
  std::vector<Datum> values_;
  Globals globals_{*this};
  /// By their positions among the graph's inputs.
  std::map<int, std::shared_ptr<Variable>> mutable_inputs_;
  std::vector<const Function*> call_stack_;
  std::vector<std::string_view> repaired_;
  const mlir::Operation* current_ = nullptr;
  /// With calls inlined, and each loop's body once.
  std::int64_t written_ops_ = 0;
  std::int64_t executed_ = 0;
  std::uint64_t seeds_ = 0;
  bool checks_types_ = true;
};

/// `datum`, with the static sizes of its declared type. Fails if the type cannot be true of it.
Datum conform(Datum datum, const mlir::Type& type);

}  // namespace tidemill::frontend
