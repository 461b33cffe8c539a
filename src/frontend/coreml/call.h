#pragma once

#include "frontend/coreml/syntax.h"
#include "ops/array.h"

namespace tidemill::frontend::coreml {

using ir::Expr;
using ir::Shape;
using ops::Array;

/// What a variable stands for while a function is lowered.
using Datum = std::variant<Array, std::string>;

/// One op with its arguments, as its rule sees it. An accessor fails on an argument of another kind, and on
/// a missing one unless it has a default.
class Call {
 public:
  Call(ir::Graph& graph, const Operation& op, int opset) : graph_(graph), op_(op), opset_(opset) {}
  void bind(std::string_view key, std::vector<Datum> values);
  /// Fails if the rule passed over an argument, which would otherwise be ignored in silence.
  void require_all_read() const;

  ir::Graph& graph() const { return graph_; }
  int opset() const { return opset_; }
  std::int64_t result_count() const { return std::ssize(op_.outputs); }
  DType declared_dtype() const;

  bool has(std::string_view key) const;
  Array tensor(std::string_view key) const;
  Array optional_tensor(std::string_view key) const { return has(key) ? tensor(key) : Array(); }
  std::vector<Array> tensors(std::string_view key) const;
  std::string text(std::string_view key, std::optional<std::string_view> otherwise = {}) const;
  double real(std::string_view key, double otherwise) const;

  /// Integers, which may depend on the inputs' sizes.
  Shape sizes(std::string_view key) const;
  /// Integers or booleans that may not.
  std::vector<std::int64_t> integers(std::string_view key) const;
  /// Exactly `count` of them.
  std::vector<std::int64_t> integers(std::string_view key, std::int64_t count, std::int64_t otherwise) const;
  std::int64_t integer(std::string_view key, std::optional<std::int64_t> otherwise = {}) const;
  bool flag(std::string_view key) const { return integer(key, 0) != 0; }
  /// Without the argument, every axis of `x`.
  ops::Axes axes(std::string_view key, Array x) const;

 private:
  struct Bound {
    std::string_view key;
    std::vector<Datum> values;
    mutable bool read = false;
  };
  const std::vector<Datum>& values(std::string_view key) const;

  ir::Graph& graph_;
  const Operation& op_;
  int opset_;
  std::vector<Bound> arguments_;
};

}  // namespace tidemill::frontend::coreml
