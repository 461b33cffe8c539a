#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ir/graph.h"

/// The op library: what source ops mean, written once over the core graph for every front end.
///
/// A formula on floats gives f32 (f64 if an operand is f64), whatever its operands' types. A front end
/// passes the result through rounded(), so that a source op rounds once, however many nodes it takes.
namespace tidemill::ops {

using ir::Expr;
using ir::Index;
using ir::Shape;
using Axes = std::vector<std::int64_t>;

/// A value together with its graph, so that formulas read as formulas. A default one stands for "absent".
class Array {
 public:
  Array() = default;
  Array(ir::Graph& graph, ir::Value value) : graph_(&graph), value_(value) {}

  explicit operator bool() const { return value_ != nullptr; }
  ir::Graph& graph() const { return *graph_; }
  ir::Value value() const { return value_; }
  /// Another value of the same graph.
  Array with(ir::Value value) const { return {*graph_, value}; }

  DType dtype() const { return value_->dtype; }
  const Shape& shape() const { return value_->shape; }
  int rank() const { return value_->rank(); }
  /// Here and wherever an op takes an axis, a negative one counts from the end.
  const Expr& size(std::int64_t axis) const;

  /// The value of every element, if the array is one repeated number.
  std::optional<double> uniform() const;
  /// As in `[4,32*s0]`.
  std::string shape_string() const { return graph_->str(shape()); }

 private:
  ir::Graph* graph_ = nullptr;
  ir::Value value_ = nullptr;
};

/// The axis, from 0 to rank - 1.
int resolve_axis(std::int64_t axis, int rank);
/// In the order given. An axis may not be repeated.
std::vector<int> resolve_axes(const Axes& axes, int rank);
/// The axes from `first` up to but without `end`.
Axes axis_range(int first, int end);

/// An element by its row-major position. Unlike Tensor's own accessors, these are exact for every i64.
ir::Number element_of(const Tensor& tensor, std::int64_t position);
void set_element(const Tensor& tensor, std::int64_t position, ir::Number number);

/// The type that arithmetic on a type is done in.
constexpr DType working_type(DType dtype) { return is_narrow_float(dtype) ? DType::F32 : dtype; }

}  // namespace tidemill::ops
