#pragma once

#include "runtime/cuda/staging.h"

namespace tidemill::runtime::cuda {

/// A product whose left operand is the windows of channels-last images. cuDNN saves writing those out.
class ConvolutionProduct {
 public:
  /// Null for any other product, and for sizes that vary, for each of which cuDNN might compile.
  static std::unique_ptr<ConvolutionProduct> recognize(const schedule::ProductStep& step, DType dtype,
                                                       const Setting& setting);

  /// Does nothing, and says so, if cuDNN has no plan for it.
  bool try_to_run(Call& call);

 private:
  ConvolutionProduct(const schedule::ProductStep& step, DnnConvolution convolution, int term, DType result,
                     std::int64_t first_byte, KernelLibrary& library);

  DnnConvolution convolution_;
  int images_;
  std::int64_t first_byte_;
  StagedOperand filters_;
  StagedEpilogue epilogue_;
};

}  // namespace tidemill::runtime::cuda
