#include "runtime/cpu/engine.h"

namespace tidemill::runtime {

using codegen::kBlockWords;
using codegen::kLineWords;

constexpr std::int64_t kSkimmedRows = 32;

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
      chunk_length_(std::int64_t{codegen::kChunkWords} * codegen::numbers_in_word(arithmetic)),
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
  if (!is_guarded()) return;
  finish_panel_ = library.routine<codegen::FinishPanel>(codegen::emit_finish_panel);
  judge_ = library.routine<codegen::Judge>(codegen::emit_judge);
}

Engine Engine::skimming() const {
  Engine engine = *this;
  engine.chunk_length_ = kSkimmedRows;
  return engine;
}

std::int64_t Engine::chunk_count(std::int64_t depth) const {
  return depth <= chunk_length_ ? 1 : ceil_div(depth, chunk_length_);
}

Chunk Engine::chunk(std::int64_t depth, std::int64_t index) const {
  const Span span{index * chunk_length_, std::min((index + 1) * chunk_length_, depth)};
  return {span, (words_in(span) + target_.lanes - 1) & -target_.lanes};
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

Rows Engine::fetch(const Source& source, Span rows, Span columns, GrowingBlock& memory) const {
  if (source.fetch.is_plain()) return source.in_place(rows, columns);
  // The odd vector keeps the rows in different cache sets.
  const std::int64_t stride = round_up(columns.size(), 2 * target_.lanes) + target_.lanes;
  const Rows fetched{memory.get<float>(rows.size() * stride), stride};
  source.fetch_into(fetched, rows, columns);
  return fetched;
}

void Engine::fetch_rows(const Source& source, Span rows, const Chunk& chunk, Rows tile,
                        Scratch& scratch) const {
  if (source.summed_rows) {
    for_pieces(chunk.depth, kLineWords, [&](Span depth) {
      transpose(fetch(source, depth, rows, scratch.transposed), depth.size(), rows.size(),
                tile.from(0, depth.begin - chunk.depth.begin));
    });
  } else {
    source.fetch_into(tile, rows, chunk.depth);
  }
}

void Engine::pack_rows(Rows rows, std::int64_t count, const Chunk& chunk, float* packed) const {
  for (std::int64_t row = 0; chunk.depth.size() < padded_depth(chunk) && row < count; ++row)
    std::fill(rows.from(row, chunk.depth.size()).start, rows.from(row, padded_depth(chunk)).start, 0.0F);
  pack_rows_(rows.start, rows.stride, count, chunk.words, packed);
}

Rows Engine::pack_left(const Source& source, Span rows, const Chunk& chunk, float* packed,
                       Scratch& scratch) const {
  const Rows result{packed, row_stride(chunk)};
  if (arithmetic_ == Arithmetic::F32) {
    fetch_rows(source, rows, chunk, result, scratch);
    return result;
  }
  // Eight rows stay in the first-level cache between being fetched and being packed.
  const std::int64_t height = source.summed_rows ? kSlabRows : 8;
  const std::int64_t stride = padded_depth(chunk) + target_.lanes;
  const Rows fetched{scratch.fetched.get<float>(height * stride), stride};
  for_pieces(rows, height, [&](Span some) {
    fetch_rows(source, some, chunk, fetched, scratch);
    pack_rows(fetched, some.size(), chunk, result.from(some.begin - rows.begin).start);
  });
  return result;
}

Rows Engine::left(const Source& source, Span rows, const Chunk& chunk, float* spare, Scratch& scratch) const {
  if (!reads_left_in_place(source)) return pack_left(source, rows, chunk, spare, scratch);
  return source.in_place(rows, chunk.depth);
}

void Engine::transpose_panel(const Source& source, Span columns, const Chunk& chunk, float* panel,
                             Scratch& scratch) const {
  if (arithmetic_ == Arithmetic::F32) {
    return for_pieces(columns, kLineWords, [&](Span some) {
      transpose(fetch(source, some, chunk.depth, scratch.rows), some.size(), chunk.depth.size(),
                {panel + (some.begin - columns.begin), panel_columns()});
    });
  }
  const Rows rows = pack_left(source, columns, chunk,
                              scratch.rows.get<float>(panel_columns() * row_stride(chunk)), scratch);
  std::fill(rows.from(columns.size()).start, rows.from(panel_columns()).start, 0.0F);
  for (std::int64_t first = 0; first < panel_columns(); first += band_columns())
    transpose(rows.from(first), band_columns(), chunk.words, {panel + first * chunk.words, band_columns()});
  if (is_guarded()) {
    transpose(rows.from(0, chunk.words), panel_columns(), target_.lanes,
              {panel + chunk.words * panel_columns(), panel_columns()});
  }
}

void Engine::copy_panels(const Source& source, Span columns, const Chunk& chunk, float* packed,
                         Scratch& scratch) const {
  const int numbers = codegen::numbers_in_word(arithmetic_);
  const std::int64_t panels = ceil_div(columns.size(), panel_columns());
  const std::int64_t width = panels * panel_columns();
  const std::int64_t piece = is_guarded() ? kBlockWords : kLineWords;
  const std::int64_t stride = width + target_.lanes;
  const Rows fetched{scratch.fetched.get<float>(piece * numbers * stride), stride};
  for_pieces({0, chunk.words}, piece, [&](Span words) {
    const std::int64_t first = chunk.depth.begin + words.begin * numbers;
    const std::int64_t count = std::clamp<std::int64_t>(chunk.depth.end - first, 0, words.size() * numbers);
    source.fetch_into(fetched, {first, first + count}, columns);
    for (std::int64_t row = columns.size() == width ? count : 0; row < words.size() * numbers; ++row)
      std::fill(fetched.from(row, row < count ? columns.size() : 0).start, fetched.from(row, width).start,
                0.0F);
    for (std::int64_t i = 0; i < panels; ++i) {
      float* panel = packed + i * panel_stride(chunk);
      pack_columns_(fetched.start + i * panel_columns(), stride, words.size(),
                    panel + words.begin * band_columns(), chunk.words * band_columns(),
                    panel + (chunk.words + words.begin / kBlockWords) * panel_columns());
    }
  });
}

void Engine::pack_right(const Source& source, Span columns, const Chunk& chunk, float* packed,
                        Scratch& scratch) const {
  if (source.summed_rows) copy_panels(source, columns, chunk, packed, scratch);
  for_pieces(columns, panel_columns(), [&](Span some) {
    if (!source.summed_rows) transpose_panel(source, some, chunk, packed, scratch);
    if (is_guarded()) finish_panel_(packed, chunk.words);
    packed += panel_stride(chunk);
  });
}

bool Engine::can_read_right_in_place(const Source& source, std::int64_t columns) const {
  return arithmetic_ == Arithmetic::F32 && source.summed_rows && source.fetch.is_plain() &&
         (target_.has_masks || columns % target_.lanes == 0);
}

Panels Engine::right(const Source& source, Span columns, const Chunk& chunk, std::int64_t rows,
                     GrowingBlock& spare, Scratch& scratch) const {
  if (can_read_right_in_place(source, columns.size())) {
    // Rows that lie far apart evict each other from the cache, and few rows leave a copy unpaid for.
    const Rows matrix = source.in_place(chunk.depth, columns);
    constexpr std::int64_t kNear = 128;
    if (chunk_length_ == kSkimmedRows || rows <= kTileRows || (matrix.stride <= kNear && rows <= kNear / 2))
      return {matrix.start, panel_columns(), matrix.stride};
  }
  if (arithmetic_ == Arithmetic::F32 && source.summed_rows) {
    const std::int64_t stride = round_up(columns.size(), target_.lanes) | target_.lanes;
    const Rows copy{spare.get<float>(chunk.words * stride), stride};
    source.fetch_into(copy, chunk.depth, columns);
    return {copy.start, panel_columns(), stride};
  }
  auto* packed = spare.get<float>(ceil_div(columns.size(), panel_columns()) * panel_stride(chunk));
  pack_right(source, columns, chunk, packed, scratch);
  return panels_at(packed, chunk);
}

bool Engine::judge(Rows sums, std::int64_t rows, std::int64_t panels, const double* errors,
                   std::uint8_t* failed) const {
  judge_(sums.start, sums.stride, rows, panels, errors, failed);
  return std::any_of(failed, failed + panels, std::identity());
}

}  // namespace tidemill::runtime
