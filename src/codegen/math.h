#pragma once

#include <limits>

#include "codegen/function.h"

/// In f32 these are inline vector code, within 3 units in the last place. In f64 they call the C library.
namespace tidemill::codegen {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Value exp(const Value& x);
/// Cheaper, for x <= 0 or NaN. Results below 2^-126 become 0.
Value exp_of_negative(const Value& x);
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
