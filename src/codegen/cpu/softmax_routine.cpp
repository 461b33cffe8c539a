#include "codegen/cpu/softmax_routine.h"

#include <cstddef>

#include "codegen/math.h"
#include "codegen/shuffles.h"

namespace tidemill::codegen {
namespace {

/// Each pass runs over all rows before the next starts, so the rows' statistics share one vector and no row
/// waits for its own maximum.
class SoftmaxEmitter {
 public:
  explicit SoftmaxEmitter(const Target& target) : lanes_(target.lanes) {}

  std::string emit() {
    const Type each_row{Scalar::F32, kErrorLanes};
    const Value state = pointer(offsetof(SoftmaxArguments, state));
    const Value old_peaks = load(each_row, state, 0);
    const Value old_totals = load(each_row, state, kErrorLanes);
    const Value peaks = larger(
        for_each_row(-kInfinity, larger, [&](const Value& row) { return scale_scores(row); }), old_peaks);
    const Value offsets = select(peaks > -kInfinity, peaks, 0.0);
    store(offsets, by_row_, 0);
    const Value totals = for_each_row(0, add, [&](const Value& row) { return exponentiate(row); });
    const Value factors = exp_of_negative(old_peaks - offsets);
    store(peaks, state, 0);
    store(fma(old_totals, factors, totals), state, kErrorLanes);
    rescale(select(equal(old_totals, 0.0), 1.0, factors));
    return f_.finish();
  }

 private:
  Value number(std::size_t offset) const { return field(arguments_, offset, Scalar::I64); }
  Value pointer(std::size_t offset) const { return field(arguments_, offset, Scalar::Pointer); }
  Value row_of_scores(const Value& row) const {
    return element_address(scores_, Scalar::F32, row * scores_stride_);
  }

  /// A lane for each row, which combines the lanes that `body` gives for it.
  Value for_each_row(double identity, const Combine& combine,
                     const std::function<Value(const Value&)>& body) {
    const Type type{Scalar::F32, lanes_};
    const Value partial = f_.local(type, kTileRows);
    for (int row = 0; row < kTileRows; ++row) store(f_.constant(type, identity), partial, row * lanes_);
    f_.loop(0, rows_, 1,
            [&](const Value& row) { store(fold(body(row), lanes_, combine), partial, row * lanes_); });
    std::vector<Value> vectors(kErrorLanes, f_.constant(type, identity));
    for (int row = 0; row < kTileRows; ++row) vectors[row] = load(type, partial, row * lanes_);
    return fold_each(vectors, combine);
  }

  /// A NaN is passed over in the peak, and reaches the total through its weight.
  Value scale_scores(const Value& row) {
    const Type type{Scalar::F32, 2 * lanes_};
    const Value scores = row_of_scores(row);
    const Variable peaks(f_.constant(type, -kInfinity));
    const auto sweep = [&](bool masked) {
      const auto take = [&](const Value& at, bool partial) {
        Value x = load(type, scores, at) * scale_;
        if (masked) x = x + load(type, mask_, row * mask_stride_ + at);
        if (partial)
          x = select(lane_numbers(f_, type.with(Scalar::I32)) < convert("trunc", count_ - at, Scalar::I32), x,
                     -kInfinity);
        store(x, scores, at);
        peaks.set(larger(x, peaks.get()));
      };
      const Value whole = count_ & -type.lanes;
      f_.loop(0, whole, type.lanes, [&](const Value& at) { take(at, false); });
      f_.loop(whole, padded_count_, type.lanes, [&](const Value& at) { take(at, true); });
    };
    f_.when(unequal(convert("ptrtoint", mask_, Scalar::I64), 0), [&] { sweep(true); }, [&] { sweep(false); });
    return peaks.get();
  }

  Value exponentiate(const Value& row) {
    const Value scores = row_of_scores(row);
    const Value offset = load(Scalar::F32, by_row_, row);
    const Variable totals(f_.constant({Scalar::F32, 2 * lanes_}, 0));
    const auto sweep = [&](const Operand& begin, const Value& end, int lanes) {
      f_.loop(begin, end, lanes, [&](const Value& at) {
        const Value weights = exp_of_negative(load({Scalar::F32, lanes}, scores, at) - offset);
        store(weights, scores, at);
        totals.set(totals.get() + fold(weights, 2 * lanes_, add));
      });
    };
    // Four polynomials at a time keep the multipliers busy.
    const Value fours = padded_count_ & (-4 * lanes_);
    sweep(0, fours, 4 * lanes_);
    sweep(fours, padded_count_, 2 * lanes_);
    return totals.get();
  }

  void rescale(const Value& factors) {
    const Value sums = pointer(offsetof(SoftmaxArguments, sums));
    const Value stride = number(offsetof(SoftmaxArguments, sums_stride));
    store(factors, by_row_, 0);
    f_.loop(0, rows_, 1, [&](const Value& row) {
      const Value factor = load(Scalar::F32, by_row_, row);
      f_.when(unequal(factor, 1.0), [&] {
        f_.loop(row * stride, (row + 1) * stride, 2L * lanes_, [&](const Value& at) {
          store(load({Scalar::F32, 2 * lanes_}, sums, at) * factor, sums, at);
        });
      });
    });
    const Value errors = pointer(offsetof(SoftmaxArguments, errors));
    const Value wide = convert("fpext", factors, Scalar::F64);
    f_.loop(0, number(offsetof(SoftmaxArguments, error_panels)) * kErrorLanes, kErrorLanes,
            [&](const Value& at) { store(load(wide.type, errors, at) * (wide * wide), errors, at); });
  }

  int lanes_;
  Function f_;
  Value arguments_ = f_.parameter(Scalar::Pointer);
  Value scores_ = pointer(offsetof(SoftmaxArguments, scores));
  Value scores_stride_ = number(offsetof(SoftmaxArguments, scores_stride));
  Value mask_ = pointer(offsetof(SoftmaxArguments, mask));
  Value mask_stride_ = number(offsetof(SoftmaxArguments, mask_stride));
  Value rows_ = number(offsetof(SoftmaxArguments, rows));
  Value count_ = number(offsetof(SoftmaxArguments, count));
  Value padded_count_ = number(offsetof(SoftmaxArguments, padded_count));
  Value scale_ = field(arguments_, offsetof(SoftmaxArguments, scale), Scalar::F32);
  Value by_row_ = f_.local(Scalar::F32, kErrorLanes);
};

}  // namespace

std::string emit_softmax(const Target& target) { return SoftmaxEmitter(target).emit(); }

}  // namespace tidemill::codegen
