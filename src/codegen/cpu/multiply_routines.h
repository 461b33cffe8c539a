#pragma once

#include <string>

#include "codegen/cpu/packed_format.h"
#include "codegen/function.h"

namespace tidemill::codegen {

/// sum + a * b, where a and b are vectors of packed words.
Value multiply_add(Arithmetic arithmetic, const Target& target, const Value& a, const Value& b,
                   const Value& sum);

/// Pinned, an address keeps a register, and is not worked out again from the strides inside a loop.
inline Value pinned_on(const Target& target, const Value& address) {
  return target.int16_dot == Target::PairDot::Native ? pinned(address) : address;
}

/// Rows of words.
struct Rows {
  float* start = nullptr;
  std::int64_t stride = 0;

  Rows from(std::int64_t row, std::int64_t column = 0) const {
    return {start + row * stride + column, stride};
  }
};

struct Panels {
  const float* start;
  std::int64_t stride;
  /// From one word of the sum to the next. In 16-bit arithmetic it is always a band's width.
  std::int64_t word_stride;

  Panels from(std::int64_t panel) const { return {start + panel * stride, stride, word_stride}; }
};

/// What the caller reads next. For each word of each panel, a micro-kernel prefetches `step` more bytes of
/// it. It skips lines if that is above Target::tile_columns().
struct Upcoming {
  const float* start;
  std::int64_t step;
};

/// One chunk of one strip of rows, times a run of panels. In f32 nothing is touched past the words and the
/// columns, except that without Target::has_masks the panels are read in whole vectors. In 16-bit arithmetic
/// the operands are packed, and sums are written for whole panels.
struct MultiplyArguments {
  Rows strip;
  Panels panels;
  std::int64_t columns;
  /// For Int16, all that the panels were packed with, or whole blocks: their tails hold sums over each block.
  std::int64_t words;
  Rows sums;
  /// Whether it adds to `sums` and `errors`.
  std::int64_t accumulates;
  /// For Int16: for each panel and row, the sum over blocks and columns of (left step * right step)^2.
  double* errors;
  Upcoming upcoming;
};

/// The micro-kernel.
using Multiply = void (*)(const MultiplyArguments*);
std::string emit_multiply(Arithmetic arithmetic, int rows, const Target& target);

/// Rounding to a step s adds a variance of s^2 / 12, and a block's norm is at most 46334 steps. Both operands
/// are rounded, so a block adds at most 2 * 46334^2 / 12 * (left step * right step)^2 to a sum's variance. A
/// row's error is then within 4e-4 if the squares of its sums add up to this many times its `errors`.
constexpr double kLeastEnergyOfError = 2 * 46334.0 * 46334.0 / 12 / (4e-4 * 4e-4);

/// The guard on scaled int16. For each panel of a strip it writes whether any row's predicted error is too
/// large for that row's sums, or is not finite. `sums` has room for kTileRows rows.
using Judge = void (*)(const float* sums, std::int64_t sums_stride, std::int64_t rows,
                       std::int64_t panel_count, const double* errors, std::uint8_t* failed);
std::string emit_judge(const Target& target);

}  // namespace tidemill::codegen
