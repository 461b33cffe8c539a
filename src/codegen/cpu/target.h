#pragma once

#include <string>

namespace tidemill::codegen {

/// The processor that code is generated for. The generators read only this table, so a test can try another
/// processor's shapes on this one: LLVM splits vectors that are too wide.
struct Target {
  /// This processor, or the one that TIDEMILL_CPU names in LLVM's spelling, such as x86-64-v3.
  static const Target& host();

  std::string cpu;
  std::string features;
  /// How many f32 fill a vector.
  int lanes = 4;
  /// The width of a product's register tile, in vectors.
  int tile_vectors = 2;

  /// An instruction that multiplies pairs of 16-bit numbers and adds them into 32-bit lanes.
  enum class PairDot : std::uint8_t { None, Native, Emulated };
  PairDot int16_dot = PairDot::None;
  PairDot bf16_dot = PairDot::None;

  /// Whether a multiply-add takes no longer on subnormal numbers.
  bool fast_subnormals = false;

  /// Whether loads and stores can skip lanes at little cost.
  bool has_masks = false;
  /// Whether one instruction looks up each of 64 bytes in a table of 128.
  bool looks_up_bytes = false;
  /// Whether it adds vectors of 16 words on other units while it multiplies them. See PairedSums.
  bool has_spare_adders = false;

  /// Whether AVX-512's own instructions may be named.
  bool has_avx512 = false;

  int tile_columns() const { return lanes * tile_vectors; }
};

/// Six rows of two vectors fill 16 registers, and six of four fill 32, with room left for the operands.
constexpr int kTileRows = 6;

}  // namespace tidemill::codegen
