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

/// `owner` keeps the elements alive; without one, the caller does. Throws an Error for other devices and
/// types.
TIDEMILL_API View from_dlpack(const DLTensor& tensor, const std::shared_ptr<void>& owner = nullptr);

}  // namespace tidemill
