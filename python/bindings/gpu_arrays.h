#pragma once

#include "bindings.h"
#include "tidemill/view.h"

namespace tidemill::python {

/// An array in a GPU's memory. All work on it is ordered with the default stream.
struct GpuArray {
  View view;
};

}  // namespace tidemill::python
