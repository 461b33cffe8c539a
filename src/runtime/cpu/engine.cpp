#include "runtime/cpu/engine.h"

#include <cstring>

namespace tidemill::runtime {

using codegen::kBlockWords;

Arithmetic fastest_arithmetic(schedule::ProductClass product_class, const codegen::Target& target) {
  constexpr auto kNone = codegen::Target::PairDot::None;
  if (product_class == schedule::ProductClass::BF16 && target.bf16_dot != kNone) return Arithmetic::BF16;
  if (product_class == schedule::ProductClass::ScaledInt16 && target.int16_dot != kNone)
    return Arithmetic::Int16;
  return Arithmetic::F32;
}

Engine::Engine(Arithmetic arithmetic, const ir::Expr& rows, CodeLibrary& library)
    : arithmetic_(arithmetic),
      target_(library.target()),
      pack_columns_(library.routine<codegen::PackColumns>(codegen::emit_pack_columns, arithmetic)),
      transpose_(library.routine<codegen::Transpose>(codegen::emit_transpose)) {
  const ir::Range leftover = (rows % kTileRows).range();
  for (int height = 1; height <= kTileRows; ++height) {
    const bool occurs = height == kTileRows ? rows.range().high >= kTileRows
                                            : height >= leftover.low && height <= leftover.high;
    if (occurs)
      multiply_[height - 1] = library.routine<codegen::Multiply>(codegen::emit_multiply, arithmetic, height);
  }
  if (arithmetic != Arithmetic::F32)
    pack_rows_ = library.routine<codegen::PackRows>(codegen::emit_pack_rows, arithmetic);
  if (is_guarded()) judge_ = library.routine<codegen::Judge>(codegen::emit_judge);
}

std::int64_t Engine::chunk_count(std::int64_t depth) const {
  return std::max<std::int64_t>(
      ceil_div(depth, std::int64_t{codegen::kChunkWords} * codegen::numbers_in_word(arithmetic_)), 1);
}

Chunk Engine::chunk(std::int64_t depth, std::int64_t index) const {
  const int numbers = codegen::numbers_in_word(arithmetic_);
  const std::int64_t length = std::int64_t{codegen::kChunkWords} * numbers;
  const Span span{index * length, std::min((index + 1) * length, depth)};
  return {span, round_up(ceil_div(span.size(), numbers), target_.lanes)};
}

std::int64_t Engine::panel_stride(const Chunk& chunk) const {
  return (is_guarded() ? row_stride(chunk) : chunk.words) * panel_columns();
}

std::int64_t Engine::left_chunk_stride(std::int64_t depth, std::int64_t count) const {
  return round_up(count, kSlabRows) * row_stride(chunk(depth, 0));
}

std::int64_t Engine::right_chunk_stride(std::int64_t depth, std::int64_t count) const {
  return ceil_div(count, panel_columns()) * panel_stride(chunk(depth, 0));
}

void Engine::fetch_rows(const Source& source, Span rows, const Chunk& chunk, float* tile, std::int64_t stride,
                        Scratch& scratch) const {
  if (source.summed_rows) {
    const std::int64_t width = round_up(rows.size(), target_.lanes);
    constexpr std::int64_t kLineOfFloats = 16;
    auto* transposed = scratch.transposed.get<float>(kLineOfFloats * width);
    for_pieces(chunk.depth, kLineOfFloats, [&](Span depth) {
      source.fetch({source.batch, depth.begin, depth.end, rows.begin, rows.end, transposed, width});
      transpose_(transposed, width, round_up(depth.size(), target_.lanes), width,
                 tile + (depth.begin - chunk.depth.begin), stride);
    });
  } else if (chunk.depth.size() > 0) {
    source.fetch({source.batch, rows.begin, rows.end, chunk.depth.begin, chunk.depth.end, tile, stride});
  }
  if (chunk.depth.size() == padded_depth(chunk)) return;
  for (std::int64_t row = 0; row < rows.size(); ++row) {
    std::fill(tile + row * stride + chunk.depth.size(), tile + row * stride + padded_depth(chunk), 0.0F);
  }
}

void Engine::pack_rows(const float* rows, std::int64_t stride, std::int64_t count, const Chunk& chunk,
                       float* packed) const {
  pack_rows_(rows, stride, count, chunk.words, packed);
}

void Engine::pack_left(const Source& source, Span rows, const Chunk& chunk, float* packed,
                       Scratch& scratch) const {
  if (arithmetic_ == Arithmetic::F32)
    return fetch_rows(source, rows, chunk, packed, row_stride(chunk), scratch);
  // Eight rows stay in the first-level cache between being fetched and being packed.
  const std::int64_t height = source.summed_rows ? kSlabRows : 8;
  const std::int64_t stride = padded_depth(chunk) + target_.lanes;
  auto* fetched = scratch.fetched.get<float>(height * stride);
  for_pieces(rows, height, [&](Span some) {
    fetch_rows(source, some, chunk, fetched, stride, scratch);
    pack_rows(fetched, stride, some.size(), chunk, packed + (some.begin - rows.begin) * row_stride(chunk));
  });
}

void Engine::transpose_panel(const Source& source, Span columns, const Chunk& chunk, float* panel,
                             Scratch& scratch) const {
  const std::int64_t stride = row_stride(chunk);
  auto* rows = scratch.rows.get<float>(panel_columns() * stride);
  pack_left(source, columns, chunk, rows, scratch);
  std::fill(rows + columns.size() * stride, rows + panel_columns() * stride, 0.0F);
  transpose_(rows, stride, panel_columns(), panel_stride(chunk) / panel_columns(), panel, panel_columns());
}

void Engine::copy_panels(const Source& source, Span columns, const Chunk& chunk, float* packed,
                         Scratch& scratch) const {
  const int numbers = codegen::numbers_in_word(arithmetic_);
  const std::int64_t panels = ceil_div(columns.size(), panel_columns());
  const std::int64_t width = panels * panel_columns();
  const std::int64_t stride = width + target_.lanes;
  const std::int64_t piece = is_guarded() ? kBlockWords : 16;
  auto* fetched = scratch.fetched.get<float>(piece * numbers * stride);
  for_pieces({0, chunk.words}, piece, [&](Span words) {
    const std::int64_t first = chunk.depth.begin + words.begin * numbers;
    const std::int64_t count = std::clamp<std::int64_t>(chunk.depth.end - first, 0, words.size() * numbers);
    if (count > 0)
      source.fetch({source.batch, first, first + count, columns.begin, columns.end, fetched, stride});
    for (std::int64_t row = columns.size() == width ? count : 0; row < words.size() * numbers; ++row) {
      std::fill(fetched + row * stride + (row < count ? columns.size() : 0), fetched + row * stride + width,
                0.0F);
    }
    for (std::int64_t i = 0; i < panels; ++i) {
      float* panel = packed + i * panel_stride(chunk);
      pack_columns_(fetched + i * panel_columns(), stride, words.size(),
                    panel + words.begin * panel_columns(),
                    panel + (chunk.words + words.begin / kBlockWords) * panel_columns());
    }
  });
}

void Engine::sum_squared_steps(const Chunk& chunk, float* panel) const {
  std::array<double, codegen::kChunkBlocks> sums{};
  for (std::int64_t block = 0; block < ceil_div(chunk.words, kBlockWords); ++block) {
    for (const double step : std::span(panel + (chunk.words + block) * panel_columns(), panel_columns()))
      sums[block] += step * step;
  }
  std::memcpy(panel + (chunk.words + codegen::kChunkBlocks) * panel_columns(), sums.data(), sizeof(sums));
}

void Engine::pack_right(const Source& source, Span columns, const Chunk& chunk, float* packed,
                        Scratch& scratch) const {
  if (source.summed_rows) copy_panels(source, columns, chunk, packed, scratch);
  for_pieces(columns, panel_columns(), [&](Span some) {
    if (!source.summed_rows) transpose_panel(source, some, chunk, packed, scratch);
    if (is_guarded()) sum_squared_steps(chunk, packed);
    packed += panel_stride(chunk);
  });
}

bool Engine::judge(const float* sums, std::int64_t stride, std::int64_t rows, std::int64_t panels,
                   const double* errors, std::uint8_t* failed) const {
  judge_(sums, stride, rows, panels, errors, failed);
  return std::any_of(failed, failed + panels, std::identity());
}

}  // namespace tidemill::runtime
