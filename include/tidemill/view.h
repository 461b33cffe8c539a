#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "tidemill/export.h"
#include "tidemill/function.h"
#include "tidemill/tensor.h"

namespace tidemill {

/// Another library's array, in any layout.
struct TIDEMILL_API View {
  /// Its type and shape, and the address of its first element.
  Tensor elements;
  /// In bytes, and of either sign. Empty means dense and row-major.
  std::vector<std::int64_t> strides;
  bool writable = true;
  /// The CUDA device whose memory the address is in, if it is not the processor's. See gpu.h.
  std::optional<int> gpu;

  bool is_dense() const;
  /// Shares the elements if they are dense and the processor's, and copies them otherwise.
  Tensor to_tensor() const;
  /// Takes the elements of a tensor of the same type and shape.
  void assign(const Tensor& source) const;
};

/// Calls a function, copying only the inputs that are not dense. Overwritten inputs are updated in any
/// layout.
TIDEMILL_API std::vector<Tensor> call(const Function& function, std::span<const View> inputs,
                                      const Progress& progress = {});

}  // namespace tidemill
