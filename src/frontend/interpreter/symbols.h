#pragma once

#include <unordered_set>

#include "frontend/census.h"
#include "frontend/interpreter/rule.h"

namespace tidemill::frontend {

/// A function that has a body.
struct Function {
  const mlir::Operation& op;
  std::string_view name;
  const mlir::Type& type;
  const mlir::Region& body;
};

constexpr bool is_call(std::string_view op) { return op == "call" || op == "func.call" || op == "util.call"; }
constexpr bool is_return(std::string_view op) {
  return op == "return" || op == "func.return" || op == "util.return";
}

// Inlining recurses, and can grow a program exponentially. The largest real ones are far below both limits.
constexpr std::size_t kMaxCallDepth = 64;
constexpr std::int64_t kMaxExecutedOps = 10'000'000;

/// A module's functions and globals, by name.
class SymbolTable {
 public:
  explicit SymbolTable(const mlir::Module& module);

  const mlir::Module& module() const { return module_; }
  /// In source order.
  const std::vector<std::string_view>& public_functions() const { return public_functions_; }
  /// Null if there is none.
  const Function* function(std::string_view name) const;
  const mlir::Operation* global(std::string_view name) const;
  const std::vector<const mlir::Operation*>& initializers() const { return initializers_; }
  /// Whether any function stores to this global.
  bool is_stored(std::string_view global) const { return stored_.contains(global); }

  /// Counts the ops of a function and of those it calls. Ops at the module's level that are neither
  /// functions nor globals could affect any function, so they count too.
  Census census(const Function& entry, const RuleTable& rules) const;

  /// How many ops a function has with its calls inlined, or something over kMaxExecutedOps.
  std::int64_t inlined_ops(const Function& entry) const;

 private:
  /// The functions in the order in which they were reached.
  struct Reached {
    std::vector<const Function*> order;
    std::unordered_set<const Function*> all;
  };
  using OpCounts = std::unordered_map<const Function*, std::int64_t>;

  std::int64_t inlined_ops(const mlir::Region& region, std::size_t call_depth, OpCounts& known) const;
  void add(const mlir::Operation& op);
  void add_function(const mlir::Operation& op);
  void find_stores(const mlir::Region& region);
  void count(const mlir::Region& region, const RuleTable& rules, Census& census, Reached& reached) const;

  const mlir::Module& module_;
  std::vector<std::string_view> public_functions_;
  std::unordered_map<std::string_view, Function> functions_;
  std::unordered_map<std::string_view, const mlir::Operation*> globals_;
  std::vector<const mlir::Operation*> initializers_;
  std::unordered_set<std::string_view> stored_;
  std::vector<const mlir::Operation*> others_;
};

}  // namespace tidemill::frontend
