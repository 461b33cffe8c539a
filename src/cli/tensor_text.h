#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tidemill/tensor.h"

namespace tidemill::cli {

// Tensors as iree-run-module writes them: `2x2xi32=1 2 3 4`.

struct TensorType {
  DType dtype;
  std::vector<std::int64_t> shape;
  /// Whether its elements are written as their bytes, in hexadecimal.
  bool is_opaque = false;
};

/// As in `2x2xi32`. An `i8` has no sign of its own, so it is unsigned if `wanted` is, and an opaque `x16`
/// or `*16` is `wanted` if that has 16 bits.
std::optional<TensorType> parse_type(std::string_view text, DType wanted);

/// No values give zeros, and one value fills the tensor.
Tensor parse_values(std::string_view text, const TensorType& type);

/// The first elements, at most `limit` of them, with brackets around each row.
std::string format_values(const Tensor& tensor, std::int64_t limit);

}  // namespace tidemill::cli
