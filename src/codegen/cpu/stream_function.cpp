#include "codegen/cpu/stream_function.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "codegen/cpu/multiply_routines.h"
#include "codegen/cpu/region_function.h"
#include "codegen/shuffles.h"

namespace tidemill::codegen {
namespace {

using ir::Expr;
using schedule::kColumn;
using schedule::Nest;
using schedule::Term;
using Kind = StreamFormat::Kind;

/// Multiplies a few of the nest's rows at once, so that each vector of the tile is loaded once for all of
/// them. They lie `span` apart, so each goes on into its next row as one long stream, which memory serves
/// fastest.
class GroupProduct {
 public:
  GroupProduct(RegionFunction& f, const Nest& nest, int rows, const StreamFormat& format,
               const Target& target, Value first, Value span)
      : f_(f),
        nest_(nest),
        rows_(rows),
        members_(size(rows, target)),
        target_(target),
        format_(format),
        first_(std::move(first)),
        span_(std::move(span)) {
    for (unsigned i = 0; i < std::bit_ceil<unsigned>(rows * members_); ++i)
      running_.emplace_back(f.function.constant({Scalar::F32, lanes_}, 0));
    for (int i = 0; format.kind != Kind::Plain && i < members_; ++i)
      least_.emplace_back(f.function.constant({Scalar::I8, 4 * lanes_}, 0));
  }

  /// Enough to hide the latency of the multiply-adds, and leave registers for widening the weights.
  static int running_sums(const Target& target) { return target.lanes < 16 ? 8 : 16; }
  static int size(int rows, const Target& target) {
    return std::min(4, running_sums(target) / static_cast<int>(std::bit_ceil(static_cast<unsigned>(rows))));
  }

  void add_to(const Value& sums) {
    const std::array widths{(format_.kind == Kind::Plain ? 2 : 4) * lanes_, lanes_, 1};
    f_.terms.sweep(Expr::axis(kColumn, nest_.columns), f_.first_column, f_.end_column, widths,
                   [&](int lanes) {
                     if (format_.kind == Kind::Plain || lanes <= lanes_) return take_widened(lanes);
                     format_.kind == Kind::Shifted ? take_shifted() : take_looked_up();
                   });
    std::vector<Value> vectors(running_.size());
    std::ranges::transform(running_, vectors.begin(), &Variable::get);
    const Value totals = fold_each(vectors, add);
    std::vector<Value> has_nan;
    for (const Variable& least : least_) has_nan.push_back(any_lane(equal(least.get(), 0x80)));
    for (int row = 0; row < rows_; ++row) {
      Value some = slice(totals, row * members_, members_);
      if (!has_nan.empty())
        some = select(from_lanes(has_nan), std::numeric_limits<double>::quiet_NaN(), some);
      for (int member = 0; member < members_; ++member) {
        const Value at = first_ - f_.first_row + span_ * member + row * kStreamColumns;
        store(load(Scalar::F32, sums, at) + lane(some, member), sums, at);
      }
    }
  }

 private:
  std::vector<Value> for_each_member(const std::function<Value(int)>& emit) const {
    std::vector<Value> values;
    for (int member = 0; member < members_; ++member) {
      // A group that runs past the end repeats the last row. The caller ignores those sums.
      f_.addressing.bind(schedule::kRow, smaller(first_ + span_ * member, f_.end_row - 1));
      f_.terms.scoped([&] { values.push_back(emit(member)); });
    }
    return values;
  }

  void multiply(Arithmetic arithmetic, int at, const std::function<Value(int member)>& weights_of) const {
    std::vector<Value> weights(members_);
    for (int member = 0; member < members_; ++member) weights[member] = weights_of(member);
    const Value first_lane = equal(lane_numbers(f_.function, {Scalar::I32, lanes_}), 0);
    for (int row = 0; row < rows_; ++row) {
      const Value left = load_lanes(weights[0].type, f_.tile, f_.tile_offset(row) + at, f_.addressing.live());
      for (int member = 0; member < members_; ++member) {
        const Variable& sum = running_[row * members_ + member];
        const Value added = multiply_add(arithmetic, target_, left, weights[member], sum.get());
        const std::optional<Value> live = left.type.lanes == 1 ? first_lane : f_.addressing.live();
        sum.set(live ? select(*live, added, sum.get()) : added);
      }
    }
  }

