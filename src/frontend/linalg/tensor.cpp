#include <algorithm>
#include <limits>
#include <utility>

#include "frontend/linalg/iteration.h"
#include "frontend/linalg/regions.h"
#include "frontend/linalg/rules.h"
#include "frontend/linalg/scalars.h"
#include "frontend/linalg/slices.h"
#include "ops/arithmetic.h"
#include "ops/control.h"
#include "ops/views.h"
#include "support/error.h"

namespace tidemill::frontend::linalg {
namespace {

void require_all_read(const Call& c, int next) {
  if (next != c.count()) fail("expected {} operands, not {}", next, c.count());
}

Shape remaining_sizes(const Call& c, const std::vector<std::int64_t>& declared, int next) {
  Shape shape = fill_in_sizes(c, declared, next);
  require_all_read(c, next);
  return shape;
}

/// A list of numbers and operands, which start at `next`. Before 2023, -1 could stand for an operand.
Shape mixed_values(const Call& c, std::string_view name, int& next) {
  Shape values;
  for (const std::int64_t value : c.op().attribute(name).integers()) {
    const bool is_operand =
        value == std::numeric_limits<std::int64_t>::min() || (value == -1 && name == "static_sizes");
    values.push_back(is_operand ? operand_size(c, next++) : value);
  }
  return values;
}

/// How many axes each group merges. The groups must run through `rank` axes in order.
std::vector<int> group_lengths(const Call& c, std::size_t rank) {
  std::vector<int> lengths;
  std::int64_t next = 0;
  for (const mlir::Attribute* group : c.op().attribute("reassociation").array()) {
    const std::vector<std::int64_t> axes = group->integers();
    for (const std::int64_t axis : axes) {
      if (axis != next++) fail("the groups do not list the axes in order");
    }
    lengths.push_back(static_cast<int>(axes.size()));
  }
  if (!lengths.empty() && std::cmp_not_equal(next, rank)) fail("the groups cover {} axes of {}", next, rank);
  return lengths;
}

Datum collapse_shape(const Call& c) {
  std::span<const Expr> sizes = c.tensor(0).shape();
  Shape shape;
  for (const int length : group_lengths(c, sizes.size())) {
    shape.push_back(element_count(sizes.first(length)));
    sizes = sizes.subspan(length);
  }
  return reshape(c.tensor(0), std::move(shape));
}

Datum expand_shape(const Call& c) {
  // Before 2024 the sizes were not given, and each group could have only one that was dynamic.
  const mlir::Attribute* given = c.op().find("static_output_shape");
  const DeclaredShape& declared = c.result_type().known_shape();
  Shape shape = given ? remaining_sizes(c, given->integers(), 1) : Shape(declared.begin(), declared.end());
  const Array x = c.tensor(0);
  auto group = shape.begin();
  int axis = 0;
  for (const int length : group_lengths(c, shape.size())) {
    const Shape sizes = ops::infer_shape(c.graph(), {group, group + length}, x.size(axis));
    c.graph().require_equal(element_count(sizes), x.size(axis++), "a group's sizes do not make up its axis");
    group = std::ranges::copy(sizes, group).out;
  }
  return reshape(x, std::move(shape));
}

Datum empty(const Call& c) {
  const mlir::Type& type = c.result_type();
  return ops::full(c.graph(), held_type(type), 0.0, remaining_sizes(c, type.known_shape(), 0));
}

Box slice_box(const Call& c, int next) {
  Box box{mixed_values(c, "static_offsets", next), mixed_values(c, "static_sizes", next),
          mixed_values(c, "static_strides", next)};
  require_all_read(c, next);
  return box;
}

/// The result's type may leave out axes of size 1.
Datum extract_slice(const Call& c) {
  const Array x = read_box(c.tensor(0), slice_box(c, 1));
  const std::vector<std::int64_t> written = c.op().attribute("static_sizes").integers();
  const DeclaredShape& declared = c.result_type().known_shape();
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (written[axis] != 1 || (shape.size() < declared.size() && declared[shape.size()] == 1))
      shape.push_back(x.size(axis));
  }
  return reshape(x, std::move(shape));
}

/// What a region gives for the indices of each position.
Array generated(const Call& c, const Shape& shape, DType dtype) {
  std::vector<Array> indices;
  for (const Expr& axis : axes_of(shape))
    indices.push_back(ops::positions(c.graph(), DType::I64, axis, sizes_used(shape, {&axis, 1})));
  return cast_element(run_at(c, region_of(c, shape.size(), 1), indices, indices)[0], dtype);
}

Datum pad_tensor(const Call& c) {
  const Array x = c.tensor(0);
  int next = 1;
  const Shape low = mixed_values(c, "static_low", next);
  const Shape high = mixed_values(c, "static_high", next);
  require_all_read(c, next);
  if (std::ssize(low) != x.rank() || high.size() != low.size())
    fail("{} paddings for {}", low.size(), x.shape_string());
  std::vector<ops::Padding> paddings;
  for (std::size_t i = 0; i < low.size(); ++i) paddings.push_back({low[i], high[i]});
  const Array inside = pad(ops::full(c.graph(), DType::Bool, 1.0, x.shape()), paddings, 0.0);
  const Array fill = generated(c, inside.shape(), x.dtype());
  if (fill.uniform()) return pad(x, paddings, fill.value()->number);
  return rounded(where(inside, pad(x, paddings, 0.0), fill), x.dtype());
}

Datum from_elements(const Call& c) {
  const DType dtype = real_dtype(c.result_type());
  const Shape shape = remaining_sizes(c, c.result_type().known_shape(), c.count());
  std::vector<Array> elements = operand_arrays(c, 0, c.count());
  for (Array& x : elements) x = reshape(cast_element(x, dtype), {1});
  return reshape(elements.empty() ? ops::full(c.graph(), dtype, 0.0, {0}) : ops::concat(elements, 0), shape);
}

Datum reshape_by_tensor(const Call& c) {
  const Array sizes = as_signed(c.tensor(1));
  if (sizes.rank() != 1 || sizes.size(0) != std::ssize(c.result_type().known_shape()))
    fail("the shape is {}", sizes.shape_string());
  Shape shape;
  for (const std::int64_t declared : c.result_type().known_shape())
    shape.push_back(declared == kDynamic ? ops::measure(select(sizes, 0, std::ssize(shape)), 0) : declared);
  return reshape(c.tensor(0), std::move(shape));
}

Datum concat_tensors(const Call& c) {
  std::vector<Array> pieces = operand_arrays(c, 0, c.count());
  for (Array& x : pieces) x = cast_element(x, pieces[0].dtype());
  return ops::concat(pieces, c.op().attribute("dim").integer());
}

}  // namespace

