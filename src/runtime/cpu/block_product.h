#pragma once

#include "runtime/cpu/engine.h"
#include "runtime/cpu/failures.h"
#include "runtime/cpu/few_rows.h"

namespace tidemill::runtime {

/// An operand that is packed over its whole depth, from row or column `first`. With no words, it is absent.
struct Packed {
  /// Where the rows or panels of one matrix's chunk start.
  float* chunk(std::int64_t batch, std::int64_t index) const {
    return words + batch * batch_stride + index * chunk_stride;
  }
  /// One chunk of a block's columns.
  std::span<const float> panels(const Engine& engine, const Block& block, std::int64_t depth,
                                std::int64_t index) const;

  float* words = nullptr;
  std::int64_t chunk_stride = 0;
  std::int64_t first = 0;
  std::int64_t batch_stride = 0;
};

/// One task of a product. A chunk of the right operand stays in the second-level cache while strips of the
/// left pass through the first, and each strip's epilogue runs as soon as its last chunk is summed.
struct BlockProduct {
  /// A tile that fails the guard is written all the same, for a later run to overwrite.
  void run(Failures& failures) const;
  /// For a block that is one panel wide: just the strips that have failed. A few would not pay for packing
  /// the right operand, and take `streamed` unless that is null.
  void redo(const Failures& failures, const FewRows* streamed) const;

  const Engine& engine;
  Block block;
  std::int64_t depth;
  Source a;
  Source b;
  /// May be null, to learn only what fails.
  const BoundNest* epilogue;
  Scratch& scratch;
  Packed packed_a{};
  Packed packed_b{};
  /// What this thread will probably read after this block.
  std::span<const float> next_weights{};
};

}  // namespace tidemill::runtime
