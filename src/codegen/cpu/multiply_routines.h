#pragma once

#include <string>

#include "codegen/cpu/packed_format.h"
#include "codegen/function.h"

namespace tidemill::codegen {

/// sum + a * b, where a and b are vectors of packed words.
Value multiply_add(Arithmetic arithmetic, const Target& target, const Value& a, const Value& b,
                   const Value& sum);

/// One chunk of one strip of packed rows, times a run of panels.
struct MultiplyArguments {
  const float* strip;
  const float* panels;
  /// Sums are written for whole panels all the same.
  std::int64_t columns;
  std::int64_t panel_stride;
  std::int64_t words;
  float* sums;
  std::int64_t sums_stride;
  /// Whether it adds to `sums` and `errors`.
  std::int64_t accumulates;
  /// For Int16: for each panel and row, the sum over blocks and columns of (left step * right step)^2.
  double* errors;
  /// The start of what the caller reads next. A cache line is prefetched for every four words.
  const float* upcoming;
};

/// The micro-kernel.
using Multiply = void (*)(const MultiplyArguments*);
std::string emit_multiply(Arithmetic arithmetic, int rows, const Target& target);

/// The guard on scaled int16. For each panel of a strip it writes whether any row's predicted error is too
/// large for that row's sums, or is not finite. `sums` has room for kTileRows rows.
using Judge = void (*)(const float* sums, std::int64_t sums_stride, std::int64_t rows,
                       std::int64_t panel_count, const double* errors, std::uint8_t* failed);
std::string emit_judge(const Target& target);

}  // namespace tidemill::codegen