Rules tensor_rules() {
  const Arity some{1, kAnyArity.max};
  const Arity two_or_more{2, kAnyArity.max};
  return {
      {"tensor.cast", 1, [](const Call& c) { return c[0]; }},
      {"tensor.dim", 2, [](const Call& c) { return stored_form(c[0]).size(c.integer(1)); }},
      {"tensor.rank", 1, [](const Call& c) { return Expr(c.tensor(0).rank()); }},
      {"tensor.empty", kAnyArity, empty},
      {"tensor.from_elements", kAnyArity, from_elements},
      {"tensor.generate", kAnyArity,
       [](const Call& c) {
         const Shape shape = remaining_sizes(c, c.result_type().known_shape(), 0);
         return broadcast_to(generated(c, shape, real_dtype(c.result_type())), shape);
       }},
      {"tensor.extract", some,
       [](const Call& c) { return read_element(c.tensor(0), operand_arrays(c, 1, c.count())); }},
      {"tensor.insert", two_or_more,
       [](const Call& c) {
         return write_element(c.tensor(1), operand_arrays(c, 2, c.count()), operand_array(c, 0));
       }},
      {"tensor.extract_slice", some, extract_slice},
      {"tensor.insert_slice", two_or_more,
       [](const Call& c) { return write_box(c.tensor(1), slice_box(c, 2), c.tensor(0)); }},
      {"tensor.concat", some, concat_tensors},
      {"tensor.pad", some, pad_tensor},
      {"tensor.reshape", 2, reshape_by_tensor},
      {"tensor.collapse_shape", 1, collapse_shape},
      {"tensor.expand_shape", some, expand_shape},
  };
}

}  // namespace tidemill::frontend::linalg
