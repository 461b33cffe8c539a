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
  /// Become weights. Each row is padded with zeros to `padded_count`, a multiple of two vectors.
  float* scores;
  std::int64_t scores_stride;
  /// May be null.
  const float* mask;
  std::int64_t mask_stride;
  std::int64_t rows;
  std::int64_t count;
  std::int64_t padded_count;
  SoftmaxState* state;
  /// What earlier blocks have summed, and its predicted errors. They are rescaled to each row's new peak.
  float* sums;
  std::int64_t sums_stride;
  double* errors;
  std::int64_t error_panels;
  float scale;
};

using Softmax = void (*)(const SoftmaxArguments*);
std::string emit_softmax(const Target& target);

}  // namespace tidemill::codegen
