#pragma once

#include <span>

#include "frontend/interpreter/datum.h"
#include "frontend/mlir/syntax.h"

namespace tidemill::frontend {

class Interpreter;

/// One op with its operands, as its rule sees it. Each accessor fails on an operand of another kind.
class Call {
 public:
  /// `originals` has the mutable tensors that `operands` were read from, if the op may update them.
  Call(Interpreter& interpreter, const mlir::Operation& op, std::span<const Datum> operands,
       std::span<const Datum> originals = {})
      : interpreter_(interpreter), op_(op), operands_(operands), originals_(originals) {}

  Interpreter& interpreter() const { return interpreter_; }
  ir::Graph& graph() const;
  const mlir::Operation& op() const { return op_; }
  std::span<const Datum> operands() const { return operands_; }
  int count() const { return static_cast<int>(operands_.size()); }

  /// Operands past the last count as None, because older versions of an op have fewer.
  const Datum& operator[](int i) const;
  bool has(int i) const { return !(*this)[i].get_if<None>(); }

  Array tensor(int i) const;
  /// Absent for None.
  Array optional_tensor(int i) const { return has(i) ? tensor(i) : Array(); }
  const Complex& complex(int i) const;
  const std::shared_ptr<Variable>& variable(int i) const;
  /// An integer, which may depend on the inputs' sizes or on data.
  Expr size(int i) const;
  std::optional<Expr> optional_size(int i) const { return has(i) ? std::optional(size(i)) : std::nullopt; }
  /// An integer that may not.
  std::int64_t integer(int i) const;
  double real(int i) const;
  bool flag(int i) const;
  std::string_view text(int i) const;

  /// The same for operands that may be None, or left out.
  std::int64_t integer_or(int i, std::int64_t otherwise) const { return has(i) ? integer(i) : otherwise; }
  double real_or(int i, double otherwise) const { return has(i) ? real(i) : otherwise; }
  bool flag_or(int i, bool otherwise) const { return has(i) ? flag(i) : otherwise; }

  const List& list(int i) const;
  Shape sizes(int i) const;
  std::vector<std::int64_t> integers(int i) const;
  std::vector<Array> tensors(int i) const;
  std::vector<Array> optional_tensors(int i) const;

  /// For an op that writes to an operand though its name does not say so. Only a mutable tensor changes.
  void update(int i, const std::function<Array()>& contents) const;

  /// What the rule of another op, such as `aten.mul.Tensor`, makes of these operands.
  Datum as(std::string_view op, const List& operands) const;

  /// Fails if the syntax leaves it out.
  const mlir::Type& result_type(int result = 0) const;
  /// A result's element type, where it is declared, real and supported.
  std::optional<DType> declared_dtype(int result = 0) const;

 private:
  Interpreter& interpreter_;
  const mlir::Operation& op_;
  std::span<const Datum> operands_;
  std::span<const Datum> originals_;
};

}  // namespace tidemill::frontend
