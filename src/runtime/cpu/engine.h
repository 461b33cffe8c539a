#pragma once

#include <array>

#include "codegen/cpu/multiply_routines.h"
#include "codegen/cpu/pack_routines.h"
#include "runtime/cpu/partition.h"
#include "runtime/cpu/runner.h"

namespace tidemill::runtime {

using codegen::Arithmetic;
using codegen::kTileRows;
using codegen::Panels;
using codegen::Rows;

/// Rows are packed this many at a time: whole register tiles, and whole vectors for a transposed operand.
constexpr std::int64_t kSlabRows = 48;

/// A run of the summed axis, and the words that a packed row has for it. In 16 bits they are padded with
/// zeros.
struct Chunk {
  Span depth;
  std::int64_t words;
};

/// An operand's fused expression, for one matrix of the batch.
struct Source {
  void fetch_into(Rows tile, Span rows, Span columns) const {
    if (rows.size() > 0 && columns.size() > 0)
      fetch({batch, rows.begin, rows.end, columns.begin, columns.end, tile.start, tile.stride});
  }

  /// For a plain matrix only.
  Rows in_place(Span rows, Span columns) const {
    return fetch.in_place(batch).from(rows.begin, columns.begin);
  }

  const BoundNest& fetch;
  bool summed_rows;
  std::int64_t batch;
};

/// Packs operands and multiplies them in one arithmetic. Products and attention are both built from it.
class Engine {
 public:
  /// Asks for the micro-kernels that a product with that many rows needs.
  Engine(Arithmetic arithmetic, const ir::Expr& rows, CodeLibrary& library);

  /// With chunks so short that a right operand can be read in place, as a few long streams.
  Engine skimming() const;

  Arithmetic arithmetic() const { return arithmetic_; }
  bool is_guarded() const { return arithmetic_ == Arithmetic::Int16; }
  std::int64_t panel_columns() const { return target_.tile_columns(); }

  /// An empty sum has one empty chunk, which writes its zeros.
  std::int64_t chunk_count(std::int64_t depth) const;
  Chunk chunk(std::int64_t depth, std::int64_t index) const;
  std::int64_t words_in(Span depth) const {
    return arithmetic_ == Arithmetic::F32 ? depth.size() : ceil_div(depth.size(), 2);
  }
  std::int64_t row_stride(const Chunk& chunk) const { return chunk.words + codegen::tail_words(target_); }
  std::int64_t panel_stride(const Chunk& chunk) const;
  /// The words from one chunk to the next, where `count` rows or columns are packed over their whole depth.
  std::int64_t left_chunk_stride(std::int64_t depth, std::int64_t count) const;
  std::int64_t right_chunk_stride(std::int64_t depth, std::int64_t count) const;

  /// `packed` has room for whole slabs.
  Rows pack_left(const Source& source, Span rows, const Chunk& chunk, float* packed, Scratch& scratch) const;
  void pack_right(const Source& source, Span columns, const Chunk& chunk, float* packed,
                  Scratch& scratch) const;
  Panels panels_at(const float* packed, const Chunk& chunk) const {
    return {packed, panel_stride(chunk), panel_columns()};
  }
  /// For 16-bit arithmetic, from f32 rows that have room for their padding.
  void pack_rows(Rows rows, std::int64_t count, const Chunk& chunk, float* packed) const;

  bool reads_left_in_place(const Source& source) const {
    return arithmetic_ == Arithmetic::F32 && !source.summed_rows && source.fetch.is_plain();
  }
  bool can_read_right_in_place(const Source& source, std::int64_t columns) const;
  /// An operand for one use: where it lies if that pays, or else packed into `spare`. `rows` is how many the
  /// right one will meet.
  Rows left(const Source& source, Span rows, const Chunk& chunk, float* spare, Scratch& scratch) const;
  Panels right(const Source& source, Span columns, const Chunk& chunk, std::int64_t rows, GrowingBlock& spare,
               Scratch& scratch) const;

  void multiply(std::int64_t rows, const codegen::MultiplyArguments& arguments) const {
    multiply_[rows - 1](&arguments);
  }
  /// Returns whether any panel failed the guard.
  bool judge(Rows sums, std::int64_t rows, std::int64_t panels, const double* errors,
             std::uint8_t* failed) const;

 private:
  std::int64_t band_columns() const { return codegen::band_columns(arithmetic_, target_); }
  std::int64_t padded_depth(const Chunk& chunk) const {
    return chunk.words * codegen::numbers_in_word(arithmetic_);
  }
  void transpose(Rows source, std::int64_t rows, std::int64_t columns, Rows destination) const {
    transpose_(source.start, source.stride, rows, columns, destination.start, destination.stride);
  }
  /// Part of the source's nest: where it lies, or else computed into `memory`.
  Rows fetch(const Source& source, Span rows, Span columns, GrowingBlock& memory) const;
  void fetch_rows(const Source& source, Span rows, const Chunk& chunk, Rows tile, Scratch& scratch) const;
  void transpose_panel(const Source& source, Span columns, const Chunk& chunk, float* panel,
                       Scratch& scratch) const;
  void copy_panels(const Source& source, Span columns, const Chunk& chunk, float* packed,
                   Scratch& scratch) const;

  Arithmetic arithmetic_;
  const codegen::Target& target_;
  std::int64_t chunk_length_;
  std::array<Code<codegen::Multiply>, kTileRows> multiply_;
  Code<codegen::PackRows> pack_rows_;
  Code<codegen::PackColumns> pack_columns_;
  Code<codegen::FinishPanel> finish_panel_;
  Code<codegen::Transpose> transpose_;
  Code<codegen::Judge> judge_;
};

/// The 16-bit arithmetic that the class allows and the processor has, or else F32.
Arithmetic fastest_arithmetic(schedule::ProductClass product_class, const codegen::Target& target);

}  // namespace tidemill::runtime
