#pragma once

#include <fmt/format.h>

#include <array>
#include <string>
#include <string_view>

#include "tensor/dtype.h"

namespace tidemill {

/// What PyTorch, NumPy and ml_dtypes call the element types, in the order of DType.
inline constexpr auto kPythonTypeNames =
    std::to_array<std::string_view>({"bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32",
                                     "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz",
                                     "float16", "bfloat16", "float32", "float64", "complex64", "complex128"});
static_assert(kPythonTypeNames.size() == static_cast<std::size_t>(DType::C128) + 1);

/// Advice for someone whose array has another type.
inline std::string how_to_convert(DType wanted) {
  return fmt::format("convert it with `.astype({1}.{0})` or `.to(torch.{0})`",
                     kPythonTypeNames[static_cast<std::size_t>(wanted)],
                     is_fp8(wanted) || wanted == DType::BF16 ? "ml_dtypes" : "np");
}

}  // namespace tidemill
