#pragma once

#include <cstdint>
#include <limits>

#include "tidemill/export.h"
#include "tidemill/tensor.h"

namespace tidemill {

// Both functions count a complex number as two elements. `threads` is as in CompileOptions.

struct Summary {
  std::int64_t nans = 0;
  std::int64_t infinities = 0;
  /// The count of the other elements, which the rest describes.
  std::int64_t finite = 0;
  double min = std::numeric_limits<double>::infinity();
  double max = -std::numeric_limits<double>::infinity();
  double sum = 0;
};

TIDEMILL_API Summary summarize(const Tensor& tensor, int threads = 0);

struct TIDEMILL_API Difference {
  /// Elements that are not equal. NaN equals NaN.
  std::int64_t mismatches = 0;
  /// Infinite where an infinity or NaN is not matched.
  double largest_error = 0;
  std::int64_t largest_error_at = 0;
  /// Sums of squares: of the finite expected values, and of the errors.
  double signal = 0;
  double noise = 0;

  /// The signal-to-noise ratio in decibels, which is infinite for equal tensors.
  double snr_db() const;
};

/// The shapes must be equal. The types need not be, if both are real or both complex.
TIDEMILL_API Difference compare(const Tensor& got, const Tensor& expected, int threads = 0);

}  // namespace tidemill
