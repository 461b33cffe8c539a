#include "codegen/cpu/softmax_routine.h"

#include <cstddef>
#include <numbers>

#include "codegen/math.h"
#include "codegen/shuffles.h"

namespace tidemill::codegen {
namespace {

/// Each pass runs over all rows before the next starts, so the rows' statistics share one vector and no row
/// waits for its own maximum.
class SoftmaxEmitter {
 public:
  SoftmaxEmitter(Arithmetic arithmetic, bool mask_replaces, const Target& target)
      : mask_replaces_(mask_replaces),
        accuracy_(arithmetic == Arithmetic::Int16 ? Accuracy::Int16 : Accuracy::F32),
        lanes_(target.lanes) {}

  std::string emit() {
    const Type each_row{Scalar::F32, kErrorLanes};
    const Value state = pointer(offsetof(SoftmaxArguments, state));
    const Value old_peaks = load(each_row, state, 0);
    const Value old_totals = load(each_row, state, kErrorLanes);
    const Value peaks =
        larger(for_each_row(-kInfinity, larger, [&](const Group& rows) { find_peaks(rows); }), old_peaks);
    const Value offsets = select(peaks > -kInfinity, peaks, 0.0);
    store(offsets, by_row_, 0);
    const Value totals = for_each_row(0, add, [&](const Group& rows) { exponentiate(rows); });
    const Value factors = exp2_of_negative(old_peaks - offsets, to_binary_, Accuracy::F32);
    store(peaks, state, 0);
    store(fma(old_totals, factors, totals), state, kErrorLanes);
    rescale(select(equal(old_totals, 0.0), 1.0, factors));
    return f_.finish();
  }

 private:
  struct Row {
    Value number;
    Value scores;
    Variable result;
  };
  using Group = std::vector<Row>;

  Value number(std::size_t offset) const { return field(arguments_, offset, Scalar::I64); }
  Value pointer(std::size_t offset) const { return field(arguments_, offset, Scalar::Pointer); }

  /// A lane for each row, which combines the lanes of that row's result. A whole strip goes side by side,
  /// which keeps the multipliers busy however short its rows are.
  Value for_each_row(double identity, const Combine& combine, const std::function<void(const Group&)>& body) {
    const Value start = f_.constant(vector_, identity);
    const Value partial = f_.local(vector_, kTileRows);
    const auto take = [&](const Value& first, int count) {
      Group rows;
      for (int i = 0; i < count; ++i)
        rows.push_back({first + i, element_address(scores_, Scalar::F32, (first + i) * scores_stride_),
                        Variable(start)});
      body(rows);
      for (const Row& row : rows) store(row.result.get(), partial, row.number * lanes_);
    };
    f_.when(
        equal(rows_, kTileRows), [&] { take(f_.constant(Scalar::I64, 0), kTileRows); },
        [&] {
          for (int row = 0; row < kTileRows; ++row) store(start, partial, row * lanes_);
          f_.loop(0, rows_, 1, [&](const Value& row) { take(row, 1); });
        });
    std::vector<Value> vectors(kErrorLanes, start);
    for (int row = 0; row < kTileRows; ++row) vectors[row] = load(vector_, partial, row * lanes_);
    return fold_each(vectors, combine);
  }

  /// Scales and masks the scores too. A NaN is passed over in the peak, and reaches the total through its
  /// weight.
  void find_peaks(const Group& rows) {
    const Value whole = count_ & -lanes_;
    const auto sweep =
        [&](const std::function<Value(const Value& x, const Row& row, const Value& at)>& change) {
          const auto take = [&](const Value& at, bool is_last) {
            for (const Row& row : rows) {
              Value x = load(vector_, row.scores, at);
              if (change) x = change(x, row, at);
              if (is_last) x = select(first_lanes(count_ - at, lanes_), x, -kInfinity);
              if (change || is_last) store(x, row.scores, at);
              row.result.set(larger(x, row.result.get()));
            }
          };
          f_.loop(0, whole, lanes_, [&](const Value& at) { take(at, false); });
          f_.when(whole < count_, [&] { take(whole, true); });
        };
    const auto scale_and_mask = [&](const Value& x, const Row& row, const Value& at) {
      const Value mask = load(vector_, mask_, row.number * mask_stride_ + at);
      return mask_replaces_ ? select(is_nan(mask), x * scale_, mask) : x * scale_ + mask;
    };
    f_.when(scales_later_, [&] { sweep({}); }, [&] { sweep(scale_and_mask); });
  }

