#pragma once

#include <cstdint>

#include "codegen/cpu/target.h"

/// How a product's operands are packed.
///
/// Everything is in 32-bit words: one f32, or two neighbours along the summed axis in a 16-bit type. The
/// summed axis is cut into chunks. Within a chunk, a left operand is a run of rows and a right operand is a
/// run of panels, each the transpose of Target::tile_columns() such rows. A row is its words, then a tail
/// that holds the step of each int16 block. An int16 panel's tail has more lines after those steps.
namespace tidemill::codegen {

enum class Arithmetic : std::uint8_t { F32, BF16, Int16 };

/// A strip of the left operand takes 6 KB, and stays in the first-level cache.
constexpr int kChunkWords = 256;
/// A cache line.
constexpr int kLineWords = 16;
/// The numbers that share one int16 scale.
constexpr int kBlock = 128;
constexpr int kBlockWords = kBlock / 2;
constexpr int kChunkBlocks = kChunkWords / kBlockWords;
/// The f64 sum of each block's squared steps.
constexpr int kSquaresLine = kChunkBlocks;
/// For PairedSums, a line for each block: each column's sum of -b0 b1, and each word's peaks.
constexpr int kOwnTermsLine = kSquaresLine + 1;
constexpr int kPeaksLine = kOwnTermsLine + kChunkBlocks;
/// The width of its register tile, which must leave room for both words of a pair.
constexpr int kPairedVectors = 2;
/// A panel's predicted errors take this many f64, one for each row of the register tile.
constexpr int kErrorLanes = 8;

constexpr int numbers_in_word(Arithmetic arithmetic) { return arithmetic == Arithmetic::F32 ? 1 : 2; }
/// A panel's words lie in bands of this many columns, one after the other, which a register tile reads in
/// order.
inline int band_columns(Arithmetic arithmetic, const Target& target) {
  return arithmetic == Arithmetic::Int16 && target.has_spare_adders ? kPairedVectors * target.lanes
                                                                    : target.tile_columns();
}
inline int tail_words(const Target& target) { return target.lanes < 8 ? 8 : target.lanes; }

}  // namespace tidemill::codegen
