#include "runtime/cpu/few_rows.h"

#include <bit>
#include <cmath>
#include <cstring>

namespace tidemill::runtime {
namespace {

using codegen::kStreamColumns;
using codegen::StreamFormat;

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

}  // namespace

FewRows::FewRows(const schedule::Kernel& right, std::int64_t group, schedule::ProductClass product_class,
                 CodeLibrary& library)
    : group_(group),
      right_(right, library.stream(right.nest, static_cast<int>(group),
                                   product_class == schedule::ProductClass::BF16)),
      format_(codegen::stream_format(right.nest, product_class == schedule::ProductClass::BF16,
                                     library.target())) {}

FewRows::Left FewRows::fetch(const BoundNest& left, std::int64_t matrix, Span span, std::int64_t depth,
                             GrowingBlock& memory) const {
  // The odd line keeps the rows in different cache sets.
  const std::int64_t stride = round_up(depth, 32) + 16;
  const std::int64_t rows = span.size();
  const std::int64_t height = round_up(rows, group_);
  Left fetched{{memory.get<float>(height * stride), stride}, span, depth, {}};
  if (depth > 0) left({matrix, span.begin, span.end, 0, depth, fetched.rows.start, stride});
  std::fill(fetched.rows.from(rows).start, fetched.rows.from(height).start, 0.0F);
  for (std::int64_t row = 0; row < rows; ++row) {
    const std::span values(fetched.rows.from(row).start, depth);
    if (format_.kind == StreamFormat::Kind::LookedUp) prepare_for_bf16(values);
    if (is_shifted()) fetched.corrections[row] = prepare_for_shifted_fp8(values, format_);
  }
  return fetched;
}

void FewRows::multiply(const Left& left, const Block& block, float* sums) const {
  // A few rows can come from the second-level cache. Of more, a piece stays in the first while the columns
  // pass.
  const std::int64_t cached = format_.kind == StreamFormat::Kind::LookedUp ? 8192 : 4096;
  const auto height = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(group_)));
  const std::int64_t piece = left.span.size() <= kMostInOnePass ? 16384 : cached / height;
  const Span columns = block.columns;
  const std::int64_t first_row = block.rows.begin - left.span.begin;
  for (std::int64_t row = 0; row < group_; ++row)
    std::fill_n(sums + row * kStreamColumns, round_up(columns.size(), 4), 0.0F);
  for_pieces({0, left.depth}, piece, [&](Span part) {
    const codegen::Rows tile = left.rows.from(first_row, part.begin);
    right_({block.batch, columns.begin, columns.end, part.begin, part.end, tile.start, tile.stride}, sums);
  });
  for (std::int64_t row = 0; is_shifted() && row < block.rows.size(); ++row) {
    for (float& sum : std::span(sums + row * kStreamColumns, columns.size()))
      sum *= left.corrections[first_row + row];
  }
}

void FewRows::finish(const Left& left, const Block& block, const BoundNest& epilogue) const {
  std::array<float, std::size_t{codegen::kMostStreamRows} * kStreamColumns>
      sums;  // NOLINT: written before it is read.
  for_pieces(
      block.columns, block.rows.size() <= kMostInOnePass ? kStreamColumns : kFewColumns, [&](Span some) {
        for_pieces(block.rows, group_, [&](Span group) {
          multiply(left, {block.batch, group, some}, sums.data());
          epilogue({block.batch, group.begin, group.end, some.begin, some.end, sums.data(), kStreamColumns});
        });
      });
}

}  // namespace tidemill::runtime
