#pragma once

#include "frontend/interpreter/datum.h"
#include "frontend/mlir/syntax.h"

namespace tidemill::frontend {

class Interpreter;

/// The values of a module's globals, during one function. A global that any function stores to is state: an
/// input of the same name, which the call overwrites.
class Globals {
 public:
  explicit Globals(Interpreter& interpreter) : interpreter_(interpreter) {}

  /// Runs the module's initializers.
  void initialize();
  Datum load(std::string_view name);
  void store(std::string_view name, const Datum& value);

 private:
  struct State {
    std::shared_ptr<Variable> value;
    /// Whether the value has replaced the initial one. It is null where that is 0, as new state is.
    std::shared_ptr<Variable> is_set;
  };

  const mlir::Operation& definition(std::string_view name) const;
  const Datum& initial_value(std::string_view name);
  State& state(std::string_view name);

  Interpreter& interpreter_;
  bool initializing_ = false;
  std::unordered_map<std::string_view, Datum> initial_values_;
  std::unordered_map<std::string_view, State> states_;
};

}  // namespace tidemill::frontend
