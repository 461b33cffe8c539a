#include <algorithm>
#include <utility>

#include "frontend/linalg/rules.h"
#include "ops/arithmetic.h"
#include "ops/views.h"
#include "support/error.h"

namespace tidemill::frontend::linalg {
namespace {

/// Declared sizes, with the operands from position `next` on in place of the dynamic ones.
Shape fill_in_sizes(const Call& c, const std::vector<std::int64_t>& declared, int next) {
  Shape shape;
  for (const std::int64_t size : declared) shape.push_back(size < 0 ? c.size(next++) : size);
  if (next != c.count()) fail("expected {} operands, not {}", next, c.count());
  return shape;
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
  Shape shape = given ? fill_in_sizes(c, given->integers(), 1) : Shape(declared.begin(), declared.end());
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
  if (!c.declared_dtype()) fail("the element type {} is not supported", type.element);
  return ops::full(c.graph(), *c.declared_dtype(), 0.0, fill_in_sizes(c, type.known_shape(), 0));
}

/// A builtin scalar that is not known from sizes is an array of rank 0.
Datum extract(const Call& c) {
  Array x = c.tensor(0);
  if (c.count() != x.rank() + 1) fail("{} indices for {}", c.count() - 1, x.shape_string());
  for (int i = 1; i < c.count(); ++i) {
    c.graph().require_le(0, c.size(i), "an index is negative");
    x = select(x, 0, c.size(i));
  }
  return x;
}

}  // namespace

Rules tensor_rules() {
  return {
      {"tensor.cast", 1, [](const Call& c) { return c[0]; }},
      {"tensor.dim", 2, [](const Call& c) { return c.tensor(0).size(c.integer(1)); }},
      {"tensor.empty", kAnyArity, empty},
      {"tensor.extract", kAnyArity, extract},
      {"tensor.collapse_shape", 1, collapse_shape},
      {"tensor.expand_shape", kAnyArity, expand_shape},
  };
}

}  // namespace tidemill::frontend::linalg
