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

struct Left {
  float* values;
  std::int64_t stride;
  std::array<float, codegen::kMostStreamRows> corrections;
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

class StreamRunner : public Runner {
 public:
  StreamRunner(const schedule::ProductStep& step, CodeLibrary& library)
      : step_(step),
        rows_(step.rows.constant()),
        a_(step.a.kernel, library),
        b_(step.b.kernel, library.stream(step.b.kernel.nest, static_cast<int>(rows_), in_bf16())),
        epilogue_(step.epilogue, library),
        format_(codegen::stream_format(step.b.kernel.nest, in_bf16(), library.target())) {}

  void run(const Call& call) override {
    const std::int64_t batch = call.size(step_.batch);
    const std::int64_t columns = call.size(step_.columns);
    const std::int64_t depth = call.size(step_.depth);
    if (batch == 0 || columns == 0) return;
    a_.bind(call);
    b_.bind(call);
    epilogue_.bind(call);
    // The odd line keeps the rows in different cache sets.
    const std::int64_t stride = round_up(depth, 32) + 16;
    const auto fetch_left = [&](std::int64_t matrix, GrowingBlock& memory) {
      Left left{memory.get<float>(rows_ * stride), stride, {}};
      if (depth > 0) a_({matrix, 0, rows_, 0, depth, left.values, stride});
      for (std::int64_t row = 0; row < rows_; ++row) {
        const std::span values(left.values + row * stride, depth);
        if (format_.kind == StreamFormat::Kind::LookedUp) prepare_for_bf16(values);
        if (is_shifted()) left.corrections[row] = prepare_for_shifted_fp8(values, format_);
      }
      return left;
    };
    const Left shared_left = batch == 1 ? fetch_left(0, call.shared) : Left{};
    constexpr double kWorkForEachWeight = 8;
    const double work =
        kWorkForEachWeight * static_cast<double>(batch * columns) * static_cast<double>(depth);
    const Grid grid = spread({batch, {rows_, rows_}, {columns, kStreamColumns}}, work, call.pool.size(), 0);
    run_blocks(call.pool, grid, work, [&](const Block& block, int worker) {
      multiply(block, depth, batch == 1 ? shared_left : fetch_left(block.batch, call.scratch[worker].left));
    });
  }

 private:
  bool in_bf16() const { return step_.product_class == schedule::ProductClass::BF16; }
  bool is_shifted() const { return format_.kind == StreamFormat::Kind::Shifted; }

  void multiply(const Block& block, std::int64_t depth, const Left& left) const {
    // A piece of the left operand stays in the first-level cache while a group of columns passes.
    const std::int64_t cached = format_.kind == StreamFormat::Kind::LookedUp ? 8192 : 4096;
    const std::int64_t piece =
        cached / static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(rows_)));
    for_pieces(block.columns, kStreamColumns, [&](Span columns) {
      std::array<float, std::size_t{codegen::kMostStreamRows} * kStreamColumns> sums{};
      for_pieces({0, depth}, piece, [&](Span part) {
        b_({block.batch, columns.begin, columns.end, part.begin, part.end, left.values + part.begin,
            left.stride},
           sums.data());
      });
      for (std::int64_t i = 0; is_shifted() && i < rows_ * kStreamColumns; ++i)
        sums[i] *= left.corrections[i / kStreamColumns];
      epilogue_({block.batch, 0, rows_, columns.begin, columns.end, sums.data(), kStreamColumns});
    });
  }

  const schedule::ProductStep& step_;
  std::int64_t rows_;
  BoundNest a_;
  BoundKernel<codegen::StreamFunction> b_;
  BoundNest epilogue_;
  StreamFormat format_;
};

}  // namespace

bool streams(const schedule::ProductStep& step) {
  constexpr int kLeastDepth = 32;
  return step.rows.is_constant() && step.rows.constant() >= 1 &&
         step.rows.constant() <= codegen::kMostStreamRows && !step.a.summed_rows && !step.b.summed_rows &&
         step.depth.range().high >= kLeastDepth;
}

std::unique_ptr<Runner> make_stream_runner(const schedule::ProductStep& step, CodeLibrary& library) {
  return std::make_unique<StreamRunner>(step, library);
}

}  // namespace tidemill::runtime
