#include "codegen/cpu/multiply_routines.h"

#include <cstddef>
#include <limits>

#include "codegen/shuffles.h"

namespace tidemill::codegen {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

class MicroKernel {
 public:
  MicroKernel(Arithmetic arithmetic, int rows, const Target& target)
      : arithmetic_(arithmetic), rows_(rows), target_(target) {}

  std::string emit() {
    const Value squared_steps = arithmetic_ == Arithmetic::Int16 ? square_left_steps() : Value{};
    const Value columns = argument(offsetof(MultiplyArguments, columns));
    const int width = target_.tile_columns();
    f_.loop(0, (columns + (width - 1)) / width, 1, [&](const Value& index) {
      const Value first = index * width;
      const Value panel = element_address(panels_, Scalar::F32, index * panel_stride_);
      const Value tile = element_address(sums_, Scalar::F32, first);
      const auto fill_tile = [&](int vectors) {
        if (arithmetic_ == Arithmetic::Int16) return multiply_blocks(panel, tile, vectors);
        const std::vector<Variable> sums = multiply(panel, f_.constant(Scalar::I64, 0), words_, vectors);
        add_to_tile(tile, accumulates_, [&](int i, const std::optional<Value>& before) {
          return before ? *before + sums[i].get() : sums[i].get();
        });
      };
      if (rows_ == kTileRows) {
        f_.when(
            columns - first > width / 2, [&] { fill_tile(target_.tile_vectors); },
            [&] { fill_tile(target_.tile_vectors / 2); });
      } else {
        fill_tile(target_.tile_vectors);
      }
      if (arithmetic_ == Arithmetic::Int16) predict_errors(panel, squared_steps, index);
    });
    return f_.finish();
  }

 private:
  Value argument(std::size_t offset, Scalar type = Scalar::I64) const {
    return field(arguments_, offset, type);
  }
  Value row_start(int row) const {
    return element_address(strip_, Scalar::F32, (words_ + tail_words(target_)) * row);
  }
  Value left_step(int row, const Value& block) const {
    return load(Scalar::F32, row_start(row), words_ + block);
  }

  /// The register tile: row by row, Target::tile_vectors in each. Those after the first `vectors` stay zero.
  std::vector<Variable> multiply(const Value& panel, const Value& begin, const Value& end, int vectors) {
    const Type words{Scalar::I32, target_.lanes};
    const Value zero = f_.constant(arithmetic_ == Arithmetic::Int16 ? words : words.with(Scalar::F32), 0);
    std::vector<Variable> sums;
    std::vector<Value> rows;
    for (int row = 0; row < rows_; ++row) {
      // Pinned, each row keeps a register, and is not worked out again from the stride inside the loop.
      rows.push_back(target_.int16_dot == Target::PairDot::Native ? pinned(row_start(row)) : row_start(row));
      for (int i = 0; i < target_.tile_vectors; ++i) sums.emplace_back(zero);
    }
    constexpr int kUnroll = 4;
    f_.loop(begin, end, kUnroll, [&](const Value& first) {
      prefetch(upcoming_.get());
      upcoming_.set(element_address(upcoming_.get(), Scalar::I8, 64));
      for (int u = 0; u < kUnroll; ++u) {
        std::vector<Value> right;
        right.reserve(vectors);
        for (int i = 0; i < vectors; ++i)
          right.push_back(load(words, panel, (first + u) * target_.tile_columns() + i * target_.lanes));
        for (int row = 0; row < rows_; ++row) {
          const Value left = broadcast(load(Scalar::I32, rows[row], first + u), target_.lanes);
          for (int i = 0; i < vectors; ++i) {
            const Variable& sum = sums[row * target_.tile_vectors + i];
            sum.set(multiply_add(arithmetic_, target_, left, right[i], sum.get()));
          }
        }
      }
    });
    return sums;
  }

  void add_to_tile(const Value& tile, const Value& accumulates,
                   const std::function<Value(int, const std::optional<Value>&)>& updated) {
    const auto write = [&](bool adds) {
      for (int i = 0; i < rows_ * target_.tile_vectors; ++i) {
        const Value offset =
            sums_stride_ * (i / target_.tile_vectors) + i % target_.tile_vectors * target_.lanes;
        store(
            updated(i, adds ? std::optional(load({Scalar::F32, target_.lanes}, tile, offset)) : std::nullopt),
            tile, offset);
      }
    };
    f_.when(accumulates, [&] { write(true); }, [&] { write(false); });
  }

  void multiply_blocks(const Value& panel, const Value& tile, int vectors) {
    f_.loop(0, blocks_, 1, [&](const Value& block) {
      const Value begin = block * kBlockWords;
      const std::vector<Variable> sums =
          multiply(panel, begin, smaller(begin + kBlockWords, words_), vectors);
      add_to_tile(tile, accumulates_ | (block > 0), [&](int i, const std::optional<Value>& before) {
        const Value right_steps =
            load({Scalar::F32, target_.lanes}, panel,
                 (words_ + block) * target_.tile_columns() + i % target_.tile_vectors * target_.lanes);
        const Value scaled = convert("sitofp", sums[i].get(), Scalar::F32) * right_steps;
        const Value step = left_step(i / target_.tile_vectors, block);
        return before ? fma(scaled, step, *before) : scaled * step;
      });
    });
  }

  /// For each block, a vector with a lane for each row. The fourth powers of steps need f64's range.
  Value square_left_steps() {
    Value squares = f_.local({Scalar::F64, kErrorLanes}, kChunkBlocks);
    f_.loop(0, blocks_, 1, [&](const Value& block) {
      std::vector<Value> steps(kErrorLanes, f_.constant(Scalar::F32, 0));
      for (int row = 0; row < rows_; ++row) steps[row] = left_step(row, block);
      const Value wide = convert("fpext", from_lanes(steps), Scalar::F64);
      store(wide * wide, squares, block * kErrorLanes);
    });
    return squares;
  }

