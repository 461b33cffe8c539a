#pragma once

// Exchanges arrays with other libraries. Any version of DLPack's header from 0.6 on will do.

#include <dlpack/dlpack.h>

#include <memory>

#include "tidemill/export.h"
#include "tidemill/tensor.h"
#include "tidemill/view.h"

namespace tidemill {

/// Bool and the fp8 types have their codes of DLPack 1.1.
TIDEMILL_API DLDataType to_dlpack(DType dtype);

/// Shares the elements until the result's deleter is called.
TIDEMILL_API DLManagedTensor* to_dlpack(Tensor tensor);
/// The same for a dense view, which may be a GPU's.
TIDEMILL_API DLManagedTensor* to_dlpack(const View& view);

/// `owner` keeps the elements alive; without one, the caller does. Throws an Error for other types, and for
/// devices other than the processor and CUDA's.
TIDEMILL_API View from_dlpack(const DLTensor& tensor, const std::shared_ptr<void>& owner = nullptr);

}  // namespace tidemill
