#pragma once

#include <map>

#include "runtime/cuda/gpu.h"
#include "runtime/cuda/matrix.h"

namespace tidemill::runtime::cuda {

/// A tensor of four dimensions, which starts on 16 bytes. The strides count elements.
struct DnnTensor {
  DType dtype;
  std::array<std::int64_t, 4> sizes;
  std::array<std::int64_t, 4> strides;
  auto operator<=>(const DnnTensor&) const = default;
};

/// Without a mask, over [batch, head, position, depth]. It runs on q, k, v, the result, and the address of an
/// f32 scale in the host's memory.
struct DnnAttention {
  std::array<DnnTensor, 4> tensors;
  auto operator<=>(const DnnAttention&) const = default;
};

/// Without padding, over [image, channel, row, column]. It runs on the images, the filters and the result.
struct DnnConvolution {
  std::array<DnnTensor, 3> tensors;
  std::array<std::int64_t, 2> strides;
  std::array<std::int64_t, 2> dilations;
  bool allows_tf32;
  auto operator<=>(const DnnConvolution&) const = default;
};

/// cuDNN's graph interface. It is optional: every step that asks for a plan has another way.
class Dnn {
 public:
  struct Plan {
    Handle get() const { return descriptors.back().get(); }
    /// All that it was built from, and then itself.
    std::vector<Owned> descriptors;
    std::int64_t workspace_bytes = 0;
  };

  /// Null if cuDNN is not installed, or has no engine that keeps the numerics contract. Making a plan may
  /// compile for a second, so they are kept.
  const Plan* plan(const DnnAttention& attention);
  const Plan* plan(const DnnConvolution& convolution);

  void run(const Plan& plan, std::span<const Address> tensors, Address workspace, const Stream& stream);

 private:
  class Builder;
  std::optional<Plan> build(bool allows_tensor_cores,
                            const std::function<std::vector<Handle>(Builder&)>& describe);

  Owned handle_;
  std::map<DnnAttention, std::optional<Plan>> attention_plans_;
  std::map<DnnConvolution, std::optional<Plan>> convolution_plans_;
};

}  // namespace tidemill::runtime::cuda
