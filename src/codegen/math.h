#pragma once

#include <limits>

#include "codegen/function.h"

/// In f32 these are inline vector code, within 3 units in the last place. In f64 they call the C library.
namespace tidemill::codegen {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// Adding it to an f32 rounds that to an integer, which is left in the low bits.
constexpr double kRounder = 0x1.8p23;

Value exp(const Value& x);
/// Cheaper, for x <= 0 or NaN. Results below 2^-126 become 0.
Value exp_of_negative(const Value& x);
/// F32, or an error of 3e-6, which is lost in rounding to a scaled int16.
enum class Accuracy : std::uint8_t { F32, Int16 };
/// 2^(x * unit), for a product that is at most 0, or NaN. Results below 2^-126 become 0.
Value exp2_of_negative(const Value& x, const Value& unit, Accuracy accuracy);
Value expm1(const Value& x);
Value log(const Value& x);
Value log1p(const Value& x);
Value sin(const Value& x);
Value cos(const Value& x);
Value tanh(const Value& x);
Value erf(const Value& x);

/// The C library's function on each lane. `name` is that of its f64 form.
Value library_call(std::string_view name, const std::vector<Value>& operands);

}  // namespace tidemill::codegen
