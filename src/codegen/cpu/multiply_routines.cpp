#include "codegen/cpu/multiply_routines.h"

#include <cstddef>

#include "codegen/cpu/paired_sums.h"
#include "codegen/math.h"
#include "codegen/shuffles.h"

namespace tidemill::codegen {
namespace {

class MicroKernel {
 public:
  MicroKernel(Arithmetic arithmetic, int rows, const Target& target)
      : arithmetic_(arithmetic), rows_(rows), target_(target) {}

  std::string emit() {
    const Value squared_steps = arithmetic_ == Arithmetic::Int16 ? square_left_steps() : Value{};
    for (int row = 0; is_exact() && row < rows_; ++row) prefetch(row_start(kTileRows + row));
    std::optional<PairedSums> pairs = pair_words();
    const Value columns = argument(offsetof(MultiplyArguments, columns));
    const int width = target_.tile_columns();
    f_.loop(0, (columns + (width - 1)) / width, 1, [&](const Value& index) {
      const Value left_over = columns - index * width;
      const Tile whole{element_address(panels_, Scalar::F32, index * panel_stride_),
                       element_address(sums_, Scalar::F32, index * width), target_.tile_vectors};
      if (pairs) {
        fill_in_pairs(*pairs, whole, left_over);
      } else {
        f_.when(
            left_over > width - (is_exact() ? 1 : target_.lanes), [&] { fill(whole); },
            [&] { fill_part(whole, left_over, target_.tile_vectors - (is_exact() ? 0 : 1)); });
      }
      if (arithmetic_ == Arithmetic::Int16) predict_errors(whole.panel, squared_steps, index);
    });
    return f_.finish();
  }

 private:
  struct Tile {
    Value panel;
    Value sums;
    int vectors;
    /// The lanes of the last vector that exist.
    std::optional<Value> edge;
  };

  /// Operands in f32 may be a caller's own matrices, with nothing to spare around them.
  bool is_exact() const { return arithmetic_ == Arithmetic::F32; }

  Value argument(std::size_t offset, Scalar type = Scalar::I64) const {
    return field(arguments_, offset, type);
  }
  Value row_start(int row) const { return element_address(strip_, Scalar::F32, row_stride_ * row); }
  Value left_step(int row, const Value& block) const {
    return load(Scalar::F32, row_start(row), padded_words_ + block);
  }

  Value pin(const Value& address) const { return pinned_on(target_, address); }

  void fill_part(Tile tile, const Value& columns, int vectors) {
    const Value in_last = columns - (vectors - 1) * target_.lanes;
    const auto fill_these = [&] {
      tile.vectors = vectors;
      if (is_exact()) tile.edge = first_lanes(in_last, target_.lanes);
      fill(tile);
    };
    if (vectors == 1) return fill_these();
    f_.when(in_last > 0, fill_these, [&] { fill_part(tile, columns, vectors - 1); });
  }

  void fill(const Tile& tile) {
    if (arithmetic_ == Arithmetic::Int16) return multiply_blocks(tile);
    for_rows_of_sums(tile, [&](int, const Value& sums) {
      for (int at = 0; at < tile.vectors * target_.lanes; at += kLineWords)
        prefetch(element_address(sums, Scalar::F32, at));
    });
    const std::vector<Variable> sums = multiply(tile, f_.constant(Scalar::I64, 0), words_);
    add_to_tile(tile, sums);
  }

  /// The register tile: row by row, Target::tile_vectors in each. Those past the tile's own stay zero.
  std::vector<Variable> multiply(const Tile& tile, const Value& begin, const Value& end) {
    const Type words{Scalar::I32, target_.lanes};
    const Value zero = f_.constant(arithmetic_ == Arithmetic::Int16 ? words : words.with(Scalar::F32), 0);
    std::vector<Variable> sums;
    std::vector<Value> rows;
    for (int row = 0; row < rows_; ++row) {
      rows.push_back(pin(row_start(row)));
      for (int i = 0; i < target_.tile_vectors; ++i) sums.emplace_back(zero);
    }
    const Variable next(element_address(tile.panel, Scalar::F32, begin * word_stride_));
    const auto take = [&](const Value& word) {
      const Value line = is_exact() ? pin(next.get()) : next.get();
      next.set(element_address(line, Scalar::F32, word_stride_));
      std::vector<Value> right;
      for (int i = 0; i < tile.vectors; ++i) {
        const bool masks = target_.has_masks && i == tile.vectors - 1;
        const int column = i * target_.lanes;
        const Value offset = padded_words_ * (column - column % band_) + column % band_;
        right.push_back(load_lanes(words, line, offset, masks ? tile.edge : std::nullopt));
      }
      for (int row = 0; row < rows_; ++row) {
        const Value left = broadcast(load(Scalar::I32, rows[row], word), target_.lanes);
        for (int i = 0; i < tile.vectors; ++i) {
          const Variable& sum = sums[row * target_.tile_vectors + i];
          sum.set(multiply_add(arithmetic_, target_, left, right[i], sum.get()));
        }
      }
    };
    if (tile.edge || tile.vectors < target_.tile_vectors) {
      f_.loop(begin, end, 1, [&](const Value& word) {
        prefetch_upcoming(1);
        take(word);
      });
      return sums;
    }
    constexpr int kUnroll = 4;
    const Value unrolled = is_exact() ? end & -kUnroll : end;
    f_.loop(begin, unrolled, kUnroll, [&](const Value& first) {
      const int words_for_each_line = 64 / target_.tile_columns();
      for (int u = 0; u < kUnroll; ++u) {
        if (u % words_for_each_line == 0) prefetch_upcoming(words_for_each_line);
        take(first + u);
      }
    });
    if (is_exact()) f_.loop(unrolled, end, 1, take);
    return sums;
  }

