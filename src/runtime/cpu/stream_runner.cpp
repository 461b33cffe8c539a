#include "runtime/cpu/stream_runner.h"

#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "runtime/cpu/partition.h"

namespace tidemill::runtime {
namespace {

using codegen::kStreamColumns;
using codegen::StreamFormat;

constexpr std::int64_t kMostRows = 20;

struct Left {
  codegen::Rows rows;
  std::array<float, kMostRows> corrections;
};

/// Reorders a row, and makes it as much larger as the weights are too small, or as near that as it can be
/// without overflow. Returns what its sums must still be multiplied by.
float prepare_for_shifted_fp8(std::span<float> row, const StreamFormat& format) {
  constexpr int kBias = 127;
  int exponent = 0;
  for (const float x : row) exponent = std::max(exponent, (std::bit_cast<int>(x) >> 23 & 0xFF) - kBias);
  const int raised = std::clamp(kBias - exponent, 0, format.missing_exponent);
  const float scale = std::ldexp(1.0F, raised);
  const std::size_t lanes = format.lanes;
  for (; row.size() >= 4 * lanes; row = row.subspan(4 * lanes)) {
    std::array<float, 64> group;  // NOLINT: written before it is read.
    std::copy_n(row.begin(), 4 * lanes, group.begin());
    for (std::size_t i = 0; i < lanes; ++i) {
      for (std::size_t byte = 0; byte < 4; ++byte) row[byte * lanes + i] = group[4 * i + byte] * scale;
    }
  }
  for (float& x : row) x *= scale;
  return std::ldexp(1.0F, format.missing_exponent - raised);
}

void prepare_for_bf16(std::span<float> row) {
  constexpr int kGroup = 64;
  for (; row.size() >= kGroup; row = row.subspan(kGroup)) {
    std::array<std::uint16_t, kGroup> group;  // NOLINT: written before it is read.
    for (int run = 0; run < kGroup; run += 8) {
      for (int i = 0; i < 8; ++i)
        group[codegen::place_in_bf16_group(run) + i] = std::bit_cast<std::uint32_t>(row[run + i]) >> 16;
    }
    std::memcpy(row.data(), group.data(), sizeof(group));
  }
}

bool has_few_rows(const schedule::ProductStep& step) {
  return step.rows.is_constant() && step.rows.constant() >= 1 &&
         step.rows.constant() <= codegen::kMostStreamRows;
}

class StreamRunner : public Runner {
 public:
  StreamRunner(const schedule::ProductStep& step, CodeLibrary& library)
      : step_(step),
        group_(has_few_rows(step) ? step.rows.constant() : kGroupOfMany),
        a_(step.a.kernel, library),
        b_(step.b.kernel, library.stream(step.b.kernel.nest, static_cast<int>(group_), in_bf16())),
        epilogue_(step.epilogue, library),
        format_(codegen::stream_format(step.b.kernel.nest, in_bf16(), library.target())) {}

  void run(const Call& call) override {
    const std::int64_t batch = call.size(step_.batch);
    const std::int64_t columns = call.size(step_.columns);
    rows_ = call.size(step_.rows);
    depth_ = call.size(step_.depth);
    if (batch == 0 || columns == 0) return;
    a_.bind(call);
    b_.bind(call);
    epilogue_.bind(call);
    const Left shared_left = batch == 1 ? fetch_left(0, call.shared) : Left{};
    const double work = static_cast<double>((rows_ + 8) * batch * columns) * static_cast<double>(depth_);
    const Grid grid = spread({batch, {rows_, rows_}, {columns, kFewColumns}}, work, call.pool.size());
    run_blocks(call.pool, grid, work, [&](std::int64_t task, int worker) {
      const Block block = grid.block(task);
      const Left left = batch == 1 ? shared_left : fetch_left(block.batch, call.scratch[worker].left);
      for_pieces(block.columns, passes_once() ? kStreamColumns : kFewColumns, [&](Span some_columns) {
        for_pieces({0, rows_}, group_, [&](Span rows) { multiply({block.batch, rows, some_columns}, left); });
      });
    });
  }

