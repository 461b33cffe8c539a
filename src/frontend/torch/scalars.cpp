// Python's values: constants, lists and arithmetic. Only numbers that depend on data reach the graph.

#include <algorithm>
#include <cmath>

#include "frontend/interpreter/interpreter.h"
#include "frontend/interpreter/variable.h"
#include "frontend/torch/rules.h"
#include "frontend/torch/types.h"
#include "ops/arithmetic.h"
#include "ops/views.h"
#include "support/error.h"

namespace tidemill::frontend::torch {
namespace {

constexpr std::size_t kMaxItems = 1 << 16;
constexpr int kMaxNesting = 4;

const mlir::Attribute& value_of(const Call& c) { return c.op().attribute("value"); }

Datum constant_number(const Call& c) {
  const mlir::Attribute& value = value_of(c);
  const bool is_real =
      value.type ? is_float(value.type->known_dtype()) : value.text.find('.') != value.text.npos;
  return is_real ? Datum(value.real()) : Expr(value.integer());
}

/// Counts items at every level, to keep lists from growing without bound.
std::size_t weight_of(const List& list, int depth = 0) {
  if (depth == kMaxNesting) fail("lists are nested more than {} deep", kMaxNesting);
  std::size_t weight = list.size();
  for (const Datum& item : list)
    weight += item.get_if<List>() ? weight_of(std::get<List>(item), depth + 1) : 0;
  return weight;
}

List joined(std::span<const Datum> front, std::span<const Datum> back = {}) {
  List list(front.begin(), front.end());
  list.insert(list.end(), back.begin(), back.end());
  if (weight_of(list) > kMaxItems) fail("a list has more than {} items", kMaxItems);
  return list;
}

int item_place(const Call& c) { return ops::resolve_axis(c.integer(1), static_cast<int>(c.list(0).size())); }

bool is_parameter(const std::vector<mlir::Operation>& operations, mlir::ValueId id) {
  return std::ranges::any_of(operations, [&](const mlir::Operation& op) {
    if (op.regions.empty()) return false;
    const mlir::Region& body = op.regions[0];
    return mlir::is_module(op.name)
               ? is_parameter(body.operations, id)
               : id >= body.first_argument && id < body.first_argument + std::ssize(body.argument_types);
  });
}

Datum mutate_list(const Call& c, const List& changed) {
  // Lists are passed by value here, so the caller would not see the change.
  if (is_parameter(c.interpreter().symbols().module().operations, c.op().operands[0]))
    fail("a list cannot change inside a function that it was passed to");
  if (c.graph().scope() != ir::kAtEntry) fail("a list cannot change under a condition that depends on data");
  c.interpreter().rebind(c.op().operands[0], changed);
  return changed;
}

Datum set_item(const Call& c) {
  List list = c.list(0);
  list[item_place(c)] = c[2];
  return mutate_list(c, joined(list));
}

Datum slice_list(const Call& c) {
  const Array like = ops::full(c.graph(), DType::Bool, 0.0, {std::ssize(c.list(0))});
  const auto bound = [&](int i) { return c.has(i) ? std::optional<Expr>(c.integer(i)) : std::nullopt; };
  const ops::Run run = ops::python_slice(like, 0, bound(1), bound(2), c.integer(3));
  List items;
  for (std::int64_t i = 0; i < run.count.constant(); ++i)
    items.push_back(c.list(0)[run.start.constant() + i * run.step]);
  return items;
}

/// A tensor of operand 0's shape and kind.
Array real_part(const Call& c) {
  const Datum x = by_value(c[0]);
  return x.get_if<Complex>() ? std::get<Complex>(x).real : stored_form(x);
}

Datum sizes_as_list(const Call& c) { return List(real_part(c).shape().begin(), real_part(c).shape().end()); }

/// As they would be for a contiguous tensor.
Datum stride(const Call& c) {
  const Array x = real_part(c);
  Expr elements = 1;
  for (const Expr& size : std::span(x.shape()).subspan(ops::resolve_axis(c.integer(1), x.rank()) + 1))
    elements = elements * max(size, 1);
  return elements;
}

bool are_sizes(const Call& c) {
  return std::ranges::all_of(c.operands(), [](const Datum& x) { return x.get_if<Expr>() != nullptr; });
}

bool are_constants(const Call& c) {
  return std::ranges::all_of(c.operands(), [](const Datum& x) {
    return x.get_if<double>() || (x.get_if<Expr>() && std::get<Expr>(x).is_constant());
  });
}

/// Operand `i`, in the type that Python would compute in.
Array number(const Call& c, int i) {
  const bool is_real =
      std::ranges::any_of(c.operands(), [](const Datum& x) { return is_float(natural_dtype(x)); });
  return as_array(c.graph(), c[i], is_real ? DType::F64 : DType::I64);
}

/// `formula` serves for sizes, for doubles and for arrays.
template <auto formula>
Datum arithmetic(const Call& c) {
  if (are_sizes(c)) return formula(c.size(0), c.size(1));
  return are_constants(c) ? formula(c.real(0), c.real(1)) : number_datum(formula(number(c, 0), number(c, 1)));
}

template <auto on_doubles, auto on_arrays>
Datum comparison(const Call& c) {
  if (!are_sizes(c) && are_constants(c)) return on_doubles(c.real(0), c.real(1));
  return number_datum(on_arrays(number(c, 0), number(c, 1)));
}

template <bool wants_equal>
Datum lists_equal(const Call& c) {
  const List &a = c.list(0), &b = c.list(1);
  Array same = ops::full(c.graph(), DType::Bool, std::int64_t{a.size() == b.size()});
  for (std::size_t i = 0; i < a.size() && i < b.size(); ++i)
    same = same & equal(as_array(c.graph(), a[i], DType::I64), as_array(c.graph(), b[i], DType::I64));
  return number_datum(wants_equal ? same : ~same);
}

Datum contains(const Call& c) {
  Array found = ops::full(c.graph(), DType::Bool, 0.0);
  for (const Datum& item : c.list(0))
    found = found | equal(as_array(c.graph(), item, DType::I64), as_array(c.graph(), c[1], DType::I64));
  return number_datum(found);
}

Array truth(const Call& c, const Datum& x) { return as_array(c.graph(), x, DType::Bool); }

template <auto combine, bool start>
Datum fold_truths(const Call& c) {
  Array total = truth(c, start);
  for (const Datum& x : c[0].get_if<List>() ? std::span(c.list(0)) : c.operands())
    total = combine(total, truth(c, x));
  return number_datum(total);
}

/// Of two numbers, or of a list.
template <auto choose>
Datum extreme(const Call& c) {
  const std::span<const Datum> items = c[0].get_if<List>() ? std::span(c.list(0)) : c.operands();
  if (items.empty()) fail("the list is empty");
  Array best = number_array(c.graph(), items[0]);
  if (!best) fail("expected numbers, not {}", items[0].describe());
  for (const Datum& item : items) best = choose(best, as_array(c.graph(), item, best.dtype()));
  return number_datum(best);
}

/// Python rounds a quotient down whatever the signs, and expressions need a positive divisor.
Expr floor_quotient(const Call& c) {
  if (provably_le(c.size(1), -1)) return -c.size(0) / -c.size(1);
  c.graph().require_le(1, c.size(1), "a divisor must be positive");
  return c.size(0) / c.size(1);
}

Datum to_real(const Call& c, const Datum& x) { return number_datum(as_array(c.graph(), x, DType::F64)); }

Datum to_integer(const Call& c, const Datum& x) {
  if (const double* real = x.get_if<double>()) return number_datum(ops::full(c.graph(), DType::I64, *real));
  return number_datum(as_array(c.graph(), x, DType::I64));
}

/// A function of floats, which is evaluated now if its operands are known.
template <auto on_doubles, auto on_arrays>
Datum real_function(const Call& c) {
  const Datum a = to_real(c, c[0]);
  const Datum b = c.has(1) ? to_real(c, c[1]) : a;
  if (a.get_if<double>() && b.get_if<double>()) return on_doubles(std::get<double>(a), std::get<double>(b));
  return number_datum(on_arrays(number_array(c.graph(), a), number_array(c.graph(), b)));
}

template <auto on_double, ir::Op op>
Datum unary_function(const Call& c) {
  return real_function<[](double x, double) { return on_double(x); },
                       [](Array x, Array) { return ops::apply(op, {x}); }>(c);
}

Datum range_length(const Call& c) {
  const Expr direction = c.integer(2) > 0 ? 1 : -1;
  if (c.integer(2) == 0) fail("the step is 0");
  return ceil_div(max(direction * (c.size(1) - c.size(0)), 0), direction * c.integer(2));
}

bool is_same(const Call& c) {
  if (c.has(0) && c.has(1)) fail("only None can be compared by identity");
  return c.has(0) == c.has(1);
}

}  // namespace

Rules scalar_rules() {
  using ir::Op;
  return {
      {"constant.none prim.Uninitialized", 0, [](const Call&) { return None(); }},
      {"constant.bool", 0, [](const Call& c) { return value_of(c).boolean(); }},
      {"constant.int", 0, [](const Call& c) { return Expr(value_of(c).integer()); }},
      {"constant.float", 0, [](const Call& c) { return value_of(c).real(); }},
      {"constant.number", 0, constant_number},
      {"constant.str constant.device", 0, [](const Call& c) { return value_of(c).string(); }},
      {"aten.format", {1, kAnyArity.max}, [](const Call& c) { return c.text(0); }},
      {"aten.eq.str aten.eq.device", 2, [](const Call& c) { return c.text(0) == c.text(1); }},
      {"aten.ne.str", 2, [](const Call& c) { return c.text(0) != c.text(1); }},
      {"aten.__is__", 2, [](const Call& c) { return is_same(c); }},
      {"aten.__isnot__", 2, [](const Call& c) { return !is_same(c); }},

      // These annotate. Those on arguments have been read already, and the rest follow from them.
      {"symbolic_int", 0, [](const Call&) { return None(); }},
      {"bind_symbolic_shape", kAnyArity, [](const Call&) { return List(); }},

      {"prim.ListConstruct prim.TupleConstruct", kAnyArity,
       [](const Call& c) { return joined(c.operands()); }},
      {"prim.ListUnpack prim.TupleUnpack", 1,
       [](const Call& c) { return c.list(0).size() == 1 ? c.list(0)[0] : c[0]; }},
      {"aten.__getitem__.t prim.TupleIndex", 2, [](const Call& c) { return c.list(0)[item_place(c)]; }},
      {"aten.len.t", 1, [](const Call& c) { return Expr(std::ssize(c.list(0))); }},
      {"aten.list.t", 1, [](const Call& c) { return c.list(0); }},
      {"aten.add.t", 2, [](const Call& c) { return joined(c.list(0), c.list(1)); }},
      {"aten.slice.t", 4, slice_list},
      {"aten.append.t", 2,
       [](const Call& c) { return mutate_list(c, joined(c.list(0), c.operands().last(1))); }},
      {"aten._set_item.t", 3, set_item},
      {"aten.eq.int_list", 2, lists_equal<true>},
      {"aten.ne.int_list", 2, lists_equal<false>},
      {"aten.__contains__.int_list", 2, contains},
      {"aten.__range_length", 3, range_length},
      {"aten.__derive_index", 3, [](const Call& c) { return c.size(1) + c.size(0) * c.size(2); }},

      {"aten.size aten.sym_size", 1, sizes_as_list},
      {"aten.size.int aten.sym_size.int", 2, [](const Call& c) { return real_part(c).size(c.integer(1)); }},
      {"aten.len.Tensor", 1, [](const Call& c) { return real_part(c).size(0); }},
      {"aten.dim", 1, [](const Call& c) { return Expr(real_part(c).rank()); }},
      {"aten.numel aten.sym_numel", 1, [](const Call& c) { return element_count(real_part(c).shape()); }},
      {"aten.stride.int aten.sym_stride.int", 2, stride},
      {"aten.storage_offset aten.sym_storage_offset prim.layout", 1, [](const Call&) { return Expr(0); }},
      {"aten.is_contiguous aten.is_contiguous.memory_format aten.sym_is_contiguous",
       {1, 2},
       [](const Call& c) { return c.integer_or(1, 0) == 0; }},
      {"aten.is_floating_point", 1,
       [](const Call& c) { return c[0].get_if<Array>() && is_float(c.tensor(0).dtype()); }},
      {"prim.dtype", 1, [](const Call& c) { return Expr(dtype_code(by_value(c[0]))); }},
      {"prim.device aten.device.with_index", {1, 2}, [](const Call&) { return std::string_view("cpu"); }},

      {"aten.item aten._local_scalar_dense aten.ScalarImplicit", 1,
       [](const Call& c) { return number_datum(c.tensor(0)); }},
      {"aten.Int.Tensor aten.IntImplicit aten.Int.Scalar aten.Int.float aten.Int.bool", 1,
       [](const Call& c) { return to_integer(c, c[0]); }},
      {"aten.Float.Tensor aten.FloatImplicit aten.Float.Scalar aten.Float.int", 1,
       [](const Call& c) { return to_real(c, c[0]); }},
      {"aten.Bool.Tensor aten.is_nonzero aten.Bool.int aten.Bool.float", 1,
       [](const Call& c) { return number_datum(truth(c, c[0])); }},

      {"aten.neg.int aten.neg.float", 1, [](const Call& c) { return c.as("aten.mul", {c[0], Expr(-1)}); }},
      {"aten.add aten.add.int aten.add.float aten.add.float_int aten.add.int_float", 2,
       arithmetic<std::plus{}>},
      {"aten.sub aten.sub.int aten.sub.float aten.sub.float_int aten.sub.int_float", 2,
       arithmetic<std::minus{}>},
      {"aten.mul aten.mul.int aten.mul.float aten.mul.float_int aten.mul.int_float", 2,
       arithmetic<std::multiplies{}>},
      {"aten.div aten.div.int aten.div.float", 2, real_function<std::divides{}, std::divides{}>},
      {"aten.pow.int_float aten.pow.float aten.pow.float_int", 2,
       real_function<[](double a, double b) { return std::pow(a, b); }, ops::pow>},
      {"aten.sqrt.int aten.sqrt.float", 1, unary_function<[](double x) { return std::sqrt(x); }, Op::Sqrt>},
      {"aten.log.int aten.log.float", 1, unary_function<[](double x) { return std::log(x); }, Op::Log>},
      {"aten.ceil.float aten.ceil.Scalar", 1,
       [](const Call& c) {
         return to_integer(c, unary_function<[](double x) { return std::ceil(x); }, Op::Ceil>(c));
       }},
      {"aten.floor.float aten.floor.Scalar", 1,
       [](const Call& c) {
         return to_integer(c, unary_function<[](double x) { return std::floor(x); }, Op::Floor>(c));
       }},
      {"aten.floordiv.int", 2, [](const Call& c) { return floor_quotient(c); }},
      {"aten.remainder.int", 2, [](const Call& c) { return c.size(0) - floor_quotient(c) * c.size(1); }},
      {"prim.abs.Scalar", 1,
       [](const Call& c) {
         return are_sizes(c) || !are_constants(c) ? number_datum(abs(number(c, 0))) : std::abs(c.real(0));
       }},
      {"prim.min.int prim.min.self_int", {1, 2}, extreme<ops::minimum>},
      {"prim.max.int prim.max.self_int", {1, 2}, extreme<ops::maximum>},

      {"aten.eq.int aten.eq.float aten.eq.bool aten.eq.float_int", 2,
       comparison<std::equal_to{}, ops::equal>},
      {"aten.ne.int aten.ne.float aten.ne.bool aten.ne.float_int", 2,
       comparison<std::not_equal_to{}, ops::not_equal>},
      {"aten.lt.int aten.lt.float aten.lt.float_int", 2, comparison<std::less{}, ops::less>},
      {"aten.le.int aten.le.float aten.le.float_int", 2, comparison<std::less_equal{}, ops::less_equal>},
      {"aten.gt.int aten.gt.float aten.gt.float_int", 2, comparison<std::greater{}, ops::greater>},
      {"aten.ge.int aten.ge.float aten.ge.float_int", 2,
       comparison<std::greater_equal{}, ops::greater_equal>},
      {"aten.__not__", 1, [](const Call& c) { return number_datum(~truth(c, c[0])); }},
      {"aten.__and__.bool aten.all.bool", {1, 2}, fold_truths<std::bit_and{}, true>},
      {"aten.__or__.bool aten.any.bool", {1, 2}, fold_truths<std::bit_or{}, false>},
  };
}

}  // namespace tidemill::frontend::torch