  void exponentiate(const Group& rows) {
    f_.loop(0, count_, lanes_, [&](const Value& at) {
      for (const Row& row : rows) {
        const Value distance = load(vector_, row.scores, at) - load(Scalar::F32, by_row_, row.number);
        const Value weights = exp2_of_negative(distance, to_binary_, accuracy_);
        store(weights, row.scores, at);
        row.result.set(row.result.get() + weights);
      }
    });
  }

  void rescale(const Value& factors) {
    const Value sums = pointer(offsetof(SoftmaxArguments, sums));
    const Value stride = number(offsetof(SoftmaxArguments, sums_stride));
    f_.when(any_lane(unequal(factors, 1.0)), [&] {
      store(factors, by_row_, 0);
      f_.loop(0, rows_, 1, [&](const Value& row) {
        const Value factor = load(Scalar::F32, by_row_, row);
        f_.loop(row * stride, (row + 1) * stride, 2L * lanes_, [&](const Value& at) {
          store(load({Scalar::F32, 2 * lanes_}, sums, at) * factor, sums, at);
        });
      });
      const Value errors = pointer(offsetof(SoftmaxArguments, errors));
      const Value wide = convert("fpext", factors, Scalar::F64);
      f_.loop(0, number(offsetof(SoftmaxArguments, error_panels)) * kErrorLanes, kErrorLanes,
              [&](const Value& at) { store(load(wide.type, errors, at) * (wide * wide), errors, at); });
    });
  }

  bool mask_replaces_;
  Accuracy accuracy_;
  int lanes_;
  Type vector_{Scalar::F32, lanes_};
  Function f_;
  Value arguments_ = f_.parameter(Scalar::Pointer);
  Value scores_ = pointer(offsetof(SoftmaxArguments, scores));
  Value scores_stride_ = number(offsetof(SoftmaxArguments, scores_stride));
  Value mask_ = pointer(offsetof(SoftmaxArguments, mask));
  Value mask_stride_ = number(offsetof(SoftmaxArguments, mask_stride));
  Value rows_ = number(offsetof(SoftmaxArguments, rows));
  Value count_ = number(offsetof(SoftmaxArguments, count));
  Value scale_ = field(arguments_, offsetof(SoftmaxArguments, scale), Scalar::F32);
  Value scales_later_ = equal(convert("ptrtoint", mask_, Scalar::I64), 0);
  Value to_binary_ = select(scales_later_, scale_, 1.0) * std::numbers::log2e;
  Value by_row_ = f_.local(Scalar::F32, kErrorLanes);
};

}  // namespace

std::string emit_softmax(Arithmetic arithmetic, bool mask_replaces, const Target& target) {
  return SoftmaxEmitter(arithmetic, mask_replaces, target).emit();
}

std::string emit_count_unmasked(const Target& target) {
  Function f;
  const Value mask = f.parameter(Scalar::Pointer);
  const Value stride = f.parameter(Scalar::I64);
  const Value rows = f.parameter(Scalar::I64);
  const Value count = f.parameter(Scalar::Pointer);
  const Variable end(load(Scalar::I64, count, 0));
  const auto last_start = [&] { return larger(end.get() - 1, 0) & -target.lanes; };
  const auto ends_masked = [&] {
    const Variable seen(f.constant({Scalar::I1, target.lanes}, 0));
    f.loop(0, rows, 1, [&](const Value& row) {
      seen.set(seen.get() |
               unequal(load({Scalar::F32, target.lanes}, mask, row * stride + last_start()), -kInfinity));
    });
    return (end.get() > 0) &
           (any_lane(seen.get() & first_lanes(end.get() - last_start(), target.lanes)) ^ -1);
  };
  f.repeat(ends_masked, [&] { end.set(last_start()); });
  store(end.get(), count, 0);
  return f.finish();
}

}  // namespace tidemill::codegen
