#include "tensor/dtype.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "support/error.h"

namespace tidemill {
namespace {

using Specials = FloatFormat::Specials;

struct Facts {
  std::string_view name;
  std::size_t size;
  FloatFormat format;
};

/// In the order of DType.
constexpr auto kFacts = std::to_array<Facts>({
    {"i1", 1},
    {"i8", 1},
    {"i16", 2},
    {"i32", 4},
    {"i64", 8},
    {"ui8", 1},
    {"ui16", 2},
    {"ui32", 4},
    {"f8E4M3FN", 1, {4, 3, 7, Specials::AllOnesNan}},
    {"f8E4M3FNUZ", 1, {4, 3, 8, Specials::NegativeZeroIsNan}},
    {"f8E5M2", 1, {5, 2, 15, Specials::Ieee}},
    {"f8E5M2FNUZ", 1, {5, 2, 16, Specials::NegativeZeroIsNan}},
    {"f16", 2, {5, 10, 15, Specials::Ieee}},
    {"bf16", 2, {8, 7, 127, Specials::Ieee}},
    {"f32", 4},
    {"f64", 8},
    {"cf64", 8},
    {"cf128", 16},
});
static_assert(kFacts.size() == static_cast<std::size_t>(DType::C128) + 1);

const Facts& facts(DType dtype) { return kFacts[static_cast<std::size_t>(dtype)]; }

std::uint32_t sign_bit(const FloatFormat& format) {
  return 1U << (format.exponent_bits + format.mantissa_bits);
}

/// The least magnitude, as bits, that is not a finite number.
std::uint32_t finite_limit(const FloatFormat& format) {
  if (format.specials == Specials::Ieee) return sign_bit(format) - (1U << format.mantissa_bits);
  return format.specials == Specials::AllOnesNan ? sign_bit(format) - 1 : sign_bit(format);
}

/// The bits of the nearest magnitude, were the format's exponents to go on upwards without end.
std::uint32_t round_magnitude(const FloatFormat& format, float value) {
  constexpr int kMantissaBits = 23;
  constexpr int kBias = 127;
  constexpr std::uint32_t kHiddenBit = 1U << kMantissaBits;
  const auto bits = std::bit_cast<std::uint32_t>(std::fabs(value));
  const int field = static_cast<int>(bits >> kMantissaBits);
  const std::uint32_t significand = (bits % kHiddenBit) | (field > 0 ? kHiddenBit : 0);
  const int exponent = std::max(field, 1) - kBias + format.bias;
  const int dropped = std::min(kMantissaBits - format.mantissa_bits + std::max(1 - exponent, 0), 31);
  const std::uint32_t is_odd = (significand >> dropped) & 1;
  const std::uint32_t rounded = (significand + (1U << (dropped - 1)) - 1 + is_odd) >> dropped;
  // The hidden bit, and any carry from rounding, add themselves to the exponent.
  return (static_cast<std::uint32_t>(std::max(exponent - 1, 0)) << format.mantissa_bits) + rounded;
}

}  // namespace

std::size_t size_of(DType dtype) { return facts(dtype).size; }

std::string_view name_of(DType dtype) { return facts(dtype).name; }

std::optional<DType> dtype_named(std::string_view name) {
  const auto* found = std::ranges::find(kFacts, name, &Facts::name);
  if (found == kFacts.end()) return std::nullopt;
  return static_cast<DType>(found - kFacts.begin());
}

FloatFormat format_of(DType narrow) {
  ensure(is_narrow_float(narrow), "the type is a narrow float");
  return facts(narrow).format;
}

float decode_float(DType narrow, std::uint16_t bits) {
  using Limits = std::numeric_limits<float>;
  const FloatFormat format = format_of(narrow);
  const float sign = (bits & sign_bit(format)) != 0 ? -1.0F : 1.0F;
  const std::uint32_t magnitude = bits & (sign_bit(format) - 1);
  if (format.specials == Specials::NegativeZeroIsNan && bits == sign_bit(format)) return Limits::quiet_NaN();
  if (format.specials == Specials::Ieee && magnitude == finite_limit(format))
    return sign * Limits::infinity();
  if (magnitude >= finite_limit(format)) return std::copysign(Limits::quiet_NaN(), sign);

  const int exponent = std::max(static_cast<int>(magnitude >> format.mantissa_bits), 1);
  const std::uint32_t significand =
      magnitude - (static_cast<std::uint32_t>(exponent - 1) << format.mantissa_bits);
  return sign * std::ldexp(static_cast<float>(significand), exponent - format.bias - format.mantissa_bits);
}

std::uint16_t encode_float(DType narrow, float value) {
  const FloatFormat format = format_of(narrow);
  std::uint32_t magnitude = std::min(round_magnitude(format, value), finite_limit(format));
  if (format.specials == Specials::Ieee && std::isnan(value)) magnitude |= 1U << (format.mantissa_bits - 1);
  const bool is_unsigned_zero = format.specials == Specials::NegativeZeroIsNan && magnitude == 0;
  return static_cast<std::uint16_t>(std::signbit(value) && !is_unsigned_zero ? magnitude | sign_bit(format)
                                                                             : magnitude);
}

double round_to(DType dtype, double value) {
  if (dtype == DType::F64) return value;
  const auto single = static_cast<float>(value);
  return dtype == DType::F32 ? single : decode_float(dtype, encode_float(dtype, single));
}

std::int64_t truncate_to_integer(double value) {
  if (std::isnan(value)) return 0;
  if (value >= 0x1p63) return std::numeric_limits<std::int64_t>::max();
  return static_cast<std::int64_t>(std::max(value, -0x1p63));
}

std::int64_t wrap_to(DType integer, std::int64_t value) {
  if (integer == DType::Bool) return value != 0 ? 1 : 0;
  ensure(is_integer(integer), "the type is an integer");
  const std::size_t unused_bits = 64 - (8 * size_of(integer));
  const std::uint64_t raised = static_cast<std::uint64_t>(value) << unused_bits;
  return is_signed_integer(integer) ? static_cast<std::int64_t>(raised) >> unused_bits
                                    : static_cast<std::int64_t>(raised >> unused_bits);
}

}  // namespace tidemill
