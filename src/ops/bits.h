#pragma once

#include "ops/array.h"

namespace tidemill::ops {

/// The same bytes, lowest first, as another type that is not bool. The last axis grows or shrinks to hold
/// them.
Array reinterpret(Array x, DType dtype);

}  // namespace tidemill::ops