 private:
  static constexpr std::int64_t kGroupOfMany = 4;

  /// They stay in the second-level cache from one pass to the next.
  static constexpr std::int64_t kFewColumns = 16;

  bool passes_once() const { return rows_ <= kGroupOfMany; }
  bool in_bf16() const { return step_.product_class == schedule::ProductClass::BF16; }
  bool is_shifted() const { return format_.kind == StreamFormat::Kind::Shifted; }

  Left fetch_left(std::int64_t matrix, GrowingBlock& memory) const {
    // The odd line keeps the rows in different cache sets.
    const std::int64_t stride = round_up(depth_, 32) + 16;
    const std::int64_t height = round_up(rows_, group_);
    Left left{{memory.get<float>(height * stride), stride}, {}};
    if (depth_ > 0) a_({matrix, 0, rows_, 0, depth_, left.rows.start, stride});
    std::fill(left.rows.from(rows_).start, left.rows.from(height).start, 0.0F);
    for (std::int64_t row = 0; row < rows_; ++row) {
      const std::span values(left.rows.from(row).start, depth_);
      if (format_.kind == StreamFormat::Kind::LookedUp) prepare_for_bf16(values);
      if (is_shifted()) left.corrections[row] = prepare_for_shifted_fp8(values, format_);
    }
    return left;
  }

  void multiply(const Block& block, const Left& left) const {
    // Up to four rows can come from the second-level cache. Of more, a piece stays in the first while the
    // columns pass.
    const std::int64_t cached = format_.kind == StreamFormat::Kind::LookedUp ? 8192 : 4096;
    const std::int64_t piece =
        passes_once() ? 16384
                      : cached / static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(group_)));
    const auto& [batch, rows, columns] = block;
    std::array<float, std::size_t{codegen::kMostStreamRows} * kStreamColumns>
        sums;  // NOLINT: zeroed as far as it is used.
    for (std::int64_t row = 0; row < group_; ++row)
      std::fill_n(&sums[row * kStreamColumns], round_up(columns.size(), kFewColumns), 0.0F);
    for_pieces({0, depth_}, piece, [&](Span part) {
      const codegen::Rows tile = left.rows.from(block.rows.begin, part.begin);
      b_({block.batch, block.columns.begin, block.columns.end, part.begin, part.end, tile.start, tile.stride},
         sums.data());
    });
    for (std::int64_t row = 0; is_shifted() && row < rows.size(); ++row) {
      for (float& sum : std::span(&sums[row * kStreamColumns], columns.size()))
        sum *= left.corrections[rows.begin + row];
    }
    epilogue_({batch, rows.begin, rows.end, columns.begin, columns.end, sums.data(), kStreamColumns});
  }

  const schedule::ProductStep& step_;
  /// The rows that one pass over the weights serves.
  std::int64_t group_;
  BoundNest a_;
  BoundKernel<codegen::StreamFunction> b_;
  BoundNest epilogue_;
  StreamFormat format_;
  std::int64_t rows_ = 0;
  std::int64_t depth_ = 0;
};

}  // namespace

std::int64_t most_streamed_rows(const schedule::ProductStep& step) {
  const std::int64_t depth = step.depth.range().high;
  if (step.a.summed_rows || step.b.summed_rows || depth < 32) return 0;
  // Each sum ends by folding its vector, which only a long one pays for.
  if (depth < 512) return codegen::kMostStreamRows;
  // Each group of rows widens the weights again, so narrow ones pay for packing sooner.
  return schedule::as_strided(step.b.kernel.nest) ? kMostRows : 12;
}

bool always_streams(const schedule::ProductStep& step) {
  return has_few_rows(step) && most_streamed_rows(step) > 0;
}

std::unique_ptr<Runner> make_stream_runner(const schedule::ProductStep& step, CodeLibrary& library) {
  return std::make_unique<StreamRunner>(step, library);
}

}  // namespace tidemill::runtime
