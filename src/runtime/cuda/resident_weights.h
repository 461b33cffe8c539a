#pragma once

#include "runtime/cuda/gpu.h"
#include "tidemill/tensor.h"

namespace tidemill::runtime::cuda {

/// A copy on the current GPU. The functions of a model share theirs, so a weight is there only once. It is
/// written again all the same, since the caller may have changed it before binding it anew.
std::shared_ptr<void> upload_weight(const Tensor& weight, const Stream& stream);

}  // namespace tidemill::runtime::cuda
