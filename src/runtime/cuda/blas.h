#pragma once

#include <map>

#include "runtime/cuda/gpu.h"
#include "runtime/cuda/matrix.h"

namespace tidemill::runtime::cuda {

/// result[m, n] = a[m, k] times b[n, k], plus bias[n], summed in f32. No size is 0.
struct MatrixProduct {
  Matrix a, b, result;
  /// Whether an operand's rows are the summed axis.
  bool a_transposed, b_transposed;
  std::int64_t batch;
  /// Null, or of the result's type.
  Address bias;
  bool allows_tf32;
};

/// cuBLASLt, which is loaded at the first product. One stream at a time may use it.
class Blas {
 public:
  void multiply(MatrixProduct product, const Stream& stream);

 private:
  /// All that the choice of an algorithm depends on.
  struct Problem {
    std::array<MatrixLayout, 3> layouts;
    /// Of the three matrices and the bias, which has 0 if there is none.
    std::array<std::uint32_t, 4> alignments;
    bool a_transposed, b_transposed, allows_tf32;
    std::int32_t batch;
    auto operator<=>(const Problem&) const = default;
  };
  struct Plan {
    Owned operation;
    std::array<Owned, 3> layouts;
    BlasHeuristic choice;
  };

  const Plan& plan_for(const Problem& problem, Address bias);

  Owned handle_;
  std::shared_ptr<void> workspace_;
  std::map<Problem, Plan> plans_;
};

}  // namespace tidemill::runtime::cuda
