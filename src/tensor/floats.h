#pragma once

#include <optional>
#include <span>

#include "tidemill/tensor.h"

namespace tidemill {

// Passes over many float elements, at about the speed of memory.

/// Fills `values` from position `first` of a float tensor.
void read_floats(const Tensor& tensor, std::int64_t first, std::span<float> values);

/// The position of the first element of a float tensor that `target` cannot hold: a finite one that would
/// round to no finite value, or an infinity where the type has none.
std::optional<std::int64_t> find_overflow(const Tensor& tensor, DType target, int threads);

}  // namespace tidemill