  void take_widened(int lanes) const {
    const double scale = std::ldexp(1.0, -format_.missing_exponent);
    const std::vector<Value> weights =
        for_each_member([&](int) { return broadcast(f_.terms.emit(nest_.root) * scale, lanes); });
    for (int at = 0; at < lanes; at += lanes_) {
      multiply(Arithmetic::F32, at,
               [&](int member) { return slice(weights[member], at, std::min(lanes, lanes_)); });
    }
  }

  std::vector<Value> load_bytes() const {
    const Term& term = nest_.terms[nest_.root];
    return for_each_member([&](int member) {
      f_.terms.prefetch(term.slot, term.stored, term.expr);
      Value bytes = f_.addressing.load(term.slot, Scalar::I8, term.expr);
      // Widening loses NaN, so it is looked for beside: as the least byte, once each type's NaN is 0x80.
      const Value marked = term.stored == DType::F8E4M3FNUZ ? bytes : (bytes & 0x7F) + 1;
      least_[member].set(intrinsic("smin", {least_[member].get(), marked}));
      return bytes;
    });
  }

  /// One byte of the bf16 of each magnitude. The sign is ignored.
  Value look_up(const Value& bytes, int shift) const {
    std::array<Value, 2> halves;
    for (int half = 0; half < 2; ++half) {
      std::array<std::int64_t, 64> entries{};
      for (int i = 0; i < 64; ++i) {
        const float x = decode_float(nest_.terms[nest_.root].stored, half * 64 + i);
        entries[i] = encode_float(DType::BF16, x) >> shift & 0xFF;
      }
      halves[half] = f_.function.constants(Scalar::I8, entries);
    }
    return f_.function.call(bytes.type, "llvm.x86.avx512.vpermi2var.qi.512", {halves[0], bytes, halves[1]});
  }

  void take_looked_up() const {
    std::vector<std::pair<Value, Value>> parts;
    for (const Value& bytes : load_bytes())
      parts.emplace_back(look_up(bytes, 0), look_up(bytes, 8) | (bytes & 0x80));
    for (const int half : {0, 1}) {
      multiply(Arithmetic::BF16, half * lanes_, [&](int member) {
        const auto& [low, high] = parts[member];
        return bitcast(
            shuffle(low, high, 64, [&](int i) { return i % 2 * 64 + i / 16 * 16 + half * 8 + i % 16 / 2; }),
            Scalar::I32);
      });
    }
  }

  void take_shifted() const {
    const std::vector<Value> bytes = load_bytes();
    for (const int byte : {0, 2, 1, 3}) {
      multiply(Arithmetic::F32, byte * lanes_, [&](int member) {
        const Value pairs = bitcast(bytes[member], Scalar::I16);
        const Value halves = bitcast((byte % 2 == 0 ? pairs << 8 : pairs) >> 4, Scalar::I32);
        return bitcast((byte < 2 ? halves << 16 : halves) & 0x87F00000, Scalar::F32);
      });
    }
  }

  RegionFunction& f_;
  const Nest& nest_;
  int rows_;
  int members_;
  const Target& target_;
  int lanes_ = target_.lanes;
  StreamFormat format_;
  Value first_;
  Value span_;
  std::vector<Variable> running_;
  std::vector<Variable> least_;
};

}  // namespace

StreamFormat stream_format(const Nest& nest, bool in_bf16, const Target& target) {
  const Term& root = nest.terms[nest.root];
  const bool is_e4m3 =
      root.kind == Term::Kind::Load && (root.stored == DType::F8E4M3FN || root.stored == DType::F8E4M3FNUZ);
  if (!is_e4m3 || (root.expr - Expr::axis(kColumn, nest.columns)).uses_axis(kColumn)) return {};
  if (in_bf16 && target.looks_up_bytes && target.bf16_dot != Target::PairDot::None)
    return {Kind::LookedUp, target.lanes};
  if (!target.fast_subnormals) return {};
  return {Kind::Shifted, target.lanes, 127 - format_of(root.stored).bias};
}

std::string emit_stream(const Nest& nest, int rows, bool in_bf16, const Target& target) {
  const StreamFormat format = stream_format(nest, in_bf16, target);
  RegionFunction f(nest, target);
  const Value sums = f.function.parameter(Scalar::Pointer);
  f.terms.prefetch_rows(1);
  const int members = GroupProduct::size(rows, target);
  const Value span = (f.end_row - f.first_row + (members - 1)) / members;
  f.function.loop(f.first_row, f.first_row + span, 1, [&](const Value& first) {
    GroupProduct(f, nest, rows, format, target, first, span).add_to(sums);
  });
  return f.function.finish();
}

}  // namespace tidemill::codegen
