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
  Neg,
  Abs,
  Not,  ///< Bitwise; logical for bool.
  Floor,
  Ceil,
  Trunc,
  RoundEven,
  Sqrt,
  Exp,
  Log,
  Sin,
  Cos,
  Tanh,
  Erf,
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
  Equal,
  NotEqual,
  Less,
  LessEqual,
  Select,  ///< A bool, the value where it is true, the value where it is false.
};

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
