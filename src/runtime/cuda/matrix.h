#pragma once

#include <cstdint>

#include "runtime/cuda/nvidia_api.h"
#include "tidemill/tensor.h"

namespace tidemill::runtime::cuda {

/// A batch of row-major matrices, as the libraries take them. The strides count elements.
struct MatrixLayout {
  DType dtype;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t row_stride;
  std::int64_t batch_stride;
  auto operator<=>(const MatrixLayout&) const = default;
};

struct Matrix {
  MatrixLayout layout;
  Address start;
};

}  // namespace tidemill::runtime::cuda
