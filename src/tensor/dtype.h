#pragma once

#include <cstdint>

#include "tidemill/tensor.h"

namespace tidemill {

constexpr bool is_fp8(DType t) { return t >= DType::F8E4M3FN && t <= DType::F8E5M2FNUZ; }
constexpr bool is_half(DType t) { return t == DType::F16 || t == DType::BF16; }
constexpr bool is_narrow_float(DType t) { return is_fp8(t) || is_half(t); }
constexpr bool is_signed_integer(DType t) { return t >= DType::I8 && t <= DType::I64; }

/// The type of a complex number's two parts. Any other type is its own part.
constexpr DType part_type(DType t) {
  return t == DType::C64 ? DType::F32 : t == DType::C128 ? DType::F64 : t;
}

/// The bit layout of a float type narrower than f32.
struct FloatFormat {
  enum class Specials : std::uint8_t {
    Ieee,               ///< The top exponent holds infinities and NaNs.
    AllOnesNan,         ///< No infinity; the largest magnitude is NaN.
    NegativeZeroIsNan,  ///< No infinity and no -0.
  };
  int exponent_bits;
  int mantissa_bits;
  int bias;
  Specials specials;
};

FloatFormat format_of(DType narrow);

/// Exact.
float decode_float(DType narrow, std::uint16_t bits);
/// To nearest, ties to even. Overflow gives infinity, or NaN in a type that has none.
std::uint16_t encode_float(DType narrow, float value);
/// The nearest value of a float type. As in PyTorch, an f64 reaches a narrow type by way of f32.
double round_to(DType dtype, double value);
/// Truncates, saturating at the limits of i64. NaN gives 0.
std::int64_t truncate_to_integer(double value);
/// The value of an integer type that has the same low bits. For Bool, whatever is not zero is 1.
std::int64_t wrap_to(DType integer, std::int64_t value);

}  // namespace tidemill
