// A warp takes 16 queries through the keys, 16 at a time. The depths of q and k, and the columns of v, are
// dealt to the lanes in whole vectors. So operands come straight from where they lie, be it in pages, and
// pass through no shared memory.

#include "codegen/cuda/attention_kernel.h"

#include <bit>
#include <numbers>

#include "codegen/conversions.h"
#include "codegen/cuda/halves.h"
#include "codegen/cuda/instructions.h"
#include "codegen/math.h"
#include "codegen/shuffles.h"

namespace tidemill::codegen::cuda {
namespace {

constexpr int kTileQueries = 16;
constexpr int kTileKeys = 16;

class AttentionEmitter {
 public:
  AttentionEmitter(const Work& work, const AttentionForm& form) : work_(work), form_(form), f_(work) {
    for (int i = 0; i < 2; ++i) {
      peaks_.emplace_back(real(-kInfinity));
      totals_.emplace_back(real(0));
    }
    for (int i = 0; i < width_ / 2; ++i) sums_.emplace_back(real(0));
  }

  std::string emit() {
    const Value tiles = f_.size(ir::ceil_div(q_.nest.rows, kTileQueries));
    const Value wanted = f_.grid_warp >> key_shift_;
    // The warps past the end repeat the last tile, since barriers need them all.
    const Value tile = smaller(wanted, f_.size(work_.batch) * tiles - 1);
    batch_ = quotient(tile, tiles);
    const Value first_query = remainder(tile, tiles) * kTileQueries + group_;
    for (int i = 0; i < 2; ++i) {
      rows_[i] = smaller(first_query + 8 * i, queries_ - 1);
      query_pairs_[i] = along_depth(q_, rows_[i]);
    }
    f_.parts[3].at(batch_, f_.number(0), f_.number(0), 1, [&] { scale_ = f_.parts[3].root(); });

    const Value key_tiles = quotient(keys_ + (kTileKeys - 1), kTileKeys);
    f_.function.loop(0, (key_tiles - share_ + shares_ - 1) >> key_shift_, 1,
                     [&](const Value& turn) { visit((share_ + (turn << key_shift_)) * kTileKeys); });
    merge_shares();
    for (int i = 0; i < 2; ++i) {
      const Value total = across_row(totals_[i].get(), add);
      f_.function.when(equal(tile, wanted) & equal(share_, 0) & (first_query + 8 * i < queries_),
                       [&] { finish_row(i, total); });
    }
    return f_.finish();
  }

 private:
  /// This lane's part of a tile of scores: two TileSums, side by side.
  using Scores = std::array<Value, 8>;
  static int row_of(int score) { return score / 2 % 2; }
  Value key_of(const Value& first, int score) const {
    return first + quad_ * 2 + (score / 4 * 8 + score % 2);
  }

  Value real(double x) { return f_.function.constant(Scalar::F32, x); }
  bool keys_fill_tiles() const { return k_.nest.rows % kTileKeys == 0; }
  Value clamped(const Value& key) const { return keys_fill_tiles() ? key : smaller(key, keys_ - 1); }

  static int lanes_for(const GpuFunction::Part& part, int elements) {
    const std::optional<DType> stored = loaded_type(part.nest);
    return dividing_lanes(elements, stored && is_fp8(*stored) ? 16 : 8);
  }

  /// Four lanes share each row of a tile.
  static Value across_row(Value x, const Combine& combine) {
    for (const int distance : {1, 2}) x = combine(x, from_partner(x, distance));
    return x;
  }

  /// Every `stride`th vector of a row, from `first`.
  std::vector<Value> fetch_row(GpuFunction::Part& part, const Value& row, const Value& first, int stride,
                               int lanes) {
    std::vector<Value> all;
    for (int vector = 0; vector * lanes < part.nest.columns.constant(); vector += stride) {
      const std::vector<Value> pairs = fetch_pairs(part, form_.half, batch_, row, first + vector, lanes);
      all.insert(all.end(), pairs.begin(), pairs.end());
    }
    return all;
  }

  std::vector<Value> along_depth(GpuFunction::Part& part, const Value& row) {
    return fetch_row(part, row, quad_, 4, lanes_for(k_, static_cast<int>(k_.nest.columns.constant()) / 4));
  }

