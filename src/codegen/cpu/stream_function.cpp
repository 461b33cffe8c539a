#include "codegen/cpu/stream_function.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "codegen/cpu/region_function.h"
#include "codegen/shuffles.h"

namespace tidemill::codegen {
namespace {

using ir::Expr;
using schedule::kColumn;
using schedule::Nest;
using schedule::Term;

/// Multiplies a few of the nest's rows at once, so that each vector of the tile is loaded once for all of
/// them.
class GroupProduct {
 public:
  GroupProduct(RegionFunction& f, const Nest& nest, int rows, const Target& target, Value first)
      : f_(f),
        nest_(nest),
        rows_(rows),
        lanes_(target.lanes),
        shifted_(shifted_fp8(nest, target)),
        first_(std::move(first)) {
    for (int i = 0; i < kMostStreamRows; ++i)
      running_.emplace_back(f.function.constant({Scalar::F32, lanes_}, 0));
    for (int i = 0; shifted_ && i < size(rows); ++i)
      least_.emplace_back(f.function.constant({Scalar::I8, 4 * lanes_}, 0));
  }

  /// Eight running sums hide the latency of the multiply-adds, and leave registers for widening the weights.
  static int size(int rows) {
    return std::min(4, kMostStreamRows / static_cast<int>(std::bit_ceil(static_cast<unsigned>(rows))));
  }

  void add_to(const Value& sums) {
    const int width = (shifted_ ? 4 : 2) * lanes_;
    f_.terms.sweep(Expr::axis(kColumn, nest_.columns), f_.first_column, f_.end_column, std::array{width, 1},
                   [&](int lanes) { shifted_&& lanes > 1 ? take_shifted() : take_widened(lanes); });
    std::vector<Value> vectors(running_.size());
    std::ranges::transform(running_, vectors.begin(), &Variable::get);
    const Value totals = fold_each(vectors, add);
    std::vector<Value> has_nan;
    for (const Variable& least : least_) has_nan.push_back(any_lane(equal(least.get(), 0x80)));
    for (int row = 0; row < rows_; ++row) {
      const Value at = first_ - f_.first_row + row * kStreamColumns;
      const Value sum =
          load({Scalar::F32, size(rows_)}, sums, at) + slice(totals, row * size(rows_), size(rows_));
      store(shifted_ ? select(from_lanes(has_nan), std::numeric_limits<double>::quiet_NaN(), sum) : sum, sums,
            at);
    }
  }

 private:
  std::vector<Value> for_each_member(const std::function<Value(int)>& emit) const {
    std::vector<Value> values;
    for (int member = 0; member < size(rows_); ++member) {
      // A group that runs past the end repeats the last row. The caller ignores those sums.
      f_.addressing.bind(schedule::kRow, smaller(first_ + member, f_.end_row - 1));
      f_.terms.scoped([&] { values.push_back(emit(member)); });
    }
    return values;
  }

  void multiply(int at, const std::function<Value(int member)>& weights_of) const {
    std::vector<Value> weights(size(rows_));
    for (int member = 0; member < size(rows_); ++member) weights[member] = weights_of(member);
    const Value first_lane = equal(lane_numbers(f_.function, {Scalar::I32, lanes_}), 0);
    for (int row = 0; row < rows_; ++row) {
      const Value left = load(weights[0].type, f_.tile, f_.tile_offset(row) + at);
      for (int member = 0; member < size(rows_); ++member) {
        const Variable& sum = running_[row * size(rows_) + member];
        const Value added = fma(left, weights[member], sum.get());
        sum.set(left.type.lanes > 1 ? added : select(first_lane, added, sum.get()));
      }
    }
  }

  void take_widened(int lanes) const {
    const double scale = shifted_ ? std::ldexp(1.0, -shifted_->missing_exponent) : 1;
    const std::vector<Value> weights =
        for_each_member([&](int) { return broadcast(f_.terms.emit(nest_.root) * scale, lanes); });
    for (int at = 0; at < lanes; at += lanes_) {
      multiply(at, [&](int member) { return slice(weights[member], at, std::min(lanes, lanes_)); });
    }
  }

  void take_shifted() const {
    const Term& term = nest_.terms[nest_.root];
    const std::vector<Value> pairs = for_each_member([&](int member) {
      f_.terms.prefetch(term.slot, term.stored, term.expr);
      const Value bytes = f_.addressing.load(term.slot, Scalar::I8, term.expr);
      // Shifting loses NaN, so it is looked for beside: as the least byte, once each type's NaN is 0x80.
      const Value marked = term.stored == DType::F8E4M3FNUZ ? bytes : (bytes & 0x7F) + 1;
      least_[member].set(intrinsic("smin", {least_[member].get(), marked}));
      return bitcast(bytes, Scalar::I16);
    });
    for (const int byte : {0, 2, 1, 3}) {
      multiply(byte * lanes_, [&](int member) {
        const Value halves = bitcast((byte % 2 == 0 ? pairs[member] << 8 : pairs[member]) >> 4, Scalar::I32);
        return bitcast((byte < 2 ? halves << 16 : halves) & 0x87F00000, Scalar::F32);
      });
    }
  }

  RegionFunction& f_;
  const Nest& nest_;
  int rows_;
  int lanes_;
  std::optional<ShiftedFp8> shifted_;
  Value first_;
  std::vector<Variable> running_;
  std::vector<Variable> least_;
};

}  // namespace

std::optional<ShiftedFp8> shifted_fp8(const Nest& nest, const Target& target) {
  const Term& root = nest.terms[nest.root];
  const bool is_e4m3 =
      root.kind == Term::Kind::Load && (root.stored == DType::F8E4M3FN || root.stored == DType::F8E4M3FNUZ);
  if (!target.fast_subnormals || !is_e4m3 ||
      (root.expr - Expr::axis(kColumn, nest.columns)).uses_axis(kColumn))
    return std::nullopt;
  return ShiftedFp8{target.lanes, 127 - format_of(root.stored).bias};
}

std::string emit_stream(const Nest& nest, int rows, const Target& target) {
  RegionFunction f(nest, target);
  const Value sums = f.function.parameter(Scalar::Pointer);
  f.terms.prefetch_rows(kStreamColumns);
  f.function.loop(f.first_row, f.end_row, GroupProduct::size(rows),
                  [&](const Value& first) { GroupProduct(f, nest, rows, target, first).add_to(sums); });
  return f.function.finish();
}

}  // namespace tidemill::codegen
