#include "codegen/term_emitter.h"

#include <array>
#include <bit>

#include "codegen/conversions.h"
#include "codegen/elementwise.h"

#include "codegen/shuffles.h"

namespace tidemill::codegen {

using ir::Expr;
using schedule::Term;

TermEmitter::TermEmitter(Function& function, const schedule::Nest& nest, Addressing& addressing,
                         int native_lanes)
    : function_(function),
      nest_(nest),
      addressing_(addressing),
      native_lanes_(native_lanes),
      free_axes_(schedule::free_axes(nest)),
      values_(nest.terms.size()) {}

Value TermEmitter::emit(int term) {
  if (!values_[term]) define(term, compute_or_reuse(term));
  return values_[term].value_or(Value{});
}

void TermEmitter::define(int term, const Value& value) {
  values_[term] = value;
  emitted_.push_back(term);
}

void TermEmitter::store(Value x) {
  const schedule::Nest::Store& place = *nest_.store;
  if (place.combine != ir::kOverwrite) {
    const Value before = addressing_.load(place.slot, memory_scalar(place.dtype), place.offset, false);
    const DType held = nest_.terms[nest_.root].dtype;
    x = apply(place.combine, std::array{decode(before, place.dtype), x}, held, held);
  }
  addressing_.store(place.slot, encode(x, place.dtype), place.offset);
}

void TermEmitter::prefetch_rows(int distance) {
  ahead_ = {schedule::kRow, nest_.rows, distance, !nest_.has(Term::Kind::Guard)};
}

void TermEmitter::prefetch(int slot, DType stored, const Expr& offset) {
  if (ahead_) addressing_.prefetch(slot, memory_scalar(stored), offset, *ahead_);
}

void TermEmitter::scoped(const Function::Body& body) {
  const std::size_t kept = emitted_.size();
  body();
  for (; emitted_.size() > kept; emitted_.pop_back()) values_[emitted_.back()].reset();
}

void TermEmitter::hoist(int term, std::uint64_t axes) {
  std::vector<bool> needed(term + 1);
  needed[term] = true;
  for (int i = term; i >= 0; --i) {
    const Term& inner = nest_.terms[i];
    if (!needed[i] || values_[i]) continue;
    if ((free_axes_[i] & axes) == 0) {
      emit(i);
    } else if (inner.kind != Term::Kind::Guard) {
      for (const Expr& axis : inner.axes) axes |= std::uint64_t{1} << schedule::axis_id(axis);
      for (const int operand : inner.operands) needed[operand] = true;
    }
  }
}

void TermEmitter::sweep(const Expr& axis, const Value& begin, const Value& end, std::span<const int> widths,
                        const std::function<void(int)>& body) {
  if (axis.is_constant()) return scoped([&] { body(1); });
  Expr left = schedule::extent_of(axis);
  Value from = begin;
  for (const int lanes : widths) {
    if (ir::provably_le(left, lanes - 1)) continue;
    if (lanes == 1 && widths.size() > 1 && addressing_.has_masks()) {
      const int width = widths.end()[-2];
      return part_of_vector(axis, width, width, from / width, end - from, left, body);
    }
    const int shift = std::countr_zero(static_cast<unsigned>(lanes));
    const Value vectors = end >> shift;
    function_.loop(from >> shift, vectors, 1, [&](const Value& vector) {
      scoped([&] { addressing_.spread(axis, lanes, lanes, vector, [&] { body(lanes); }); });
    });
    from = vectors << shift;
    left = left % lanes;
  }
}

void TermEmitter::cover(const Expr& axis, const Value& begin, const Value& end, std::span<const int> widths,
                        const std::function<void(int)>& body) {
  const int lanes = widths.front();
  const auto narrower = [&] {
    if (widths[1] > 1 || !addressing_.has_masks()) return cover(axis, begin, end, widths.subspan(1), body);
    part_of_vector(axis, lanes, 1, begin, end - begin, schedule::extent_of(axis), body);
  };
  if (widths.size() > 1 && ir::provably_le(schedule::extent_of(axis), lanes - 1)) return narrower();
  const auto in_vectors = [&] {
    function_.loop(begin, end, lanes, [&](const Value& position) {
      scoped(
          [&] { addressing_.spread(axis, lanes, 1, smaller(position, end - lanes), [&] { body(lanes); }); });
    });
  };
  if (widths.size() == 1) return in_vectors();
  function_.when(end - begin >= lanes, in_vectors, narrower);
}

void TermEmitter::part_of_vector(const Expr& axis, int lanes, int step, const Value& vector,
                                 const Value& count, const Expr& left, const std::function<void(int)>& body) {
  const auto most = static_cast<int>(std::min<std::int64_t>(left.range().high, lanes - 1));
  function_.when(count > 0, [&] {
    scoped([&] { addressing_.spread_partly(axis, lanes, step, vector, count, most, [&] { body(lanes); }); });
  });
}

Value TermEmitter::compute_or_reuse(int term) {
  if (!reuse_) return compute(nest_.terms[term]);
  const auto& [reuse, memory] = *reuse_;
  const Type type{Scalar::F32, addressing_.lanes()};
  if (term == reuse.reader)
    return load_lanes(type, memory, addressing_.position(schedule::kColumn), addressing_.live());
  Value x = compute(nest_.terms[term]);
  if (term == reuse.kept)
    store_lanes(broadcast(x, type.lanes), memory, addressing_.position(reuse.axis), addressing_.live());
  return x;
}

Value TermEmitter::compute(const Term& term) {
  switch (term.kind) {
    case Term::Kind::Constant:
      return function_.constant(register_scalar(term.dtype),
                                is_float(term.dtype) ? Operand(std::bit_cast<double>(term.bits)) : term.bits);
    case Term::Kind::Position: return addressing_.value(term.expr);
    case Term::Kind::Load:
      prefetch(term.slot, term.stored, term.expr);
      return decode(addressing_.load(term.slot, memory_scalar(term.stored), term.expr), term.stored);
    case Term::Kind::Entry: return entry(term);
    case Term::Kind::Encode: return encode(emit(term.operands[0]), term.stored);
    case Term::Kind::Decode: return decode(emit(term.operands[0]), term.stored);
    case Term::Kind::Sums: return sums();
    case Term::Kind::Round: return round_to(emit(term.operands[0]), term.stored);
    case Term::Kind::Guard: return guard(term);
    case Term::Kind::Reduce: return reduce(term, 0);
    case Term::Kind::Apply: break;
  }
  std::vector<Value> operands;
  operands.reserve(term.operands.size());
  for (const int operand : term.operands) operands.push_back(emit(operand));

  return apply(term.op, operands, nest_.terms[term.operands.back()].dtype, term.dtype);
}

Value TermEmitter::entry(const Term& term) {
  const Value code = emit(term.operands[0]);
  const Scalar element = memory_scalar(term.stored);
  const Value first = addressing_.value(term.expr);
  const Value base = addressing_.buffer(term.slot);
  const int lanes = code.type.lanes;
  const auto widened = [&](const Value& x) {
    return cast(x, nest_.terms[term.operands[0]].dtype, DType::I64);
  };
  const auto lane_by_lane = [&] {
    const Value offsets = addressing_.within_mask(first + widened(code));
    std::vector<Value> entries;
    entries.reserve(offsets.type.lanes);
    for (int i = 0; i < offsets.type.lanes; ++i)
      entries.push_back(load(element, base, lane(offsets, i), true));
    return decode(from_lanes(entries), term.stored);
  };
  // NEON has no instruction that LLVM would choose for a permutation.
  const bool permutes = native_lanes_ >= 8 && lanes >= native_lanes_ && !function_.on_gpu() &&
                        term.bits > 1 && size_of(term.dtype) == 4 && first.type.lanes == 1 &&
                        !addressing_.is_masked();
  if (!permutes) return lane_by_lane();
  // AVX-512 permutes 16-bit entries too, and holds twice as many.
  if (function_.has_avx512 && size_of(term.stored) == 2 && term.bits > native_lanes_ && term.bits <= 256) {
    const int width = 2 * native_lanes_;
    const Value table = bitcast(load({element, static_cast<int>(term.bits)}, base, first, true), Scalar::I16);
    const Value codes = convert("trunc", code, Scalar::I16);
    const Value whole = shuffle(codes, codes, std::max(lanes, width), [&](int i) { return i % lanes; });
    return decode(bitcast(slice(permute(table, whole, width), 0, lanes), element), term.stored);
  }
  const auto among = [&](const Value& start, int count, const Value& positions) {
    return permute(decode(load({element, count}, base, start, true), term.stored), positions, native_lanes_);
  };
  if (term.bits <= std::max(4 * native_lanes_, lanes)) return among(first, static_cast<int>(term.bits), code);
  // Neighbours often want entries that lie side by side, as a sparse weight's do.
  const Value least = smaller(lane(code, 0), term.bits - lanes);
  const Variable result(function_.constant({register_scalar(term.dtype), lanes}, 0));
  function_.when(
      all_lanes(compare("ult", "", code - least, lanes)),
      [&] { result.set(among(first + widened(least), lanes, code - least)); },
      [&] { result.set(lane_by_lane()); });
  return result.get();
}

Value TermEmitter::guard(const Term& term) {
  const Value inside = addressing_.not_negative(term.expr);
  const Variable result(function_.constant({register_scalar(term.dtype), addressing_.lanes()}, 0));
  const auto side = [&](int which) {
    return [&, which] { scoped([&] { result.set(emit(term.operands[which])); }); };
  };
  const auto both_sides = [&] {
    addressing_.masked(inside, side(0));
    const Value first = result.get();
    addressing_.masked(inside ^ -1, side(1));
    result.set(select(inside, first, result.get()));
  };
  if (inside.type.lanes == 1) {
    function_.when(inside, side(0), side(1));
  } else if (addressing_.is_masked()) {
    both_sides();
  } else {
    // Only the vectors that straddle an edge pay for masks.
    const Addressing::Signs signs = addressing_.signs(term.expr);
    function_.when(signs.none_negative, side(0),
                   [&] { function_.when(signs.all_negative, side(1), both_sides); });
  }
  return result.get();
}

// A window's few taps are unrolled, which folds their offsets.
std::int64_t TermEmitter::unrolled_taps(const Term& reduction, bool takes_lanes) const {
  constexpr int kFewTaps = 25;
  constexpr std::size_t kSmallNest = 48;
  const Expr extent = schedule::extent_of(reduction.axes[0]);
  const bool unrolls =
      extent.is_constant() && reduction.axes.size() == 1 && nest_.terms.size() <= kSmallNest &&
      extent.constant() <= (takes_lanes ? (addressing_.has_masks() ? 2 : native_lanes_ - 1) : kFewTaps) &&
      !nest_.has(Term::Kind::Guard);
  return unrolls ? extent.constant() : 0;
}

void TermEmitter::hoist_taps() {
  for (const Term& reduction : nest_.terms) {
    const std::int64_t taps = reduction.kind == Term::Kind::Reduce ? unrolled_taps(reduction, false) : 0;
    for (int load = 0; taps > 0 && load < std::ssize(nest_.terms); ++load) {
      const int axis = schedule::axis_id(reduction.axes[0]);
      const std::uint64_t others = free_axes_[load] & ~(1ULL << schedule::kRow | 1ULL << schedule::kBatch);
      if (nest_.terms[load].kind != Term::Kind::Load || others != 1ULL << axis) continue;
      for (std::int64_t tap = 0; tap < taps; ++tap) {
        addressing_.bind(axis, function_.constant(Scalar::I64, tap));
        tap_loads_[load].push_back(compute(nest_.terms[load]));
      }
    }
  }
}

void TermEmitter::take_tap(const Term& reduction, std::int64_t tap, const Variable& total) {
  for (const auto& [load, values] : tap_loads_) {
    if ((free_axes_[load] >> schedule::axis_id(reduction.axes[0]) & 1) != 0) define(load, values[tap]);
  }
  const Term& element = nest_.terms[reduction.operands[0]];
  if (reduction.op == ir::Op::Add && is_float(reduction.dtype) && element.kind == Term::Kind::Apply &&
      element.op == ir::Op::Mul) {
    const Value factor = emit(element.operands[0]);
    return total.set(fma(factor, emit(element.operands[1]), total.get()));
  }
  total.set(accumulate(reduction.op, total.get(), emit(reduction.operands[0]), reduction.dtype));
}

Value TermEmitter::reduce(const Term& term, std::size_t level) {
  if (level == term.axes.size()) return emit(term.operands[0]);
  std::uint64_t inner_axes = 0;
  for (const Expr& axis : std::span(term.axes).subspan(level))
    inner_axes |= std::uint64_t{1} << schedule::axis_id(axis);
  hoist(term.operands[0], inner_axes);

  const Expr& axis = term.axes[level];
  const int outer_lanes = addressing_.lanes();
  const bool takes_lanes = native_lanes_ > 1 && outer_lanes == 1 && level + 1 == term.axes.size();
  // Four vectors at a time hide the latency of the additions.
  const std::vector<int> widths =
      takes_lanes ? std::vector{4 * native_lanes_, native_lanes_, 1} : std::vector{1};
  const auto combine = [&](const Value& a, const Value& b) { return accumulate(term.op, a, b, term.dtype); };
  const auto start = [&](int lanes) {
    return Variable(identity(function_, term.op, term.dtype, lanes * outer_lanes));
  };

  const Variable total = start(1);
  if (const std::int64_t taps = unrolled_taps(term, takes_lanes); taps > 0) {
    // Several chains hide the latency of the additions.
    constexpr int kLongestChain = 9;
    std::vector chains{total};
    while (std::ssize(chains) * kLongestChain < taps) chains.push_back(start(1));
    for (std::int64_t tap = 0; tap < taps; ++tap) {
      addressing_.bind(schedule::axis_id(axis), function_.constant(Scalar::I64, tap));
      scoped([&] { take_tap(term, tap, chains[tap % chains.size()]); });
    }
    for (const Variable& chain : std::span(chains).subspan(1)) total.set(combine(total.get(), chain.get()));
    return total.get();
  }
  const Expr extent = schedule::extent_of(axis);
  const auto add_run = [&](const Value& begin, const Value& end) {
    std::map<int, Variable> partial;
    for (const int lanes : widths) partial.emplace(lanes, start(lanes));
    sweep(axis, begin, end, widths, [&](int lanes) {
      Value element = reduce(term, level + 1);
      if (const std::optional<Value> live = addressing_.live(); live && takes_lanes)
        element = select(*live, element, identity(function_, term.op, term.dtype, lanes));
      partial.at(lanes).set(combine(partial.at(lanes).get(), element));
    });
    Value sum = partial.at(widths[0]).get();
    for (const int lanes : std::span(widths).subspan(1))
      sum = combine(fold(sum, lanes, combine), partial.at(lanes).get());
    total.set(combine(total.get(), sum));
  };
  // Summing in runs keeps the rounding error of a long sum near that of a short one.
  const std::int64_t run = std::int64_t{256} * widths[0];
  const Value end = addressing_.value(extent);
  if (ir::provably_le(extent, run)) {
    add_run(function_.constant(Scalar::I64, 0), end);
  } else {
    function_.loop(0, end, run, [&](const Value& begin) { add_run(begin, smaller(begin + run, end)); });
  }
  return total.get();
}

}  // namespace tidemill::codegen