  void visit(const Value& first) {
    Scores mask;
    if (f_.parts.size() < 6) {
      mask.fill(real(0));
      return attend(first, mask);
    }
    GpuFunction::Part& part = f_.parts[5];
    Value is_open = f_.function.constant(Scalar::I1, 0);
    for (int i = 0; i < 8; ++i) {
      part.at(batch_, rows_[row_of(i)], clamped(key_of(first, i)), 1, [&] { mask[i] = part.root(); });
      is_open = is_open | unequal(mask[i], -kInfinity);
    }
    f_.function.when(unequal(ballot(is_open), 0), [&] { attend(first, mask); });
  }

  Scores score(const Value& first, const Scores& mask) {
    Scores scores;
    const auto& [low, high] = query_pairs_;
    for (int side = 0; side < 2; ++side) {
      const std::vector<Value> key = along_depth(k_, clamped(first + group_ + 8 * side));
      TileSums sums{real(0), real(0), real(0), real(0)};
      for (std::size_t i = 0; i < key.size(); i += 2)
        sums =
            multiply_tile(form_.half, {low[i], high[i], low[i + 1], high[i + 1]}, {key[i], key[i + 1]}, sums);
      std::ranges::copy(sums, scores.begin() + 4 * side);
    }
    for (int i = 0; i < 8; ++i) {
      scores[i] = fma(scores[i], scale_, mask[i]);
      if (!keys_fill_tiles()) scores[i] = select(key_of(first, i) < keys_, scores[i], -kInfinity);
    }
    return scores;
  }

  /// exp(x - peak), which is 0 while the whole row is masked.
  static Value relative(const Value& x, const Value& peak) {
    return power_of_two((x - select(equal(peak, -kInfinity), 0.0, peak)) * std::numbers::log2e);
  }

  /// Rescales what has been summed for a row.
  Value raise_peak(int row, const Value& candidate) {
    const Value peak = larger(candidate, peaks_[row].get());
    const Value factor = relative(peaks_[row].get(), peak);
    peaks_[row].set(peak);
    totals_[row].set(totals_[row].get() * factor);
    for (int i = 0; i < std::ssize(sums_); ++i) {
      if (row_of(i) == row) sums_[i].set(sums_[i].get() * factor);
    }
    return peak;
  }

  void attend(const Value& first, const Scores& mask) {
    Scores weights = score(first, mask);
    const Combine highest = [](const Value& a, const Value& b) { return intrinsic("maxnum", {a, b}); };
    for (int row = 0; row < 2; ++row) {
      const std::array own{2 * row, 2 * row + 1, 2 * row + 4, 2 * row + 5};
      Value best = real(-kInfinity);
      for (const int i : own) best = highest(best, weights[i]);
      const Value peak = raise_peak(row, across_row(best, highest));
      for (const int i : own) {
        weights[i] = relative(weights[i], peak);
        totals_[row].set(totals_[row].get() + weights[i]);
      }
    }
    std::vector<std::array<Value, 4>> pieces(form_.splits_probabilities ? 2 : 1);
    for (std::array<Value, 4>& piece : pieces) {
      for (int i = 0; i < 4; ++i) {
        piece[i] = pack_pair(form_.half, weights[2 * i], weights[2 * i + 1]);
        const Value taken = decode(bitcast(piece[i], Scalar::I16), form_.half);
        for (int j = 0; j < 2; ++j) weights[2 * i + j] = weights[2 * i + j] - lane(taken, j);
      }
    }
    add_values(first, pieces);
  }

  void add_values(const Value& first, std::span<const std::array<Value, 4>> weights) {
    std::array<std::vector<Value>, 4> values;
    for (int i = 0; i < 4; ++i) {
      const Value key = key_of(first, i / 2 * 4 + i % 2);
      values[i] = fetch_row(v_, clamped(key), group_, 8, value_lanes_);
      if (keys_fill_tiles()) continue;
      for (Value& pair : values[i]) pair = select(key < keys_, pair, 0);
    }
    for (int tile = 0; tile < width_ / 8; ++tile) {
      const auto two_keys = [&](int key) {
        return pick_bytes(values[key][tile / 2], values[key + 1][tile / 2], tile % 2 == 0 ? 0x5410 : 0x7632);
      };
      const std::array right{two_keys(0), two_keys(2)};
      TileSums sums;
      for (int i = 0; i < 4; ++i) sums[i] = sums_[4 * tile + i].get();
      for (const std::array<Value, 4>& left : weights) sums = multiply_tile(form_.half, left, right, sums);
      for (int i = 0; i < 4; ++i) sums_[4 * tile + i].set(sums[i]);
    }
  }

