#pragma once

#include <array>
#include <string>

#include "codegen/cpu/packed_format.h"

namespace tidemill::codegen {

/// For each row of a strip: its largest score so far, and the sum of its weights so far.
struct SoftmaxState {
  std::array<float, kErrorLanes> peaks;
  std::array<float, kErrorLanes> totals;
};

/// Takes a strip's scores for one block of keys into its running softmax.
struct SoftmaxArguments {
  /// Become weights. Rows have room for whole vectors.
  float* scores;
  std::int64_t scores_stride;
  /// May be null if the scale is above 0 and at most 1, and so changes neither the scores' order nor their
  /// range.
  const float* mask;
  std::int64_t mask_stride;
  std::int64_t rows;
  std::int64_t count;

  SoftmaxState* state;
  /// What earlier blocks have summed, and its predicted errors. They are rescaled to each row's new peak.
  float* sums;
  std::int64_t sums_stride;
  double* errors;
  std::int64_t error_panels;
  float scale;
};

using Softmax = void (*)(const SoftmaxArguments*);
/// The weights are as accurate as that arithmetic needs them. The mask is added, or else replaces each score
/// where it is not NaN.
std::string emit_softmax(Arithmetic arithmetic, bool mask_replaces, const Target& target);

/// Lowers `*count` past the last vectors of keys that the mask hides from every row.
using CountUnmasked = void (*)(const float* mask, std::int64_t stride, std::int64_t rows,
                               std::int64_t* count);
std::string emit_count_unmasked(const Target& target);

}  // namespace tidemill::codegen
