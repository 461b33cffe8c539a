#pragma once

#include <cstdint>

#include "codegen/cpu/target.h"

/// How a product's operands are packed.
///
/// Everything is in 32-bit words: one f32, or two neighbours along the summed axis in a 16-bit type. The
/// summed axis is cut into chunks. Within a chunk, a left operand is a run of rows and a right operand is a
/// run of panels, each the transpose of Target::tile_columns() such rows. A row is its words, then a tail
/// that holds the step of each int16 block. After a panel's steps come the f64 sums of their squares, one for
/// each block.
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
/// A panel's predicted errors take this many f64, one for each row of the register tile.
constexpr int kErrorLanes = 8;

constexpr int numbers_in_word(Arithmetic arithmetic) { return arithmetic == Arithmetic::F32 ? 1 : 2; }
inline int tail_words(const Target& target) { return target.lanes < 8 ? 8 : target.lanes; }

}  // namespace tidemill::codegen