  /// The first warp takes in what each of the others has summed.
  void merge_shares() {
    std::vector<Variable> state = peaks_;
    state.insert(state.end(), totals_.begin(), totals_.end());
    state.insert(state.end(), sums_.begin(), sums_.end());
    const Value memory = f_.shared(static_cast<int>(state.size() * kWarpLanes * sizeof(float)));
    const auto theirs = [&](int i) { return load(Scalar::F32, memory, f_.lane + i * kWarpLanes); };
    f_.function.loop(1, shares_, 1, [&](const Value& other) {
      f_.function.when(equal(share_, other), [&] {
        for (int i = 0; i < std::ssize(state); ++i) store(state[i].get(), memory, f_.lane + i * kWarpLanes);
      });
      barrier(f_.function);
      f_.function.when(equal(share_, 0), [&] {
        std::array<Value, 2> factors;
        for (int row = 0; row < 2; ++row) factors[row] = relative(theirs(row), raise_peak(row, theirs(row)));
        for (int i = 2; i < std::ssize(state); ++i)
          state[i].set(fma(theirs(i), factors[i < 4 ? i - 2 : row_of(i)], state[i].get()));
      });
      barrier(f_.function);
    });
  }

  void finish_row(int row, const Value& total) {
    GpuFunction::Part& epilogue = f_.parts[4];
    const Value inverse = 1.0 / total;
    const Value otherwise = select(equal(keys_, 0), real(0), real(form_.masked_row));
    for (int vector = 0; vector * value_lanes_ < width_ / 8; ++vector) {
      for (int side = 0; side < 2; ++side) {
        std::vector<Value> sums;
        for (int i = 0; i < value_lanes_; ++i)
          sums.push_back(sums_[4 * (vector * value_lanes_ + i) + 2 * row + side].get());
        Value result = select(equal(total, 0.0), otherwise, from_lanes(sums) * inverse);
        epilogue.terms.sums = [&] { return result; };
        epilogue.at(batch_, rows_[row], quad_ * 2 + (8 * vector + side), value_lanes_,
                    [&] { epilogue.terms.store(epilogue.root()); });
      }
    }
  }

  const Work& work_;
  const AttentionForm form_;
  GpuFunction f_;
  GpuFunction::Part& q_ = f_.parts[0];
  GpuFunction::Part& k_ = f_.parts[1];
  GpuFunction::Part& v_ = f_.parts[2];
  const int width_ = static_cast<int>(v_.nest.columns.constant());
  const int value_lanes_ = lanes_for(v_, width_ / 8);
  const Value key_shift_ = f_.function.parameter(Scalar::I64);
  const Value shares_ = 1 << key_shift_;
  const Value share_ = f_.warp & (shares_ - 1);
  const Value group_ = f_.lane >> 2;
  const Value quad_ = f_.lane & 3;
  const Value queries_ = f_.size(q_.nest.rows);
  const Value keys_ = f_.size(k_.nest.rows);
  Value batch_, scale_;
  std::array<Value, 2> rows_;
  std::array<std::vector<Value>, 2> query_pairs_;
  /// For each of this lane's two rows. The totals cover only its own keys.
  std::vector<Variable> peaks_, totals_;
  /// One TileSums for each eight columns.
  std::vector<Variable> sums_;
};

}  // namespace

bool fits_attention(const ir::Expr& size) {
  return size.is_constant() && size.constant() > 0 && size.constant() <= 128 && size.constant() % 16 == 0;
}

std::string emit_attention(const Work& work, const AttentionForm& form) {
  return AttentionEmitter(work, form).emit();
}

AttentionGrid attention_grid(std::int64_t batch, std::int64_t queries, std::int64_t keys) {
  // Fewer warps than this leave a large GPU half idle.
  constexpr std::int64_t kFewTiles = 512;
  const std::int64_t tiles = batch * ((queries + kTileQueries - 1) / kTileQueries);
  if (tiles < kFewTiles && keys > 2 * kTileKeys) return {tiles, std::countr_zero<unsigned>(kBlockWarps)};
  return {(tiles + kBlockWarps - 1) / kBlockWarps, 0};
}

}  // namespace tidemill::codegen::cuda
