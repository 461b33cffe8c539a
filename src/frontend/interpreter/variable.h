#pragma once

#include <functional>

#include "frontend/interpreter/rule.h"

namespace tidemill::frontend {

/// A mutable tensor: one with elements of its own, or a view through which another's are read and written.
class Variable : public std::enable_shared_from_this<Variable> {
 public:
  /// Thrown by a write from inside a loop or a branch that does not carry the variable.
  struct NotCarried {
    std::shared_ptr<Variable> variable;
  };

  /// How a view's elements follow from its base's.
  struct View {
    std::function<Datum(const Datum&)> select;
    /// Whether it keeps them all, in their order.
    bool reshapes = false;
    /// Whether PyTorch would make a copy instead, unless the base's strides happen to allow a view.
    bool may_copy = false;
  };

  Variable(Datum contents, int scope) : contents_(std::move(contents)), scope_(scope) {}
  Variable(std::shared_ptr<Variable> base, View view);

  Datum read() const;
  void write(const Datum& contents);
  bool was_written() const { return writes_ > 0; }

  int scope() const { return scope_; }
  /// Hands it to a loop or a branch, or takes it back.
  void move_to(int scope, Datum contents);

 private:
  bool is_dense() const { return !base_ || (view_.reshapes && base_->is_dense()); }
  int writes() const { return base_ ? base_->writes() : writes_; }

  Datum contents_;
  int scope_ = ir::kAtEntry;
  std::shared_ptr<Variable> base_;
  View view_;
  int depth_ = 0;
  /// For a view, its base's count when it was made.
  int writes_ = 0;
};

/// `datum` with the present contents in place of each variable.
Datum by_value(const Datum& datum);

/// Applies an ATen rule, which knows only values, to operands that may be mutable. An op such as `add_`
/// writes to its first operand, and an op such as `slice` gives a view of it.
Datum apply_to_variables(const RuleTable::Match& rule, const Call& call);

}  // namespace tidemill::frontend
