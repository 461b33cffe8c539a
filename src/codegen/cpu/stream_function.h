#pragma once

#include "codegen/cpu/nest_function.h"

namespace tidemill::codegen {

/// A product with few rows, which reads its right operand once, from where it lies. For each row r of the
/// region's tile and each row n of the nest, it adds their dot product over the region's columns to
/// `sums[r * kStreamColumns + n - first_row]`.
using StreamFunction = void (*)(void* const* buffers, const std::int64_t* symbols, const Region* region,
                                float* sums);
constexpr int kStreamColumns = 256;
constexpr int kMostStreamRows = 8;

/// How a stream function widens its weights, and so how it wants the tile. What follows the last whole group
/// of `4 * lanes` elements of a row stays in order, in f32.
struct StreamFormat {
  enum class Kind : std::uint8_t {
    /// The nest is computed as any other.
    Plain,
    /// E4M3 weights become f32 in two instructions a vector, where the usual way takes five, if their bits
    /// are only shifted into place. That leaves each too small by 2^missing_exponent, which is exact. Each
    /// group must hold its element 4i + j at j * lanes + i.
    Shifted,
    /// fp8 weights become bf16 through a table, for the dot instruction. Each group must start with its
    /// elements in bf16, element i at place_in_bf16_group(i).
    LookedUp,
  };
  Kind kind = Kind::Plain;
  int lanes = 0;
  int missing_exponent = 0;
};

/// Bytes are cheapest to interleave inside each run of 16, so the runs' first halves fill one vector.
constexpr int place_in_bf16_group(int element) { return (element & 8) * 4 + element / 16 * 8 + element % 8; }

/// `in_bf16` tells that the tile's values are exact in bf16.
StreamFormat stream_format(const schedule::Nest& nest, bool in_bf16, const Target& target);

std::string emit_stream(const schedule::Nest& nest, int rows, bool in_bf16, const Target& target);

}  // namespace tidemill::codegen
