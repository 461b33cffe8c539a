#include "schedule/fuser.h"

#include <algorithm>
#include <bit>

#include "support/error.h"

namespace tidemill::schedule {
namespace {

using ir::Index;
using ir::Kind;
using ir::Op;
using ir::Value;

DType held_as(DType dtype) { return is_narrow_float(dtype) ? DType::F32 : dtype; }

bool holds_exactly(DType wide, DType narrow) {
  return wide == narrow || (size_of(narrow) == 1 && is_half(wide));
}

std::shared_ptr<const Index> share(Index index) { return std::make_shared<const Index>(std::move(index)); }

}  // namespace

Index Fuser::axes(std::span<const Expr> shape) {
  Index axes;
  for (const Expr& size : shape) axes.push_back(Expr::axis(next_axis_++, size));
  return axes;
}

Kernel Fuser::fetch(Value x, const Index& index) && {
  return std::move(*this).finish(convert(read(x, share(index)).term, DType::F32));
}

Kernel Fuser::store(Value x, const Index& index, Value target, const Expr& offset, Op combine) && {
  target_ = target;
  int root = read(x, share(index)).term;
  // The store rounds.
  const Term& last = kernel_.nest.terms[root];
  if (last.kind == Term::Kind::Round && last.stored == target->dtype && combine == ir::kOverwrite)
    root = last.operands[0];
  const int slot = kernel_.slot_for(target->id);
  kernel_.nest.store = Nest::Store{slot, target->dtype, localize(offset), combine};
  return std::move(*this).finish(root);
}

Kernel Fuser::finish(int root) && {
  kernel_.nest.root = root;
  return std::move(kernel_);
}

Fuser::Fused Fuser::read(Value x, const SharedIndex& index) {
  for (auto [it, end] = fused_.equal_range(x->id); it != end; ++it) {
    if (it->second.first == index || *it->second.first == *index) return it->second.second;
  }
  const Value behind = context_.facts.behind_reshapes(x);
  const auto in_memory = [&](Value node) { return context_.stored[node->id] && node != target_; };
  const Fused fused = in_memory(x)        ? load(x, ir::flatten(*index, x->shape))
                      : in_memory(behind) ? load(behind, ir::flatten(*index, x->shape))
                                          : compute(x, index);
  fused_.emplace(x->id, std::pair(index, fused));
  return fused;
}

Fuser::Fused Fuser::compute(Value x, const SharedIndex& index) {
  switch (x->kind) {
    case Kind::Splat: return constant(x->dtype, x->number);
    case Kind::Position:
      return {
          add({.kind = Term::Kind::Position, .dtype = DType::I64, .expr = localize(x->map[0].at(*index))}),
          DType::I64};
    case Kind::Elementwise: return apply(x, index);
    case Kind::Reindex: return reindex(x, *index);
    case Kind::Table: return entry(x, index);
    case Kind::Concat: return pieces(x, x->operands, *index);
    case Kind::Reduce: return reduce(x, *index);
    case Kind::Check: return read(x->operands[0], index);
    default:
      ensure(is_product(x), "sources and scatters are stored");
      return settle(add({.kind = Term::Kind::Sums, .dtype = DType::F32}), x->dtype);
  }
}

Fuser::Fused Fuser::load(Value stored, const Expr& offset) {
  const Expr local = localize(offset);
  return {add({.kind = Term::Kind::Load,
               .dtype = held_as(stored->dtype),
               .stored = stored->dtype,
               .expr = local,
               .slot = kernel_.slot_for(stored->id)}),
          stored->dtype};
}

Fuser::Fused Fuser::constant(DType dtype, const ir::Number& number) {
  const auto bits = std::visit([](auto value) { return std::bit_cast<std::int64_t>(value); }, number);
  return {add({.kind = Term::Kind::Constant, .dtype = held_as(dtype), .bits = bits}), dtype};
}

Fuser::Fused Fuser::apply(Value x, const SharedIndex& index) {
  std::vector<Fused> operands;
  for (const Value operand : x->operands) operands.push_back(read(operand, index));
  if (x->op == Op::Cast) return cast(operands[0], x->operands[0]->dtype, x->dtype);
  if (x->op == Op::Bitcast) return bitcast(operands[0], x->operands[0]->dtype, x->dtype);
  // A last bit would change these outright: `x == max(x)` must hold somewhere, though only one side was
  // stored.
  if (ir::info(x->op).compares || (x->op >= Op::Floor && x->op <= Op::RoundEven) || x->op == Op::Rem) {
    for (std::size_t i = 0; i < operands.size(); ++i) operands[i] = round(operands[i], x->operands[i]->dtype);
  }

  const bool doubles = x->dtype == DType::F64 || std::ranges::any_of(x->operands, [](Value operand) {
                         return operand->dtype == DType::F64;
                       });
  const DType working = doubles ? DType::F64 : held_as(x->operands.back()->dtype);
  Term term{
      .kind = Term::Kind::Apply, .dtype = ir::info(x->op).compares ? DType::Bool : working, .op = x->op};
  // These only pick an operand or flip its sign, so they leave nothing to round.
  bool exact = x->op == Op::Select || x->op == Op::Min || x->op == Op::Max || x->op == Op::Abs ||
               (x->op == Op::Neg && !is_fp8(x->dtype));
  for (const Fused& operand : operands) {
    const bool is_condition = x->op == Op::Select && term.operands.empty();
    term.operands.push_back(is_condition ? operand.term : convert(operand.term, working));
    exact &= is_condition || operand.exact == x->dtype;
  }
  const int result = add(std::move(term));
  return exact ? Fused{result, x->dtype} : settle(result, x->dtype);
}

Fuser::Fused Fuser::cast(Fused from, DType source, DType dtype) {
  from = round(from, source);
  const int term = convert(from.term, held_as(dtype));
  // A quantised weight reaches a 16-bit float with no rounding, even by way of a wider integer.
  const bool keeps_byte = size_of(from.exact) == 1 && !is_float(from.exact) &&
                          (is_float(dtype) || (is_signed_integer(dtype) && dtype != DType::I8));
  return round({term, term == from.term || keeps_byte ? from.exact : held_as(dtype)}, dtype);
}

Fuser::Fused Fuser::bitcast(Fused from, DType source, DType dtype) {
  const DType bits = size_of(dtype) == 1 ? DType::I8 : DType::I16;
  int term = from.term;
  if (is_narrow_float(source))
    term = add({.kind = Term::Kind::Encode, .dtype = bits, .stored = source, .operands = {term}});
  if (is_narrow_float(dtype))
    return {add({.kind = Term::Kind::Decode, .dtype = DType::F32, .stored = dtype, .operands = {term}}),
            dtype};
  return {add({.kind = Term::Kind::Apply, .dtype = dtype, .op = Op::Bitcast, .operands = {term}}), dtype};
}

Fuser::Fused Fuser::entry(Value x, const SharedIndex& index) {
  const Value entries = context_.facts.behind_reshapes(x->operands[0]);
  const ir::Shape& shape = x->operands[0]->shape;
  const DType given = x->operands[1]->dtype;
  const bool is_short = size_of(given) <= 4 && ir::provably_le(shape.back(), INT32_MAX);
  const DType wide = is_short ? DType::I32 : DType::I64;
  const auto op = [&](Op which, DType dtype, std::vector<int> operands) {
    return add({.kind = Term::Kind::Apply, .dtype = dtype, .op = which, .operands = std::move(operands)});
  };
  const int last =
      convert(add({.kind = Term::Kind::Position, .dtype = DType::I64, .expr = shape.back() - 1}), wide);
  const int code = convert(read(x->operands[1], index).term, wide);
  const int is_negative = op(Op::Less, DType::Bool, {code, constant(wide, std::int64_t{0}).term});
  Index first = x->map;
  first.emplace_back(0);
  return {add({.kind = Term::Kind::Entry,
               .dtype = held_as(x->dtype),
               .stored = x->dtype,
               .operands = {op(Op::Select, wide, {is_negative, last, op(Op::Min, wide, {code, last})})},
               .expr = localize(ir::flatten(first, shape).at(*index)),
               .slot = kernel_.slot_for(entries->id),
               .bits = shape.back().is_constant() ? shape.back().constant() : 0}),
          x->dtype};
}

Fuser::Fused Fuser::reindex(Value x, const Index& index) {
  const Value source = x->operands[0];
  Index position;
  for (const Expr& expr : x->map) position.push_back(expr.at(index));
  if (!x->padded) return read(source, share(std::move(position)));

  const Fused fill = constant(x->dtype, x->number);
  Expr margin = ir::Range::kUnbounded;
  for (int i = 0; i < source->rank(); ++i) {
    // The map's own axes are in range wherever this node is read, so they prove the most.
    if (!ir::provably_le(0, x->map[i])) margin = ir::min(margin, position[i]);
    if (!ir::provably_le(x->map[i] + 1, source->shape[i]))
      margin = ir::min(margin, source->shape[i] - 1 - position[i]);
  }
  return guard(margin, read(source, share(squeezed(std::move(position), source->shape))), fill);
}

Fuser::Fused Fuser::pieces(Value concat, std::span<const Value> parts, Index index) {
  if (parts.size() == 1) return read(parts[0], share(squeezed(std::move(index), parts[0]->shape)));
  const auto front = parts.first(parts.size() / 2);
  const auto back = parts.subspan(front.size());
  Index beyond = index;
  Expr& past_front = beyond[concat->slot];
  for (const Value part : front) past_front = past_front - part->shape[concat->slot];
  if (ir::provably_le(0, past_front)) return pieces(concat, back, beyond);
  const Fused in_front = pieces(concat, front, index);
  if (ir::provably_le(past_front, -1)) return in_front;
  const Fused in_back = pieces(concat, back, beyond);
  if (!interleaves(concat)) return guard(past_front, in_back, in_front);

  const int position = add({.kind = Term::Kind::Position, .dtype = DType::I64, .expr = localize(past_front)});
  const int is_front = add({.kind = Term::Kind::Apply,
                            .dtype = DType::Bool,
                            .op = Op::Less,
                            .operands = {position, constant(DType::I64, std::int64_t{0}).term}});
  const DType held = held_as(concat->dtype);
  return {add({.kind = Term::Kind::Apply,
               .dtype = held,
               .op = Op::Select,
               .operands = {is_front, in_front.term, in_back.term}}),
          in_front.exact == in_back.exact ? in_front.exact : held};
}

Fuser::Fused Fuser::guard(const Expr& condition, Fused inside, Fused outside) {
  const DType held = kernel_.nest.terms[inside.term].dtype;
  return {add({.kind = Term::Kind::Guard,
               .dtype = held,
               .operands = {inside.term, outside.term},
               .expr = localize(condition)}),
          inside.exact == outside.exact ? inside.exact : held};
}

Fuser::Fused Fuser::reduce(Value x, Index index) {
  const Value source = x->operands[0];
  Index summed = axes(std::span(source->shape).last(x->slot));
  index.insert(index.end(), summed.begin(), summed.end());
  std::erase(summed, 0);
  const DType working = source->dtype == DType::F64 ? DType::F64 : held_as(x->dtype);
  const int element = convert(read(source, share(std::move(index))).term, working);
  if (summed.empty()) return settle(element, x->dtype);
  return settle(
      add({.kind = Term::Kind::Reduce, .dtype = working, .op = x->op, .operands = {element}, .axes = summed}),
      x->dtype);
}

Fuser::Fused Fuser::settle(int term, DType dtype) {
  const Fused value{convert(term, held_as(dtype)), held_as(dtype)};
  return is_fp8(dtype) || context_.precision == Precision::Exact ? round(value, dtype) : value;
}

Fuser::Fused Fuser::round(Fused value, DType dtype) {
  if (!is_narrow_float(dtype) || holds_exactly(dtype, value.exact)) return value;
  return {add({.kind = Term::Kind::Round, .dtype = DType::F32, .stored = dtype, .operands = {value.term}}),
          dtype};
}

int Fuser::convert(int term, DType dtype) {
  if (kernel_.nest.terms[term].dtype == dtype) return term;
  return add({.kind = Term::Kind::Apply, .dtype = dtype, .op = Op::Cast, .operands = {term}});
}

int Fuser::add(Term term) {
  std::vector<Term>& terms = kernel_.nest.terms;
  const std::uint64_t hash = term.hash();
  for (auto [it, end] = interned_.equal_range(hash); it != end; ++it) {
    if (terms[it->second] == term) return it->second;
  }
  terms.push_back(std::move(term));
  return interned_.emplace(hash, static_cast<int>(terms.size()) - 1)->second;
}

Expr Fuser::localize(const Expr& expr) {
  return expr.rewrite([&](const ir::Atom& atom) -> std::optional<Expr> {
    if (atom.kind != ir::Atom::Kind::Lookup) return std::nullopt;
    return Expr::lookup(kernel_.slot_for(atom.id), atom.a, atom.b);
  });
}

}  // namespace tidemill::schedule
