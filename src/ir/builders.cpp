// The builders of computed nodes. They are the verifier too: a graph is well formed by construction.

#include <algorithm>
#include <cmath>

#include "ir/graph.h"
#include "support/error.h"

namespace tidemill::ir {
namespace {

Number number_as(DType dtype, Number number) {
  if (is_float(dtype))
    return round_to(dtype, std::visit([](auto x) { return static_cast<double>(x); }, number));
  if (dtype == DType::Bool) return std::int64_t{std::visit([](auto x) { return x != 0; }, number)};
  if (const double* real = std::get_if<double>(&number)) {
    if (std::isnan(*real) || *real < -0x1p63 || *real >= 0x1p63)
      fail("{} does not fit {}", *real, name_of(dtype));
    number = static_cast<std::int64_t>(*real);
  }
  const auto unused = static_cast<int>(64 - 8 * size_of(dtype));
  const std::uint64_t raised = static_cast<std::uint64_t>(std::get<std::int64_t>(number)) << unused;
  return is_signed_integer(dtype) ? static_cast<std::int64_t>(raised) >> unused
                                  : static_cast<std::int64_t>(raised >> unused);
}

void require_compatible(DType a, DType b) {
  if (a != b && !(is_float(a) && is_float(b)))
    fail("element types differ: {} and {}", name_of(a), name_of(b));
}

void require_floats(std::span<const Value> operands, DType result) {
  for (const Value x : operands) require_compatible(DType::F32, x->dtype);
  require_compatible(DType::F32, result);
}

bool is_associative(Op op) { return op == Op::Add || op == Op::Mul || op == Op::Min || op == Op::Max; }

std::span<const Expr> leading_axes(Value x, int dropped) {
  return {x->shape.begin(), x->shape.end() - dropped};
}
const Expr& size_from_end(Value x, int position) { return x->shape[x->rank() - position]; }

}  // namespace

Value Graph::splat(DType dtype, Number number, Shape shape) {
  return intern(
      {.kind = Kind::Splat, .dtype = dtype, .shape = std::move(shape), .number = number_as(dtype, number)});
}

Value Graph::position(const Expr& expr, Shape shape) {
  if (expr.is_constant()) return splat(DType::I64, expr.constant(), std::move(shape));
  Node node{.kind = Kind::Position, .dtype = DType::I64, .shape = std::move(shape), .map = {expr}};
  add_lookup_operands(node);
  return intern(std::move(node));
}

Value Graph::elementwise(Op op, std::vector<Value> operands, DType dtype) {
  const OpInfo& facts = info(op);
  ensure(std::ssize(operands) == facts.arity, "an op has its arity");
  const Value last = operands.back();
  for (const Value x : operands) require_same_shape(x->shape, last->shape, "shapes differ");
  if (op == Op::Cast) {
    // A 16-bit value may be held wider until a cast reads it, so a cast to its own type has work to do.
    if (last->dtype == dtype && !is_half(dtype)) return last;
  } else if (op == Op::Bitcast) {
    if (size_of(last->dtype) != size_of(dtype) || last->dtype == DType::Bool || dtype == DType::Bool)
      fail("cannot read the bits of {} as {}", name_of(last->dtype), name_of(dtype));
    if (last->dtype == dtype) return last;
  } else {
    if (op == Op::Select) require_compatible(operands[0]->dtype, DType::Bool);
    for (const Value x : std::span(operands).subspan(op == Op::Select))
      require_compatible(x->dtype, last->dtype);
    require_compatible(dtype, facts.compares ? DType::Bool : last->dtype);
    const bool shifts_bool = (op == Op::ShiftLeft || op == Op::ShiftRight) && dtype == DType::Bool;
    if (shifts_bool ||
        facts.domain == (is_float(last->dtype) ? OpInfo::Domain::Bits : OpInfo::Domain::Floats)) {
      fail("{} is not defined on {}", facts.name, name_of(last->dtype));
    }
  }
  Shape shape = operands[0]->shape;
  return intern({.kind = Kind::Elementwise,
                 .dtype = dtype,
                 .shape = std::move(shape),
                 .operands = std::move(operands),
                 .op = op});
}

void Graph::add_lookup_operands(Node& node) const {
  const auto fixed = std::ssize(node.operands);
  for (const Expr& position : node.map) {
    position.for_each_atom([&](const Atom& atom) {
      if (atom.kind != Atom::Kind::Lookup) return;
      const Value check = &nodes_.at(atom.id);
      if (std::find(node.operands.begin() + fixed, node.operands.end(), check) == node.operands.end()) {
        node.operands.push_back(check);
      }
    });
  }
}

Value Graph::reindex(Value x, Shape shape, Index map) {
  ensure(std::ssize(map) == x->rank(), "a map has a position for each axis");
  for (int i = 0; i < x->rank(); ++i) {
    if (x->shape[i] == 1 && !map[i].is_constant()) {
      // A lookup stays, because its Check must run.
      bool looks_up = false;
      map[i].for_each_atom([&](const Atom& atom) { looks_up |= atom.kind == Atom::Kind::Lookup; });
      if (!looks_up) map[i] = 0;
    }
  }
  if (shape == x->shape && map == axes_of(shape)) return x;
  Node node{.kind = Kind::Reindex,
            .dtype = x->dtype,
            .shape = std::move(shape),
            .operands = {x},
            .map = std::move(map)};
  add_lookup_operands(node);
  if (x->kind == Kind::Splat && node.operands.size() == 1)
    return splat(x->dtype, x->number, std::move(node.shape));
  return intern(std::move(node));
}

Value Graph::reindex_padded(Value x, Shape shape, Index map, Number fill) {
  ensure(std::ssize(map) == x->rank(), "a map has a position for each axis");
  const auto inside = [](const Expr& i, const Expr& size) {
    return provably_le(0, i) && provably_le(i + 1, size);
  };
  if (std::ranges::equal(map, x->shape, inside)) return reindex(x, std::move(shape), std::move(map));
  Node node{.kind = Kind::Reindex,
            .dtype = x->dtype,
            .shape = std::move(shape),
            .operands = {x},
            .map = std::move(map),
            .number = number_as(x->dtype, fill),
            .padded = true};
  add_lookup_operands(node);
  return intern(std::move(node));
}

Value Graph::reshape(Value x, Shape shape) {
  if (shape == x->shape) return x;
  const Expr before = element_count(x->shape);
  const Expr after = element_count(shape);
  if (before.is_constant() && after.is_constant() && before != after) {
    fail("cannot reshape {} to {}", str(x->shape), str(shape));
  }
  require_equal(before, after, "element counts differ");
  x = strip_reshapes(x);
  if (shape == x->shape) return x;
  Index map = unflatten(flatten(axes_of(shape), shape), x->shape);
  return reindex(x, std::move(shape), std::move(map));
}

Value Graph::transposed(Value x) {
  Shape shape = x->shape;
  std::swap(shape.back(), shape.end()[-2]);
  Index map = axes_of(shape);
  std::swap(map.back(), map.end()[-2]);
  return reindex(x, std::move(shape), std::move(map));
}

Value Graph::concat(std::vector<Value> pieces, int axis) {
  ensure(!pieces.empty() && axis >= 0 && axis < pieces[0]->rank(), "there is an axis to join along");
  const Value first = pieces[0];
  Shape shape = first->shape;
  Expr total = 0;
  for (const Value piece : pieces) {
    if (piece->dtype != first->dtype)
      fail("element types differ: {} and {}", name_of(first->dtype), name_of(piece->dtype));
    if (piece->rank() != first->rank()) fail("ranks differ: {} and {}", str(first->shape), str(piece->shape));
    shape[axis] = piece->shape[axis];
    require_same_shape(shape, piece->shape, "shapes differ");
    total = total + piece->shape[axis];
  }
  shape[axis] = total;
  std::erase_if(pieces, [&](Value piece) { return piece->shape[axis] == 0; });
  if (pieces.size() <= 1) return pieces.empty() ? first : pieces[0];
  return intern({.kind = Kind::Concat,
                 .dtype = first->dtype,
                 .shape = std::move(shape),
                 .operands = std::move(pieces),
                 .slot = axis});
}

Value Graph::reduce(Op op, Value x, int trailing_axes, DType dtype) {
  ensure(is_associative(op), "a reduction is associative");
  ensure(trailing_axes >= 0 && trailing_axes <= x->rank(), "a reduction's axes exist");
  if (!(is_float(x->dtype) && is_float(dtype))) x = cast(x, dtype);
  const auto kept = leading_axes(x, trailing_axes);
  return intern({.kind = Kind::Reduce,
                 .dtype = dtype,
                 .shape = {kept.begin(), kept.end()},
                 .operands = {x},
                 .op = op,
                 .slot = trailing_axes});
}

Value Graph::scatter(Value base, Value updates, Index map, Op combine) {
  ensure(combine == kOverwrite || is_associative(combine), "a scatter overwrites or combines");
  ensure(std::ssize(map) == base->rank(), "a map has a position for each axis");
  if (base->dtype != updates->dtype)
    fail("element types differ: {} and {}", name_of(base->dtype), name_of(updates->dtype));
  if (combine == kOverwrite && updates->shape == base->shape && map == axes_of(base->shape)) return updates;
  Node node{.kind = Kind::Scatter,
            .dtype = base->dtype,
            .shape = base->shape,
            .operands = {base, updates},
            .op = combine,
            .map = std::move(map)};
  add_lookup_operands(node);
  if ((combine == Op::Add || combine == Op::Mul) && is_narrow_float(node.dtype) && node.operands.size() > 2) {
    // Indices may repeat, and sums accumulate in f32.
    return cast(scatter(cast(base, DType::F32), cast(updates, DType::F32), std::move(node.map), combine),
                node.dtype);
  }
  return intern(std::move(node));
}

Value Graph::table(Value entries, Index map, Value codes) {
  ensure(std::ssize(map) + 1 == entries->rank(), "a map has a position for each axis but the last");
  if (is_float(codes->dtype)) fail("indices must be integers, not {}", name_of(codes->dtype));
  require_le(1, entries->shape.back(), "a table is empty");
  for (std::size_t i = 0; i < map.size(); ++i) {
    if (entries->shape[i] == 1) map[i] = 0;
  }
  return intern({.kind = Kind::Table,
                 .dtype = entries->dtype,
                 .shape = codes->shape,
                 .operands = {entries, codes},
                 .map = std::move(map)});
}

Value Graph::scan(Op op, Value x, DType dtype) {
  ensure(is_associative(op) && x->rank() > 0, "a scan is associative, and has an axis");
  // Only f32, f64 and i64 are scanned. Wrapping an integer afterwards gives the same.
  const bool in_f64 = dtype == DType::F64 || x->dtype == DType::F64;
  const DType wide = !is_float(dtype) ? DType::I64 : in_f64 ? DType::F64 : DType::F32;
  if (dtype == DType::Bool) op = op == Op::Add || op == Op::Max ? Op::Max : Op::Min;
  x = cast(is_float(dtype) ? x : cast(x, dtype), wide);
  return cast(intern({.kind = Kind::Scan, .dtype = wide, .shape = x->shape, .operands = {x}, .op = op}),
              dtype);
}

Value Graph::argsort(Value x, const Expr& count, bool descending) {
  ensure(x->rank() > 0, "a sort has an axis");
  require_le(count, x->shape.back(), "there are too few elements to choose from");
  Shape shape = x->shape;
  shape.back() = count;
  const DType wide = is_narrow_float(x->dtype) ? DType::F32 : is_float(x->dtype) ? x->dtype : DType::I64;
  return intern({.kind = Kind::Sort,
                 .dtype = DType::I64,
                 .shape = std::move(shape),
                 .operands = {cast(x, wide)},
                 .op = descending ? Op::Max : Op::Min});
}

Value Graph::contract(Value a, Value b, DType dtype) {
  ensure(a->rank() >= 2 && b->rank() >= 2, "a product's operands are matrices");
  std::vector<Value> operands{a, b};
  require_floats(operands, dtype);
  require_same_shape(leading_axes(a, 2), leading_axes(b, 2), "batch sizes differ");
  require_equal(a->shape.back(), b->shape.back(), "inner sizes differ");
  Shape shape = a->shape;
  shape.back() = size_from_end(b, 2);
  return intern(
      {.kind = Kind::Contract, .dtype = dtype, .shape = std::move(shape), .operands = std::move(operands)});
}

Value Graph::attention(Value q, Value k, Value v, Value scale, Value mask, DType dtype, double masked_row,
                       bool replaces_scores) {
  ensure(q->rank() >= 2 && k->rank() >= 2 && v->rank() >= 2 && scale->rank() == 0,
         "attention has matrices and a scale");
  std::vector<Value> operands{q, k, v, scale};
  require_same_shape(leading_axes(q, 2), leading_axes(k, 2), "batch sizes differ");
  require_same_shape(leading_axes(k, 1), leading_axes(v, 1), "keys and values differ in number");
  require_equal(q->shape.back(), k->shape.back(), "queries and keys differ in width");
  Shape shape = q->shape;
  if (mask) {
    shape.back() = size_from_end(k, 2);
    require_same_shape(mask->shape, shape, "the mask does not fit the scores");
    operands.push_back(mask);
  }
  require_floats(operands, dtype);
  shape.back() = v->shape.back();
  return intern({.kind = Kind::Attention,
                 .dtype = dtype,
                 .shape = std::move(shape),
                 .operands = std::move(operands),
                 .slot = replaces_scores ? kReplacesScores : 0,
                 .number = masked_row});
}

Expr Graph::lookup(Value indices, std::span<const Expr> index, const Expr& limit, bool from_end) {
  if (!is_integer(indices->dtype)) fail("indices must be integers, not {}", name_of(indices->dtype));
  ensure(std::ssize(index) == indices->rank(), "an index has a position for each axis");
  Value x = cast(indices, DType::I64);
  if (from_end) {
    // An index below -limit is left alone, so that the error shows what the caller passed.
    const Value zero = splat(DType::I64, std::int64_t{0}, x->shape);
    const Value wrapped = elementwise(Op::Add, {x, position(limit, x->shape)}, DType::I64);
    const Value wraps = elementwise(Op::And,
                                    {elementwise(Op::Less, {x, zero}, DType::Bool),
                                     elementwise(Op::LessEqual, {zero, wrapped}, DType::Bool)},
                                    DType::Bool);
    x = elementwise(Op::Select, {wraps, wrapped, x}, DType::I64);
  }
  const Value check =
      intern({.kind = Kind::Check, .dtype = DType::I64, .shape = x->shape, .operands = {x}, .map = {limit}});
  return Expr::lookup(check->id, flatten(index, x->shape), limit);
}

Value Graph::checked_divisor(Value x) {
  ensure(!is_float(x->dtype), "only integer divisors are checked");
  return cast(
      intern(
          {.kind = Kind::Check, .dtype = DType::I64, .shape = x->shape, .operands = {cast(x, DType::I64)}}),
      x->dtype);
}

}  // namespace tidemill::ir