  void prefetch_upcoming(int words) const {
    prefetch(upcoming_.get());
    upcoming_.set(pin(element_address(upcoming_.get(), Scalar::I8, upcoming_step_ * words)));
  }

  void for_rows_of_sums(const Tile& tile, const std::function<void(int, const Value&)>& body) const {
    Value sums = tile.sums;
    for (int row = 0; row < rows_; ++row) {
      body(row, sums = pin(sums));
      sums = element_address(sums, Scalar::F32, sums_stride_);
    }
  }

  /// Writes `vectors` of each row, which may be more than the tile's own.
  void add_to_tile(const Tile& tile, int vectors, const Value& accumulates,
                   const std::function<Value(int row, int i, const std::optional<Value>& before)>& updated) {
    const auto write = [&](bool adds) {
      for_rows_of_sums(tile, [&](int row, const Value& sums) {
        for (int i = 0; i < vectors; ++i) {
          const int offset = i * target_.lanes;
          const std::optional<Value> edge = i == tile.vectors - 1 ? tile.edge : std::nullopt;
          std::optional<Value> before;
          if (adds) before = load_lanes({Scalar::F32, target_.lanes}, sums, offset, edge);
          store_lanes(updated(row, i, before), sums, offset, edge);
        }
      });
    };
    f_.when(accumulates, [&] { write(true); }, [&] { write(false); });
  }

  void add_to_tile(const Tile& tile, const std::vector<Variable>& sums) {
    const int vectors = static_cast<int>(sums.size()) / rows_;
    add_to_tile(tile, is_exact() ? tile.vectors : vectors, accumulates_,
                [&](int row, int i, const std::optional<Value>& before) {
                  const Value sum = sums[row * vectors + i].get();
                  return before ? *before + sum : sum;
                });
  }

  void multiply_blocks(const Tile& tile) {
    f_.loop(0, blocks_, 1, [&](const Value& block) {
      const Value begin = block * kBlockWords;
      const std::vector<Variable> sums = multiply(tile, begin, smaller(begin + kBlockWords, words_));
      add_to_tile(
          tile, target_.tile_vectors, accumulates_ | (block > 0),
          [&](int row, int i, const std::optional<Value>& before) {
            if (i >= tile.vectors) return f_.constant({Scalar::F32, target_.lanes}, 0);
            const Value right_steps =
                load({Scalar::F32, target_.lanes}, tile.panel,
                     (padded_words_ + block) * target_.tile_columns() + i * target_.lanes);
            const Value scaled =
                convert("sitofp", sums[row * target_.tile_vectors + i].get(), Scalar::F32) * right_steps;
            return before ? fma(scaled, left_step(row, block), *before) : scaled * left_step(row, block);
          });
    });
  }

  std::optional<PairedSums> pair_words() {
    if (arithmetic_ != Arithmetic::Int16 || !target_.has_spare_adders || rows_ < PairedSums::kLeastRows)
      return std::nullopt;
    std::vector<Value> rows(rows_);
    for (int row = 0; row < rows_; ++row) rows[row] = pin(row_start(row));
    return PairedSums(target_, std::move(rows), words_, padded_words_);
  }

  void fill_in_pairs(PairedSums& pairs, const Tile& whole, const Value& columns) {
    pairs.begin_panel(whole.panel);
    f_.loop(0, target_.tile_columns(), band_, [&](const Value& column) {
      add_to_tile({whole.panel, element_address(whole.sums, Scalar::F32, column), kPairedVectors},
                  pairs.multiply(column, column < columns, [&] { prefetch_upcoming(1); }));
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
        element_address(panel, Scalar::F32, (padded_words_ + kSquaresLine) * target_.tile_columns());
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
  int band_ = band_columns(arithmetic_, target_);
  Function f_;
  Value arguments_ = f_.parameter(Scalar::Pointer);
  Value strip_ = argument(offsetof(MultiplyArguments, strip.start), Scalar::Pointer);
  Value row_stride_ = argument(offsetof(MultiplyArguments, strip.stride));
  Value padded_words_ = row_stride_ - tail_words(target_);
  Value panels_ = argument(offsetof(MultiplyArguments, panels.start), Scalar::Pointer);
  Value panel_stride_ = argument(offsetof(MultiplyArguments, panels.stride));
  Value word_stride_ = is_exact() ? argument(offsetof(MultiplyArguments, panels.word_stride))
                                  : f_.constant(Scalar::I64, band_);
  Value words_ = argument(offsetof(MultiplyArguments, words));
  Value blocks_ = (words_ + (kBlockWords - 1)) / kBlockWords;
  Value sums_ = argument(offsetof(MultiplyArguments, sums.start), Scalar::Pointer);
  Value sums_stride_ = argument(offsetof(MultiplyArguments, sums.stride));
  Value accumulates_ = unequal(argument(offsetof(MultiplyArguments, accumulates)), 0);
  Variable upcoming_{argument(offsetof(MultiplyArguments, upcoming.start), Scalar::Pointer)};
  Value upcoming_step_ = argument(offsetof(MultiplyArguments, upcoming.step));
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
        load({Scalar::F64, kErrorLanes}, errors, panel * kErrorLanes) * kLeastEnergyOfError;
    const Value passes = (predicted <= size) & (size < kInfinity);
    store(convert("zext", any_lane(exists & (passes ^ -1)), Scalar::I8), failed, panel);
  });
  return f.finish();
}

}  // namespace tidemill::codegen
