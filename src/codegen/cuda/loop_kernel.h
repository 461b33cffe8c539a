#pragma once

#include "codegen/cuda/loop_form.h"

namespace tidemill::codegen::cuda {

/// Where Check steps report, in the GPU's memory. It is all zeros until one fails. Kernels go on after that,
/// with 0 for each bad index, but no longer write to the caller's tensors.
struct Failure {
  /// The number of steps from the first that failed to the end.
  std::int64_t rank;
  std::int64_t value;
};

/// The work has one part. Its own parameters are team_shift, stride_shift and pieces; then the Failure, the
/// step's rank and the limit on indices.
std::string emit_loop(const Work& work, const LoopForm& form);

/// The same for a scatter whose rows may meet, and must then be applied in order. The rows' places are dealt
/// to `owners` warps by a hash. Each of those looks at every row and applies its own, so there are no atomic
/// operations and the result is the processor's. Its own parameters are `owners` and the Failure.
std::string emit_scatter(const Work& work, Role role);

}  // namespace tidemill::codegen::cuda
