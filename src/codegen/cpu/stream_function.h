#pragma once

#include <optional>

#include "codegen/cpu/nest_function.h"

namespace tidemill::codegen {

/// A product with few rows, which reads its right operand once, from where it lies. For each row r of the
/// region's tile and each row n of the nest, it adds their dot product over the region's columns to
/// `sums[r * kStreamColumns + n - first_row]`.
using StreamFunction = void (*)(void* const* buffers, const std::int64_t* symbols, const Region* region,
                                float* sums);
constexpr int kStreamColumns = 16;
constexpr int kMostStreamRows = 8;

std::string emit_stream(const schedule::Nest& nest, int rows, const Target& target);

/// E4M3 weights become f32 in two instructions a vector, where the usual way takes five, if their bits are
/// only shifted into place. That leaves each too small by 2^missing_exponent, which is exact. It also takes
/// the four bytes of each lane in turn, so in each whole group of `4 * lanes` the tile must hold element
/// 4i + j at j * lanes + i.
struct ShiftedFp8 {
  int lanes;
  int missing_exponent;
};

/// Present if the nest's stream function reads its weights in that way.
std::optional<ShiftedFp8> shifted_fp8(const schedule::Nest& nest, const Target& target);

}  // namespace tidemill::codegen