  void predict_errors(const Value& panel, const Value& squared_steps, const Value& index) {
    const Type type{Scalar::F64, kErrorLanes};
    const Value errors = argument(offsetof(MultiplyArguments, errors), Scalar::Pointer);
    const Value right_squares =
        element_address(panel, Scalar::F32, (words_ + kChunkBlocks) * target_.tile_columns());
    const Variable total(f_.constant(type, 0));
    f_.when(accumulates_, [&] { total.set(load(type, errors, index * kErrorLanes)); });
    f_.loop(0, blocks_, 1, [&](const Value& block) {
      total.set(fma(load(type, squared_steps, block * kErrorLanes), load(Scalar::F64, right_squares, block),
                    total.get()));
    });
    store(total.get(), errors, index * kErrorLanes);
  }

  Arithmetic arithmetic_;
  int rows_;
  const Target& target_;
  Function f_;
  Value arguments_ = f_.parameter(Scalar::Pointer);
  Value strip_ = argument(offsetof(MultiplyArguments, strip), Scalar::Pointer);
  Value panels_ = argument(offsetof(MultiplyArguments, panels), Scalar::Pointer);
  Value panel_stride_ = argument(offsetof(MultiplyArguments, panel_stride));
  Value words_ = argument(offsetof(MultiplyArguments, words));
  Value blocks_ = (words_ + (kBlockWords - 1)) / kBlockWords;
  Value sums_ = argument(offsetof(MultiplyArguments, sums), Scalar::Pointer);
  Value sums_stride_ = argument(offsetof(MultiplyArguments, sums_stride));
  Value accumulates_ = unequal(argument(offsetof(MultiplyArguments, accumulates)), 0);
  Variable upcoming_{argument(offsetof(MultiplyArguments, upcoming), Scalar::Pointer)};
};

}  // namespace

Value multiply_add(Arithmetic arithmetic, const Target& target, const Value& a, const Value& b,
                   const Value& sum) {
  Function& f = *a.function;
  if (arithmetic == Arithmetic::F32) return fma(bitcast(a, Scalar::F32), bitcast(b, Scalar::F32), sum);
  if (arithmetic == Arithmetic::BF16) {
    if (target.bf16_dot == Target::PairDot::Native) {
      return f.call(sum.type, "llvm.x86.avx512bf16.dpbf16ps.512",
                    {sum, bitcast(a, Scalar::BF16), bitcast(b, Scalar::BF16)});
    }
    const auto low = [](const Value& x) { return bitcast(x << 16, Scalar::F32); };
    const auto high = [](const Value& x) { return bitcast(x & 0xFFFF0000, Scalar::F32); };
    return fma(low(a), low(b), fma(high(a), high(b), sum));
  }
  if (target.int16_dot == Target::PairDot::Native) {
    // Where the processor has VNNI, LLVM makes the two one instruction. Unpinned, it regroups the sums and
    // spills.
    const char* name = target.lanes == 16 ? "llvm.x86.avx512.pmaddw.d.512" : "llvm.x86.avx2.pmadd.wd";
    return pinned(sum + f.call(sum.type, name, {bitcast(a, Scalar::I16), bitcast(b, Scalar::I16)}));
  }
  return sum + ((a << 16) >> 16) * ((b << 16) >> 16) + (a >> 16) * (b >> 16);
}

std::string emit_multiply(Arithmetic arithmetic, int rows, const Target& target) {
  return MicroKernel(arithmetic, rows, target).emit();
}

std::string emit_judge(const Target& target) {
  // Rounding to a step s adds a variance of s^2 / 12, and a block's norm is at most 46334 steps. Both
  // operands are rounded, so a block adds at most 2 * 46334^2 / 12 * (left step * right step)^2 to a sum's
  // variance.
  constexpr double kVariance = 2 * 46334.0 * 46334.0 / 12;
  constexpr double kLimit = 4e-4;
  Function f;
  const Value sums = f.parameter(Scalar::Pointer);
  const Value stride = f.parameter(Scalar::I64);
  const Value rows = f.parameter(Scalar::I64);
  const Value panel_count = f.parameter(Scalar::I64);
  const Value errors = f.parameter(Scalar::Pointer);
  const Value failed = f.parameter(Scalar::Pointer);
  const Value exists = lane_numbers(f, {Scalar::I64, kErrorLanes}) < rows;
  f.loop(0, panel_count, 1, [&](const Value& panel) {
    std::vector<Value> squares(kErrorLanes, f.constant({Scalar::F32, target.lanes}, 0));
    for (int row = 0; row < kTileRows; ++row) {
      for (int i = 0; i < target.tile_vectors; ++i) {
        const Value x = load({Scalar::F32, target.lanes}, sums,
                             stride * row + panel * target.tile_columns() + i * target.lanes);
        squares[row] = fma(x, x, squares[row]);
      }
    }
    const Value size = convert("fpext", fold_each(squares, add), Scalar::F64);
    const Value predicted =
        load({Scalar::F64, kErrorLanes}, errors, panel * kErrorLanes) * (kVariance / (kLimit * kLimit));
    const Value passes = (predicted <= size) & (size < kInfinity);
    store(convert("zext", any_lane(exists & (passes ^ -1)), Scalar::I8), failed, panel);
  });
  return f.finish();
}

}  // namespace tidemill::codegen
