#pragma once

#include <cstdint>
#include <string_view>

namespace tidemill::ir {

/// Elementwise operations.
///
/// The operands of an arithmetic op or a comparison are all floats, of any mix of types, or all of one
/// integer or bool type. Floats are computed in f32, or in f64 if an operand or the result is f64, and
/// rounded once to the result's type. Integers wrap around.
enum class Op : std::uint8_t {
  /// Any type to any type. Floats truncate to integers, saturating at the limits of i64 (NaN gives 0) and
  /// then wrapping. Whatever is not zero is true.
  Cast,
  /// The same bits as another type of the same size, which is not bool. A narrow float's NaN stays a NaN,
  /// but may lose its payload.
  Bitcast,
  Neg,
  Abs,
  Not,  ///< Bitwise; logical for bool.
  PopCount,
  Floor,
  Ceil,
  Trunc,
  RoundEven,
  Sqrt,
  Exp,
  Expm1,
  Log,
  Log1p,
  Sin,
  Cos,
  Tanh,
  Erf,
  // From here to Hypot, each is the C library's function of that name.
  Exp2,
  Log2,
  Log10,
  Cbrt,
  Tan,
  Asin,
  Acos,
  Atan,
  Sinh,
  Cosh,
  Asinh,
  Acosh,
  Atanh,
  Erfc,
  Lgamma,
  Atan2,
  Hypot,
  CopySign,
  Add,
  Sub,
  Mul,
  Div,  ///< Truncates for integers, where x / 0 is 0: see Graph::checked_divisor.
  Rem,  ///< Has the sign of the dividend; x % 0 is 0 for integers.
  Pow,  ///< Floats only.
  Min,  ///< NaN if either operand is.
  Max,
  And,
  Or,
  Xor,
  /// A negative amount, or one of the type's width or more, shifts every bit out.
  ShiftLeft,
  ShiftRight,  ///< Arithmetic for signed types.
  Equal,
  NotEqual,
  Less,
  LessEqual,
  Select,  ///< A bool, the value where it is true, the value where it is false.
};

/// As a scatter's way to combine: the last write to a place wins.
constexpr Op kOverwrite = Op::Cast;

struct OpInfo {
  enum class Domain : std::uint8_t { Any, Floats, Bits };
  std::string_view name;
  int arity;
  Domain domain;
  bool compares;
  /// Roughly the vector instructions that it takes.
  int cost;
};

const OpInfo& info(Op op);

}  // namespace tidemill::ir
