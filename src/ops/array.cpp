#include "ops/array.h"

#include <algorithm>
#include <cstring>

#include "support/error.h"

namespace tidemill::ops {
namespace {

double as_double(ir::Number number) {
  return std::visit([](auto x) { return static_cast<double>(x); }, number);
}

}  // namespace

const Expr& Array::size(std::int64_t axis) const { return shape()[resolve_axis(axis, rank())]; }

std::optional<double> Array::uniform() const {
  if (value_->kind != ir::Kind::Splat) return std::nullopt;
  return as_double(value_->number);
}

int resolve_axis(std::int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) fail("axis {} is out of range for rank {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

std::vector<int> resolve_axes(const Axes& axes, int rank) {
  std::vector<int> resolved;
  for (const std::int64_t axis : axes) {
    const int position = resolve_axis(axis, rank);
    if (std::ranges::count(resolved, position) > 0) fail("axis {} is repeated", position);
    resolved.push_back(position);
  }
  return resolved;
}

ir::Number element_of(const Tensor& tensor, std::int64_t position) {
  if (is_float(tensor.dtype())) return tensor.get(position);
  if (tensor.dtype() != DType::I64) return static_cast<std::int64_t>(tensor.get(position));
  std::int64_t value = 0;
  std::memcpy(&value, tensor.data() + position * sizeof value, sizeof value);
  return value;
}

void set_element(const Tensor& tensor, std::int64_t position, ir::Number number) {
  const std::int64_t* integer = std::get_if<std::int64_t>(&number);
  if (!integer || tensor.dtype() != DType::I64) return tensor.set(position, as_double(number));
  std::memcpy(tensor.data() + position * sizeof *integer, integer, sizeof *integer);
}

Axes axis_range(int first, int end) {
  Axes axes;
  for (int axis = first; axis < end; ++axis) axes.push_back(axis);
  return axes;
}

}  // namespace tidemill::ops
