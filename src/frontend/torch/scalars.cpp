// Python's values: constants, lists and arithmetic on sizes. None of it reaches the graph.

#include "frontend/torch/rules.h"
#include "ops/folding.h"
#include "support/error.h"

namespace tidemill::frontend::torch {
namespace {

const mlir::Attribute& value_of(const Call& c) { return c.op().attribute("value"); }

Datum make_list(const Call& c) {
  for (const Datum& item : c.operands()) {
    if (item.get_if<List>()) fail("nested lists are not supported");
  }
  return List(c.operands().begin(), c.operands().end());
}

Datum unpack_list(const Call& c) { return c.list(0).size() == 1 ? c.list(0)[0] : c.list(0); }

Datum list_item(const Call& c) {
  return c.list(0)[ops::resolve_axis(c.integer(1), static_cast<int>(c.list(0).size()))];
}

Shape shape_of(const Call& c) { return (c[0].get_if<Complex>() ? c.complex(0).real : c.tensor(0)).shape(); }

Expr size_along(const Call& c) {
  const Shape shape = shape_of(c);
  return shape[ops::resolve_axis(c.integer(1), static_cast<int>(shape.size()))];
}

Datum sizes_as_list(const Call& c) {
  const Shape shape = shape_of(c);
  return List(shape.begin(), shape.end());
}

/// Python rounds a quotient down whatever the signs, and expressions need a positive divisor.
Expr floor_quotient(const Call& c) {
  if (provably_le(c.size(1), -1)) return -c.size(0) / -c.size(1);
  c.graph().require_le(1, c.size(1), "a divisor must be positive");
  return c.size(0) / c.size(1);
}

Datum tensor_to_integer(const Call& c) {
  const std::optional<std::vector<Expr>> elements = ops::fold_integers(c.tensor(0));
  if (!elements || elements->size() != 1)
    fail("only one integer that follows from constants and sizes can be read");
  return elements->front();
}

}  // namespace

Rules scalar_rules() {
  return {
      {"constant.none", 0, [](const Call&) { return None(); }},
      {"constant.bool", 0, [](const Call& c) { return value_of(c).boolean(); }},
      {"constant.int", 0, [](const Call& c) { return Expr(value_of(c).integer()); }},
      {"constant.float", 0, [](const Call& c) { return value_of(c).real(); }},
      {"constant.str constant.device", 0, [](const Call& c) { return value_of(c).string(); }},

      // These annotate. Those on arguments have been read already, and the rest follow from them.
      {"symbolic_int", 0, [](const Call&) { return None(); }},
      {"bind_symbolic_shape", kAnyArity, [](const Call&) { return List(); }},

      {"prim.ListConstruct prim.TupleConstruct", kAnyArity, make_list},
      {"prim.ListUnpack", 1, unpack_list},
      {"aten.__getitem__.t", 2, list_item},
      {"aten.len.t", 1, [](const Call& c) { return Expr(std::ssize(c.list(0))); }},

      {"aten.size", 1, sizes_as_list},
      {"aten.size.int aten.sym_size.int", 2, [](const Call& c) { return size_along(c); }},
      {"aten.dim", 1, [](const Call& c) { return Expr(std::ssize(shape_of(c))); }},
      {"aten.numel", 1, [](const Call& c) { return element_count(shape_of(c)); }},

      {"aten.neg.int", 1, [](const Call& c) { return -c.size(0); }},
      {"aten.add.int", 2, [](const Call& c) { return c.size(0) + c.size(1); }},
      {"aten.sub.int", 2, [](const Call& c) { return c.size(0) - c.size(1); }},
      {"aten.mul.int", 2, [](const Call& c) { return c.size(0) * c.size(1); }},
      {"aten.floordiv.int", 2, [](const Call& c) { return floor_quotient(c); }},
      {"aten.remainder.int", 2, [](const Call& c) { return c.size(0) - floor_quotient(c) * c.size(1); }},
      {"aten.Int.Tensor", 1, tensor_to_integer},
  };
}

}  // namespace tidemill::frontend::torch
