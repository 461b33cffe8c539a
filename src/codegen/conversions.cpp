#include "codegen/conversions.h"

#include <fmt/format.h>

#include <cmath>
#include <limits>

#include "codegen/math.h"

namespace tidemill::codegen {
namespace {

using Specials = FloatFormat::Specials;

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr int kF32Bias = 127;
constexpr int kF32Mantissa = 23;

Value from_f16(const Value& bits) { return convert("fpext", bitcast(bits, Scalar::F16), Scalar::F32); }
Value to_f16(const Value& x) { return bitcast(convert("fptrunc", x, Scalar::F16), Scalar::I16); }

/// The upper half is the bf16; the lower half is left over.
Value bf16_in_upper_half(const Value& x) {
  const Value bits = bitcast(x, Scalar::I32);
  return select(is_nan(x), 0x7FC00000, bits + 0x7FFF + ((bits >> 16) & 1));
}

int largest_finite_code(const FloatFormat& format) {
  switch (format.specials) {
    case Specials::Ieee: return 0x7F - (1 << format.mantissa_bits);
    case Specials::AllOnesNan: return 0x7E;
    default: return 0x7F;
  }
}

/// Moves the fields into an f16, which the processor widens with its subnormals, then corrects the bias.
Value decode_fp8(const Value& bits, const FloatFormat& format) {
  if (format.specials == Specials::Ieee) return from_f16(convert("zext", bits, Scalar::I16) << 8);
  if (format.exponent_bits == 5) {
    // Its top exponent holds numbers, where an f16 has infinities.
    const Value wide = (convert("sext", bits, Scalar::I32) << 21) & 0x8FE00000;
    return select(equal(bits, 0x80), kNan,
                  bitcast(wide, Scalar::F32) * std::ldexp(1.0, kF32Bias - format.bias));
  }
  const Value shifted = convert("sext", bits, Scalar::I16) << 7;
  const Value nan =
      format.specials == Specials::AllOnesNan ? equal(shifted & 0x3F80, 0x3F80) : equal(shifted, 0xC000);
  // Freezing keeps LLVM from choosing the NaN after widening, where it takes twice the instructions.
  const Value fields = (shifted & 0xBFFF) | convert("sext", nan, Scalar::I16);
  return from_f16(bits.function->instruction(fields.type, "freeze " + fields.typed())) *
         std::ldexp(1.0, 15 - format.bias);
}

Value round_to_fp8(const Value& x, DType dtype) {
  const FloatFormat format = format_of(dtype);
  const Value magnitude = fabs(x);
  // Adding a number whose last bit is worth one step of the format makes the processor round.
  const Value power = bitcast(bitcast(magnitude, Scalar::I32) & 0x7F800000, Scalar::F32);
  const Value shifter =
      larger(power, std::ldexp(1.0, 1 - format.bias)) * std::ldexp(1.0, kF32Mantissa - format.mantissa_bits);
  const Value rounded = (magnitude + shifter) - shifter;
  const Value fits = rounded <= decode_float(dtype, largest_finite_code(format));
  const Operand overflow = format.specials == Specials::Ieee ? Operand(magnitude + kInfinity) : kNan;
  const Value result = intrinsic("copysign", {select(fits, rounded, overflow), x});
  return format.specials == Specials::NegativeZeroIsNan ? result + 0.0 : result;
}

Value encode_fp8(const Value& x, DType dtype) {
  const FloatFormat format = format_of(dtype);
  const Value rounded = round_to_fp8(x, dtype);
  const Value magnitude = fabs(rounded);
  const int dropped = kF32Mantissa - format.mantissa_bits;
  const Value normal =
      (bitcast(magnitude, Scalar::I32) >> dropped) - ((kF32Bias - format.bias) << format.mantissa_bits);
  const double least_normal = std::ldexp(1.0, 1 - format.bias);
  const Value subnormal = bitcast(magnitude + std::ldexp(least_normal, dropped), Scalar::I32) & 0x7F;
  Value code = select(magnitude < least_normal, subnormal, normal);
  if (format.specials == Specials::Ieee) code = smaller(code, largest_finite_code(format) + 1);
  const Value sign = (bitcast(rounded, Scalar::I32) >> 24) & 0x80;
  const Operand nan = format.specials == Specials::NegativeZeroIsNan ? Operand(0x80) : sign | 0x7F;
  return convert("trunc", select(is_nan(rounded), nan, code | sign), Scalar::I8);
}

}  // namespace

Scalar memory_scalar(DType dtype) {
  if (dtype == DType::F32) return Scalar::F32;
  if (dtype == DType::F64) return Scalar::F64;
  switch (size_of(dtype)) {
    case 1: return Scalar::I8;
    case 2: return Scalar::I16;
    case 4: return Scalar::I32;
    default: return Scalar::I64;
  }
}

Scalar register_scalar(DType dtype) {
  return dtype == DType::Bool ? Scalar::I1 : is_narrow_float(dtype) ? Scalar::F32 : memory_scalar(dtype);
}

Value decode(const Value& bits, DType dtype) {
  if (dtype == DType::Bool) return unequal(bits, 0);
  if (dtype == DType::F16) return from_f16(bits);
  if (dtype == DType::BF16) return bitcast(convert("zext", bits, Scalar::I32) << 16, Scalar::F32);
  return is_fp8(dtype) ? decode_fp8(bits, format_of(dtype)) : bits;
}

Value encode(const Value& x, DType dtype) {
  if (dtype == DType::Bool) return convert("zext", x, Scalar::I8);
  if (dtype == DType::F16) return to_f16(x);
  if (dtype == DType::BF16) return convert("trunc", bf16_in_upper_half(x) >> 16, Scalar::I16);
  return is_fp8(dtype) ? encode_fp8(x, dtype) : x;
}

Value round_to(const Value& x, DType narrow) {
  if (narrow == DType::F16) return from_f16(to_f16(x));
  if (narrow == DType::BF16) return bitcast(bf16_in_upper_half(x) & 0xFFFF0000, Scalar::F32);
  return round_to_fp8(x, narrow);
}

Value cast(const Value& x, DType from, DType to) {
  if (from == to) return x;
  if (to == DType::Bool) return unequal(x, 0);
  const Scalar target = register_scalar(to);
  const bool widens = Type(target).bits() > x.type.bits();
  if (is_float(from) && is_float(to)) return convert(widens ? "fpext" : "fptrunc", x, target);
  if (is_float(to)) return convert(is_signed_integer(from) ? "sitofp" : "uitofp", x, target);
  if (is_float(from)) {
    const Type whole = x.type.with(Scalar::I64);
    return convert(
        "trunc",
        x.function->call(whole, fmt::format("llvm.fptosi.sat.{}.{}", whole.suffix(), x.type.suffix()), {x}),
        target);
  }
  return convert(!widens ? "trunc" : is_signed_integer(from) ? "sext" : "zext", x, target);
}

}  // namespace tidemill::codegen
