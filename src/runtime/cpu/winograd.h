#pragma once

#include "codegen/cpu/winograd_routines.h"
#include "runtime/cpu/kept_weights.h"

namespace tidemill::runtime {

/// Computes a product of 3 x 3 windows and filters in f32 with fewer multiplications: see
/// codegen/cpu/winograd_routines.h. A pixel's error then depends on its neighbours, so each is judged as in
/// scaled int16, and what fails or is not finite is left for the plain product.
class Winograd {
 public:
  /// Whether it is faster than `direct` at any size.
  static bool may_pay(const schedule::ProductStep& step, Arithmetic direct, const codegen::Target& target);

  Winograd(const schedule::ProductStep& step, Arithmetic direct, CodeLibrary& library);

  void request_weights(KeptWeights& kept);

  /// Returns false, having written nothing, if the direct product is the better one for this call.
  bool run(const Call& call, const Source& filters, const BoundNest& epilogue, Failures& failures);

 private:
  class Task;

  std::int64_t panel_words() const { return points_ * channels_ * width_; }
  void transform_filters(const Call& call, const Source& filters, float* memory) const;

  const schedule::ProductStep& step_;
  Arithmetic direct_;
  /// Of a square of results.
  int side_;
  std::int64_t points_;
  std::int64_t channels_;
  std::int64_t filters_;
  BoundNest image_;
  Engine engine_;
  std::int64_t width_ = engine_.panel_columns();
  std::int64_t panels_ = ceil_div(filters_, width_);
  Code<codegen::Transform> transform_image_, transform_filter_, transform_sums_;
  Code<codegen::Judge> judge_;
  KeptWeights::Copy* kept_ = nullptr;
};

}  // namespace tidemill::runtime
