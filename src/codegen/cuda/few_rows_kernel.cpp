// A block makes 8 rows by 16 columns, and its warps divide the depth. The weights are the tile's left side,
// since that is the wider. A tile's depths may come in any order that both sides agree on, so each lane takes
// 16 neighbours straight from memory.

#include "codegen/cuda/few_rows_kernel.h"

#include "codegen/cuda/halves.h"
#include "codegen/cuda/instructions.h"

namespace tidemill::codegen::cuda {
namespace {

constexpr int kFewRows = 8;
constexpr int kFewRowsColumns = 16;

/// It takes some megabytes of reads under way to keep the memory busy, but registers limit them.
int vectors_at_once(const schedule::Nest& weights) {
  if (ir::provably_le(weights.columns / kFewRowsDepthUnit, 4 * kBlockWarps)) return 1;
  if (!loaded_type(weights)) return 2;
  const ir::Expr start =
      weights.terms[weights.root].expr - ir::Expr::axis(schedule::kColumn, weights.columns);
  return start.uses_axis(schedule::kColumn) ? 1 : 4;
}

/// One warp's share of the sums, for its lanes' rows of both operands.
TileSums sum_share_of_depth(GpuFunction& f, DType half, const Value& batch, const Value& row,
                            const std::array<Value, 2>& columns) {
  const ir::Expr vectors = f.parts[0].nest.columns / kFewRowsDepthUnit;
  const int unrolled = vectors_at_once(f.parts[1].nest);
  const int in_turn = 4 * unrolled;
  const Value end = f.size(vectors);
  const Value zero = f.function.constant(Scalar::F32, 0);
  const std::array totals{Variable(zero), Variable(zero), Variable(zero), Variable(zero)};
  f.function.loop(f.warp * in_turn, end, kBlockWarps * in_turn, [&](const Value& first) {
    // Tensor cores truncate as they add, so each turn starts from zero.
    TileSums sums{zero, zero, zero, zero};
    for (int i = 0; i < unrolled; ++i) {
      const Value vector = first + 4 * i + (f.lane & 3);
      const auto fetch = [&](int part, const Value& line) {
        if (vectors % in_turn == 0)
          return fetch_pairs(f.parts[part], half, batch, line, vector, kFewRowsDepthUnit);
        std::vector<Value> pairs =
            fetch_pairs(f.parts[part], half, batch, line, smaller(vector, end - 1), kFewRowsDepthUnit);
        for (Value& pair : pairs) pair = select(vector < end, pair, 0);
        return pairs;
      };
      const std::vector<Value> low = fetch(1, columns[0]);
      const std::vector<Value> high = fetch(1, columns[1]);
      const std::vector<Value> x = fetch(0, row);
      for (std::size_t k = 0; k < x.size(); k += 2)
        sums = multiply_tile(half, {low[k], high[k], low[k + 1], high[k + 1]}, {x[k], x[k + 1]}, sums);
    }
    for (int i = 0; i < 4; ++i) totals[i].set(totals[i].get() + sums[i]);
  });
  return {totals[0].get(), totals[1].get(), totals[2].get(), totals[3].get()};
}

}  // namespace

std::int64_t few_rows_blocks(std::int64_t batch, std::int64_t rows, std::int64_t columns) {
  return batch * ((rows + kFewRows - 1) / kFewRows) * ((columns + kFewRowsColumns - 1) / kFewRowsColumns);
}

std::string emit_few_rows(const Work& work, DType half) {
  GpuFunction f(work);
  f.expect_blocks(2);
  GpuFunction::Part& epilogue = f.parts[2];
  const Value rows = f.size(epilogue.nest.rows);
  const Value columns = f.size(epilogue.nest.columns);
  const Value row_tiles = f.size(ir::ceil_div(epilogue.nest.rows, kFewRows));
  const Value column_tiles = f.size(ir::ceil_div(epilogue.nest.columns, kFewRowsColumns));
  const Value first_row = remainder(f.block, row_tiles) * kFewRows;
  const Value first_column = remainder(quotient(f.block, row_tiles), column_tiles) * kFewRowsColumns;
  const Value batch = quotient(f.block, row_tiles * column_tiles);

  const Value group = f.lane >> 2;
  const TileSums sums = sum_share_of_depth(
      f, half, batch, smaller(first_row + group, rows - 1),
      {smaller(first_column + group, columns - 1), smaller(first_column + group + 8, columns - 1)});
  constexpr int kResults = kFewRows * kFewRowsColumns;
  const Value memory = f.shared(kBlockWarps * kResults * sizeof(float));
  for (int i = 0; i < 4; ++i)
    store(sums[i], memory,
          f.warp * kResults + ((f.lane & 3) * 2 + i % 2) * kFewRowsColumns + group + i / 2 * 8);
  barrier(f.function);

  const Value row = first_row + quotient(f.thread, kFewRowsColumns);
  const Value column = first_column + remainder(f.thread, kFewRowsColumns);
  f.function.when((f.thread < kResults) & (row < rows) & (column < columns), [&] {
    Value total = load(Scalar::F32, memory, f.thread);
    for (int warp = 1; warp < kBlockWarps; ++warp)
      total = total + load(Scalar::F32, memory, f.thread + warp * kResults);
    epilogue.terms.sums = [&] { return total; };
    epilogue.at(batch, row, column, 1, [&] { epilogue.terms.store(epilogue.root()); });
  });
  return f.finish();
}

}  // namespace tidemill::codegen::cuda
