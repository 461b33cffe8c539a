#include "codegen/addressing.h"

#include <algorithm>
#include <bit>

#include "codegen/shuffles.h"
#include "ir/polynomial.h"
#include "schedule/nest.h"

namespace tidemill::codegen {
namespace {

using ir::Atom;
using ir::Expr;

constexpr int kVectorAxis = 62;
constexpr int kLaneAxis = 63;

using schedule::kWidestStride;

bool looks_up(const Expr& expr) {
  bool found = false;
  expr.for_each_atom([&](const Atom& atom) { found |= atom.kind == Atom::Kind::Lookup; });
  return found;
}

bool depends_on_lane_alone(const Expr& expr) {
  bool alone = true;
  expr.for_each_atom([&](const Atom& atom) {
    alone &= atom.kind > Atom::Kind::Lookup || (atom.kind == Atom::Kind::Axis && atom.id == kLaneAxis);
  });
  return alone;
}

}  // namespace

void Addressing::spread(const Expr& axis, int lanes, int step, const Value& vector,
                        const Function::Body& body) {
  const Atom& atom = *axis.as_atom();
  if (lanes == 1) {
    bind(atom.id, vector);
    return body();
  }
  bind(kVectorAxis, vector);
  bind(atom.id, vector * step);
  spread_axis_ = atom.id;
  spread_position_ = Expr::axis(kVectorAxis, (atom.b - (partial_ ? 1 : lanes)) / step + 1) * step +
                     Expr::axis(kLaneAxis, lanes);
  lanes_ = lanes;
  body();
  lanes_ = 1;
}

void Addressing::spread_partly(const Expr& axis, int lanes, int step, const Value& vector, const Value& count,
                               int most, const Function::Body& body) {
  partial_ = {count, first_lanes(count, lanes), most};
  spread(axis, lanes, step, vector, body);
  partial_.reset();
}

void Addressing::masked(const Value& mask, const Function::Body& body) {
  const std::optional<Value> outer = mask_;
  mask_ = outer ? *outer & mask : mask;
  body();
  mask_ = outer;
}

Value Addressing::wanted_lanes() const {
  Value wanted = buffers_.function->constant({Scalar::I1, lanes_}, -1);
  if (mask_) wanted = wanted & *mask_;
  return partial_ ? wanted & partial_->live : wanted;
}

Expr Addressing::in_lanes(const Expr& expr) const {
  return lanes_ == 1 ? expr : expr.with_axis(spread_axis_, spread_position_);
}

Addressing::Parts Addressing::split(const Expr& expr) const {
  Parts parts{expr.constant(), std::vector<std::int64_t>(lanes_), 0};
  for (const ir::Monomial& monomial : expr.terms()) {
    const Expr term = ir::expr_of(monomial);
    if (!term.uses_axis(kLaneAxis)) {
      parts.shared = parts.shared + term;
    } else if (depends_on_lane_alone(term)) {
      for (int i = 0; i < lanes_; ++i) parts.steps[i] += term.evaluate([&](const Atom&) { return i; });
    } else {
      parts.scattered = parts.scattered + term;
    }
  }
  return parts;
}

int Addressing::aligned(const Expr& offset, int lanes) const {
  if (!buffers_.function->on_gpu()) return 1;
  std::int64_t bits = lanes | offset.constant();
  for (const ir::Monomial& monomial : offset.terms()) bits |= monomial.coefficient;
  return static_cast<int>(bits & -bits);
}

std::int64_t Addressing::Parts::stride() const {
  const std::int64_t first = steps.size() > 1 ? steps[1] : 1;
  const auto is_uneven = [&](std::int64_t a, std::int64_t b) { return b != a + first; };
  return scattered == 0 && steps[0] == 0 && std::ranges::adjacent_find(steps, is_uneven) == steps.end()
             ? first
             : 0;
}

Value Addressing::emit(const Expr& expr) {
  Function& function = *buffers_.function;
  Value scalars = function.constant(Scalar::I64, expr.constant());
  std::optional<Value> vectors;
  for (const ir::Monomial& monomial : expr.terms()) {
    Value product = emit(monomial.factors[0]);
    for (const Atom& atom : std::span(monomial.factors).subspan(1)) product = product * emit(atom);
    if (monomial.coefficient != 1) product = product * monomial.coefficient;
    if (product.type.lanes == 1) {
      scalars = scalars + product;
    } else {
      vectors = vectors ? *vectors + product : product;
    }
  }
  return vectors ? *vectors + scalars : scalars;
}

Value Addressing::emit(const Atom& atom) {
  switch (atom.kind) {
    case Atom::Kind::Symbol: return codegen::load(Scalar::I64, symbols_, atom.id, true);
    case Atom::Kind::Axis:
      return atom.id == kLaneAxis ? lane_numbers(*buffers_.function, {Scalar::I64, lanes_})
                                  : position(atom.id);
    case Atom::Kind::Lookup: return read(atom.id, Scalar::I64, atom.a, true);
    default: break;
  }
  const Value a = emit(atom.a);
  Value b = emit(atom.b);
  if (atom.kind == Atom::Kind::Min) return smaller(a, b);
  if (atom.kind == Atom::Kind::Max) return larger(a, b);
  const bool may_be_zero = atom.b.range().low < 1;
  const Value divisor = may_be_zero ? larger(b, 1) : b;
  // Rounding down is ~(~a / b) for a negative a.
  const Value flip = atom.a.range().low < 0 ? a >> 63 : a.function->constant(Scalar::I64, 0);
  Value quotient = binary("udiv", "", a ^ flip, divisor) ^ flip;
  if (may_be_zero) quotient = select(b < 1, 0, quotient);
  if (atom.kind == Atom::Kind::Div) return quotient;
  return atom.a.range().low < 0 || may_be_zero ? a - quotient * b : binary("urem", "", a, b);
}

Value Addressing::not_negative(const Expr& expr) {
  if (const Atom* atom = expr.as_atom(); atom && atom->kind == Atom::Kind::Min) {
    const Value first = not_negative(atom->a);
    return first & not_negative(atom->b);
  }
  const Expr spread = in_lanes(expr);
  // Dividing keeps the sign, and drops the lane where the sign changes only between vectors.
  if (const Expr coarse = spread / lanes_; !coarse.uses_axis(kLaneAxis)) return emit(coarse) >= 0;
  // Lanes of 32 bits fill half as many vectors.
  constexpr std::int64_t kFar = 1 << 30;
  const Parts parts = split(spread);
  if (parts.scattered != 0 ||
      std::ranges::any_of(parts.steps, [](std::int64_t step) { return std::abs(step) >= kFar; }))
    return emit(spread) >= 0;
  const Value least = convert("trunc", smaller(larger(emit(-parts.shared), -kFar), kFar), Scalar::I32);
  return least.function->constants(Scalar::I32, parts.steps) >= least;
}

Addressing::Signs Addressing::signs(const Expr& expr) {
  if (const Atom* atom = expr.as_atom(); atom && atom->kind == Atom::Kind::Min) {
    const Signs a = signs(atom->a);
    const Signs b = signs(atom->b);
    return {a.none_negative & b.none_negative, a.all_negative | b.all_negative};
  }
  const Parts parts = split(in_lanes(expr));
  if (parts.scattered != 0) {
    const Value negative = value(expr) < 0;
    return {any_lane(negative) ^ -1, all_lanes(negative)};
  }
  const Value shared = emit(parts.shared);
  const auto [low, high] = std::ranges::minmax(parts.steps);
  return {shared + low >= 0, shared + high < 0};
}

Value Addressing::buffer(int slot) const { return codegen::load(Scalar::Pointer, buffers_, slot, true); }

Value Addressing::load(int slot, Scalar element, const Expr& offset, bool invariant) {
  return read(slot, element, in_lanes(offset), invariant);
}

Value Addressing::read_some_lanes(const Value& base, Scalar element, const Expr& offset, bool invariant) {
  // Under a guard no lane may be wanted, and then an index that they all share may lie outside its buffer.
  if (has_masks_ && !(mask_ && looks_up(offset))) {
    const Parts parts = split(offset);
    if (parts.contiguous()) return load_lanes({element, lanes_}, base, emit(parts.shared), wanted_lanes());
    if (const std::int64_t stride = parts.stride(); !mask_ && stride > 1 && stride <= kWidestStride) {
      const int width = lanes_ * static_cast<int>(std::bit_ceil(static_cast<std::uint64_t>(stride)));
      const Value span = load_lanes({element, width}, base, emit(parts.shared),
                                    first_lanes((partial_->count - 1) * stride + 1, width));
      return shuffle(span, span, lanes_, [&](int i) { return static_cast<int>(i * stride); });
    }
  }
  const Value offsets = within_mask(emit(offset));
  std::vector<Value> elements;
  for (int i = 0; i < (partial_ ? partial_->most : lanes_); ++i)
    elements.push_back(codegen::load(element, base, lane(offsets, i), invariant));
  elements.resize(lanes_, base.function->constant(element, 0));
  return from_lanes(elements);
}

Value Addressing::read(int slot, Scalar element, const Expr& offset, bool invariant) {
  const Value base = buffer(slot);
  const auto load_at = [&](const Value& at, int lanes, int multiple = 1) {
    return codegen::load({element, lanes}, base, at, invariant, multiple);
  };
  if (!mask_ && !offset.uses_axis(kLaneAxis)) return load_at(emit(offset), 1);
  if (mask_ || partial_) return read_some_lanes(base, element, offset, invariant);

  const Parts parts = split(offset);
  const Value shared = emit(parts.shared);
  if (parts.contiguous()) return load_at(shared, lanes_, aligned(parts.shared, lanes_));
  const auto [low, high] = std::ranges::minmax(parts.steps);
  if (parts.scattered == 0 && high > low && high - low < std::int64_t{kWidestStride} * lanes_) {
    // Two overlapping loads cover the span without reading past it.
    const auto width = static_cast<int>(std::bit_floor(static_cast<std::uint64_t>(high - low + 1)));
    const std::int64_t second = high + 1 - width;
    const Value front = load_at(shared + low, width, aligned(parts.shared + low, width));
    return shuffle(front, load_at(shared + second, width), lanes_, [&, low = low](int i) {
      const std::int64_t step = parts.steps[i];
      return static_cast<int>(step - low < width ? step - low : width + step - second);
    });
  }
  std::vector<Value> elements;
  elements.reserve(lanes_);
  for (int i = 0; i < lanes_; ++i)
    elements.push_back(load_at(shared + emit(parts.scattered.with_axis(kLaneAxis, i) + parts.steps[i]), 1));
  return from_lanes(elements);
}

void Addressing::store(int slot, const Value& x, const Expr& offset) {
  const Value base = buffer(slot);
  const Parts parts = split(in_lanes(offset));
  const Value shared = emit(parts.shared);
  if (parts.contiguous() && !partial_)
    return codegen::store(broadcast(x, lanes_), base, shared, aligned(parts.shared, lanes_));
  if (parts.contiguous()) return store_lanes(broadcast(x, lanes_), base, shared, live());
  for (int i = 0; i < (partial_ ? partial_->most : lanes_); ++i) {
    const auto put = [&] {
      codegen::store(lane(x, i), base,
                     shared + emit(parts.scattered.with_axis(kLaneAxis, i) + parts.steps[i]));
    };
    partial_ ? base.function->when(partial_->count > i, put) : put();
  }
}

void Addressing::prefetch(int slot, Scalar element, const Expr& offset, const Ahead& ahead) {
  const Expr spread = in_lanes(offset);
  const bool is_indirect = looks_up(spread);
  if (mask_ || (is_indirect && !ahead.may_look_up) || !spread.uses_axis(ahead.axis) ||
      !spread.uses_axis(kLaneAxis))
    return;
  const Value here = position(ahead.axis);
  bind(ahead.axis,
       is_indirect ? smaller(here + ahead.distance, emit(ahead.extent - 1)) : here + ahead.distance);
  codegen::prefetch(element_address(buffer(slot), element, emit(spread.with_axis(kLaneAxis, 0))));
  bind(ahead.axis, here);
}

}  // namespace tidemill::codegen
