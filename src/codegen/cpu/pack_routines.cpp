#include "codegen/cpu/pack_routines.h"

#include "codegen/conversions.h"
#include "codegen/cpu/paired_sums.h"
#include "codegen/math.h"
#include "codegen/shuffles.h"

namespace tidemill::codegen {
namespace {

/// What is learnt about a block before it is scaled, lane by lane.
class Measures {
 public:
  Measures(Function& function, int lanes)
      : squares_(function.constant({Scalar::F32, lanes}, 0)), peak_(squares_.get()) {}

  void take(const Value& x) const {
    squares_.set(fma(x, x, squares_.get()));
    peak_.set(larger(fabs(x), peak_.get()));
  }

  Value squares() const { return squares_.get(); }
  Value peak() const { return peak_.get(); }

 private:
  Variable squares_;
  Variable peak_;
};

Value is_whole(const Value& x) { return equal(x, intrinsic("roundeven", {x})); }

struct Scaling {
  Value scale;
  Value step;
};

/// A block's int16 have a norm below sqrt(2^31), so by Cauchy-Schwarz no dot product of two overflows.
/// A block that is not finite gets a step that is not finite, which the guard sees.
/// `are_whole` looks through the blocks again, which is seldom needed: only integers' squares sum to one.
Scaling choose_scaling(const Value& squares, const Value& peak, const std::function<Value()>& are_whole) {
  // Rounding adds at most sqrt(128) / 2 to the norm. Below the least step, squares underflow.
  constexpr double kLargestNorm = 46334;
  constexpr double kLargestElement = 32767;
  constexpr double kLeastStep = 0x1p-62;
  Value step = larger(larger(peak * (1 / kLargestElement), kLeastStep),
                      intrinsic("sqrt", {squares}) * (1 / kLargestNorm));
  const Variable chosen(step);
  const Value candidates = is_whole(squares) & (peak >= 1.0) & (step <= 1.0);
  step.function->when(any_lane(candidates), [&] {
    const Value next_power = bitcast((bitcast(step, Scalar::I32) + 0x7FFFFF) & 0x7F800000, Scalar::F32);
    chosen.set(select(candidates & are_whole(), next_power, step));
  });
  step = chosen.get();
  return {1.0 / step, select(equal(peak + squares, 0.0), 0.0, step)};
}

/// In the low half of each lane.
Value quantize(const Value& x, const Value& scale) { return bitcast(fma(x, scale, kRounder), Scalar::I32); }

}  // namespace

std::string emit_pack_rows(Arithmetic arithmetic, const Target& target) {
  Function f;
  const Value source = f.parameter(Scalar::Pointer);
  const Value source_stride = f.parameter(Scalar::I64);
  const Value rows = f.parameter(Scalar::I64);
  const Value words = f.parameter(Scalar::I64);
  const Value packed = f.parameter(Scalar::Pointer);
  const Type pairs{Scalar::F32, 2 * target.lanes};
  const auto numbers = [&](const Value& row, const Value& word) {
    return load(pairs, source, row * source_stride + word * 2);
  };
  const auto row_start = [&](const Value& row) { return row * (words + tail_words(target)); };
  const auto put = [&](const Value& halves, const Value& row, const Value& word) {
    store(bitcast(halves, Scalar::I32), packed, row_start(row) + word);
  };
  if (arithmetic == Arithmetic::BF16) {
    f.loop(0, rows, 1, [&](const Value& row) {
      f.loop(0, words, target.lanes,
             [&](const Value& word) { put(encode(numbers(row, word), DType::BF16), row, word); });
    });
    return f.finish();
  }

  // Rows go in groups that share one square root and one division for each block. Measuring all their blocks
  // before scaling any hides how long those take.
  const Value measured = f.local({Scalar::F32, target.lanes}, kChunkBlocks * 2 * kErrorLanes);
  const Value scalings = f.local({Scalar::F32, kErrorLanes}, kChunkBlocks * 2);
  const Value blocks = (words + (kBlockWords - 1)) / kBlockWords;
  const auto place = [&](const Value& block, int which, const Operand& row) {
    return (block * 2 + which) * kErrorLanes + row;
  };
  f.loop(0, rows, kErrorLanes, [&](const Value& first_row) {
    const Value count = smaller(rows - first_row, kErrorLanes);
    using Sweep = std::function<void(const std::function<void(const Value& word)>&)>;
    const auto for_rows = [&](const Value& block,
                              const std::function<void(const Value& row, const Sweep&)>& body) {
      const Value begin = block * kBlockWords;
      const Sweep unrolled = [&](const auto& take) {
        for (int word = 0; word < kBlockWords; word += target.lanes) take(begin + word);
      };
      const Sweep last = [&](const auto& take) { f.loop(begin, words, target.lanes, take); };
      const auto with = [&](const Sweep& sweep) {
        return [&] { f.loop(0, count, 1, [&](const Value& row) { body(row, sweep); }); };
      };
      f.when(begin + kBlockWords <= words, with(unrolled), with(last));
    };
    f.loop(0, blocks, 1, [&](const Value& block) {
      for_rows(block, [&](const Value& row, const Sweep& sweep) {
        const Measures measures(f, pairs.lanes);
        sweep([&](const Value& word) { measures.take(numbers(first_row + row, word)); });
        store(fold(measures.squares(), target.lanes, add), measured, place(block, 0, row) * target.lanes);
        store(fold(measures.peak(), target.lanes, larger), measured, place(block, 1, row) * target.lanes);
      });
    });
    f.loop(0, blocks, 1, [&](const Value& block) {
      const auto gather = [&](int which, const Combine& combine) {
        std::vector<Value> vectors(kErrorLanes);
        for (int row = 0; row < kErrorLanes; ++row)
          vectors[row] = load({Scalar::F32, target.lanes}, measured,
                              place(block, which, smaller(row, count - 1)) * target.lanes);
        return fold_each(vectors, combine);
      };
      const Value squares = gather(0, add);
      const Scaling scaling = choose_scaling(squares, gather(1, larger), [&] {
        const Variable whole(f.constant({Scalar::I1, kErrorLanes}, -1));
        f.loop(0, count, 1, [&](const Value& row) {
          const Value others = unequal(lane_numbers(f, {Scalar::I64, kErrorLanes}), row);
          f.loop(block * kBlockWords, smaller((block + 1) * kBlockWords, words), target.lanes,
                 [&](const Value& word) {
                   whole.set(whole.get() & (others | all_lanes(is_whole(numbers(first_row + row, word)))));
                 });
        });
        return whole.get();
      });
      store(scaling.scale, scalings, place(block, 0, 0));
      store(scaling.step, scalings, place(block, 1, 0));
    });
    f.loop(0, blocks, 1, [&](const Value& block) {
      for_rows(block, [&](const Value& row, const Sweep& sweep) {
        const Value scale = load(Scalar::F32, scalings, place(block, 0, row));
        store(load(Scalar::F32, scalings, place(block, 1, row)), packed,
              row_start(first_row + row) + words + block);
        sweep([&](const Value& word) {
          put(convert("trunc", quantize(numbers(first_row + row, word), scale), Scalar::I16), first_row + row,
              word);
        });
      });
    });
  });
  return f.finish();
}

std::string emit_pack_columns(Arithmetic arithmetic, const Target& target) {
  Function f;
  const Value source = f.parameter(Scalar::Pointer);
  const Value source_stride = f.parameter(Scalar::I64);
  const Value words = f.parameter(Scalar::I64);
  const Value packed = f.parameter(Scalar::Pointer);
  const Value band_stride = f.parameter(Scalar::I64);
  const Value steps = f.parameter(Scalar::Pointer);
  const int band = band_columns(arithmetic, target);
  const int columns = target.tile_columns();
  const auto numbers = [&](const Value& row) {
    return load({Scalar::F32, columns}, source, row * source_stride);
  };

  std::function<Value(const Value&)> narrow = [](const Value& x) {
    return convert("zext", encode(x, DType::BF16), Scalar::I32);
  };
  if (arithmetic == Arithmetic::Int16) {
    const Measures measures(f, columns);
    f.loop(0, words * 2, 1, [&](const Value& row) { measures.take(numbers(row)); });
    const Scaling scaling = choose_scaling(measures.squares(), measures.peak(), [&] {
      const Variable whole(f.constant({Scalar::I1, columns}, -1));
      f.loop(0, words * 2, 1, [&](const Value& row) { whole.set(whole.get() & is_whole(numbers(row))); });
      return whole.get();
    });
    store(scaling.step, steps, 0);
    narrow = [scale = scaling.scale](const Value& x) { return quantize(x, scale); };
  }
  f.loop(0, words, 1, [&](const Value& word) {
    if (arithmetic == Arithmetic::F32) return store(numbers(word), packed, word * columns);
    const Value low = narrow(numbers(word * 2)) & 0xFFFF;
    const Value line = low | (narrow(numbers(word * 2 + 1)) << 16);
    for (int i = 0; i < columns / band; ++i)
      store(slice(line, i * band, band), packed, band_stride * i + word * band);
  });
  return f.finish();
}

std::string emit_finish_panel(const Target& target) {
  Function f;
  const Value panel = f.parameter(Scalar::Pointer);
  const Value words = f.parameter(Scalar::I64);
  const int columns = target.tile_columns();
  const Value squares = element_address(panel, Scalar::F32, (words + kSquaresLine) * columns);
  f.loop(0, (words + (kBlockWords - 1)) / kBlockWords, 1, [&](const Value& block) {
    const Value steps =
        convert("fpext", load({Scalar::F32, columns}, panel, (words + block) * columns), Scalar::F64);
    store(fold(steps * steps, 1, add), squares, block);
  });
  if (target.has_spare_adders) prepare_for_pairs(target, panel, words);
  return f.finish();
}

std::string emit_transpose(const Target& target) {
  Function f;
  const Value source = f.parameter(Scalar::Pointer);
  const Value source_stride = f.parameter(Scalar::I64);
  const Value rows = f.parameter(Scalar::I64);
  const Value columns = f.parameter(Scalar::I64);
  const Value destination = f.parameter(Scalar::Pointer);
  const Value destination_stride = f.parameter(Scalar::I64);
  const int lanes = target.lanes;
  f.loop(0, rows, lanes, [&](const Value& row) {
    const auto move_square = [&](const Value& column, bool at_edge) {
      const auto mask = [&](const Value& count) {
        return at_edge ? std::optional(first_lanes(count, lanes)) : std::nullopt;
      };
      const std::optional<Value> read = mask(columns - column);
      const std::optional<Value> written = mask(rows - row);
      std::vector<Value> square;
      for (int i = 0; i < lanes; ++i) {
        const Value offset = (at_edge ? smaller(row + i, rows - 1) : row + i) * source_stride + column;
        prefetch(element_address(source, Scalar::F32, offset + source_stride * lanes));
        square.push_back(load_lanes({Scalar::F32, lanes}, source, offset, read));
      }
      square = transpose(square);
      for (int i = 0; i < lanes; ++i) {
        const auto put = [&] {
          store_lanes(square[i], destination, (column + i) * destination_stride + row, written);
        };
        at_edge ? f.when(column + i < columns, put) : put();
      }
    };
    const Value whole = select(row + lanes <= rows, columns & -lanes, 0);
    f.loop(0, whole, lanes, [&](const Value& column) { move_square(column, false); });
    f.loop(whole, columns, lanes, [&](const Value& column) { move_square(column, true); });
  });
  return f.finish();
}

}  // namespace tidemill::codegen
