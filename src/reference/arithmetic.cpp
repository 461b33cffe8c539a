#include "reference/arithmetic.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <optional>

#include "support/error.h"

namespace tidemill::reference {
namespace {

using ir::Number;
using ir::Op;

template <class T>
std::optional<bool> compare(Op op, T a, T b) {
  switch (op) {
    case Op::Equal: return a == b;
    case Op::NotEqual: return a != b;
    case Op::Less: return a < b;
    case Op::LessEqual: return a <= b;
    default: return std::nullopt;
  }
}

/// IEEE 754's minimum: NaN wins, and -0 is below +0.
double minimum(double a, double b) { return std::isnan(a) || a < b || (a == b && std::signbit(a)) ? a : b; }

/// f64 has more than twice the digits of f32, so rounding these results to f32 gives f32's own arithmetic.
double apply_to_floats(Op op, double a, double b) {
  switch (op) {
    case Op::Neg: return -a;
    case Op::Abs: return std::fabs(a);
    case Op::Floor: return std::floor(a);
    case Op::Ceil: return std::ceil(a);
    case Op::Trunc: return std::trunc(a);
    case Op::RoundEven: return std::nearbyint(a);
    case Op::Sqrt: return std::sqrt(a);
    case Op::Exp: return std::exp(a);
    case Op::Log: return std::log(a);
    case Op::Sin: return std::sin(a);
    case Op::Cos: return std::cos(a);
    case Op::Tanh: return std::tanh(a);
    case Op::Erf: return std::erf(a);
    case Op::Expm1: return std::expm1(a);
    case Op::Log1p: return std::log1p(a);
    case Op::Exp2: return std::exp2(a);
    case Op::Log2: return std::log2(a);
    case Op::Log10: return std::log10(a);
    case Op::Cbrt: return std::cbrt(a);
    case Op::Tan: return std::tan(a);
    case Op::Asin: return std::asin(a);
    case Op::Acos: return std::acos(a);
    case Op::Atan: return std::atan(a);
    case Op::Sinh: return std::sinh(a);
    case Op::Cosh: return std::cosh(a);
    case Op::Asinh: return std::asinh(a);
    case Op::Acosh: return std::acosh(a);
    case Op::Atanh: return std::atanh(a);
    case Op::Erfc: return std::erfc(a);
    case Op::Lgamma: return std::lgamma(a);
    case Op::Atan2: return std::atan2(a, b);
    case Op::Hypot: return std::hypot(a, b);
    case Op::CopySign: return std::copysign(a, b);
    case Op::Add: return a + b;
    case Op::Sub: return a - b;
    case Op::Mul: return a * b;
    case Op::Div: return a / b;
    case Op::Rem: return std::fmod(a, b);
    case Op::Pow: return std::pow(a, b);
    case Op::Min: return minimum(a, b);
    case Op::Max: return -minimum(-a, -b);
    default: ensure(false, "the op takes floats"); return 0;
  }
}

/// Unsigned arithmetic wraps around where signed arithmetic would be undefined.
std::uint64_t apply_to_integers(Op op, std::int64_t a, std::int64_t b, DType dtype) {
  const auto x = static_cast<std::uint64_t>(a);
  const auto y = static_cast<std::uint64_t>(b);
  switch (op) {
    case Op::Neg: return -x;
    case Op::Abs: return a < 0 ? -x : x;
    case Op::Not: return dtype == DType::Bool ? x ^ 1 : ~x;
    case Op::PopCount: return std::popcount(x << (64 - 8 * size_of(dtype)));
    case Op::Floor:
    case Op::Ceil:
    case Op::Trunc:
    case Op::RoundEven: return x;
    case Op::Add: return x + y;
    case Op::Sub: return x - y;
    case Op::Mul: return x * y;
    case Op::Div: return b == 0 || b == -1 ? x * y : a / b;  // The least i64 over -1 would trap.
    case Op::Rem: return b == 0 || b == -1 ? 0 : a % b;
    case Op::Min: return std::min(a, b);
    case Op::Max: return std::max(a, b);
    case Op::And: return x & y;
    case Op::Or: return x | y;
    case Op::Xor: return x ^ y;
    case Op::ShiftLeft: return y < 8 * size_of(dtype) ? x << y : 0;
    case Op::ShiftRight: return a >> std::min<std::uint64_t>(y, 63);
    default: ensure(false, "the op takes integers"); return 0;
  }
}

std::int64_t largest(DType integer) {
  const std::size_t value_bits = (8 * size_of(integer)) - (is_signed_integer(integer) ? 1 : 0);
  return wrap_to(integer, static_cast<std::int64_t>((std::uint64_t{1} << value_bits) - 1));
}

}  // namespace

Number load(const Tensor& tensor, std::int64_t position) {
  if (is_float(tensor.dtype())) return tensor.get(position);
  return tensor.get_integer(position);
}

void store(const Tensor& tensor, std::int64_t position, Number value) {
  value = cast(value, tensor.dtype());
  if (is_float(tensor.dtype())) {
    tensor.set(position, std::get<double>(value));
  } else {
    tensor.set_integer(position, std::get<std::int64_t>(value));
  }
}

Number cast(Number value, DType dtype) {
  if (const double* real = std::get_if<double>(&value)) {
    if (is_float(dtype)) return round_to(dtype, *real);
    return wrap_to(dtype, dtype == DType::Bool ? std::int64_t{*real != 0} : truncate_to_integer(*real));
  }
  const std::int64_t integer = std::get<std::int64_t>(value);
  if (!is_float(dtype)) return wrap_to(dtype, integer);
  // Going to f32 by way of f64 would round twice.
  return dtype == DType::F64 ? static_cast<double>(integer) : round_to(dtype, static_cast<float>(integer));
}

Number apply(Op op, std::span<const Number> operands, DType dtype) {
  if (op == Op::Cast) return operands[0];
  if (op == Op::Select) return std::get<std::int64_t>(operands[0]) != 0 ? operands[1] : operands[2];
  if (const double* a = std::get_if<double>(&operands.front())) {
    const double b = std::get<double>(operands.back());
    if (const auto holds = compare(op, *a, b)) return std::int64_t{*holds};
    return apply_to_floats(op, *a, b);
  }
  const std::int64_t a = std::get<std::int64_t>(operands.front());
  const std::int64_t b = std::get<std::int64_t>(operands.back());
  if (const auto holds = compare(op, a, b)) return std::int64_t{*holds};
  return static_cast<std::int64_t>(apply_to_integers(op, a, b, dtype));
}

Number identity(Op op, DType dtype) {
  if (op == Op::Add || op == Op::Mul) return cast(op == Op::Add ? 0.0 : 1.0, dtype);
  if (is_float(dtype)) return (op == Op::Min ? 1 : -1) * std::numeric_limits<double>::infinity();
  if (op == Op::Min) return largest(dtype);
  return is_signed_integer(dtype) ? -largest(dtype) - 1 : 0;
}

}  // namespace tidemill::reference
