#pragma once

#include "ops/array.h"

/// Elementwise arithmetic. Operands broadcast. Floats may mix types, and other types must agree.
namespace tidemill::ops {

/// An array, or a number that takes the working type of the operands beside it.
struct Operand {
  Operand(Array array) : array(array) {}      // NOLINT(google-explicit-constructor)
  Operand(double number) : number(number) {}  // NOLINT(google-explicit-constructor)
  Array array;
  double number = 0;
};

Array full(ir::Graph& graph, DType dtype, ir::Number number, Shape shape = {});
/// A tensor's elements. A lone real number becomes a splat, which kernels hold in their code.
Array constant(ir::Graph& graph, const Tensor& elements);
/// `expr`, which may use the axes of `shape`, at each position.
Array positions(ir::Graph& graph, DType dtype, const Expr& expr, Shape shape = {});

/// Each element's own position along an axis, as i64.
Array positions_along(Array x, std::int64_t axis);
/// The least and greatest values of a type, which for floats are infinite.
ir::Number lowest(DType dtype);
ir::Number highest(DType dtype);

/// A cast that the program asks for. It rounds even a 16-bit value that keeps its type.
Array cast(Array x, DType dtype);
/// The same bits, as another type of the same size.
Array bitcast(Array x, DType dtype);
/// A conversion that the program only implies.
Array convert(Array x, DType dtype);
/// A formula's result in its source op's type: the formula's last step rounds to it.
Array rounded(Array x, DType dtype);

Array apply(ir::Op op, std::initializer_list<Operand> operands);

Array operator-(Array x);
Array operator+(Operand a, Operand b);
Array operator-(Operand a, Operand b);
Array operator*(Operand a, Operand b);
/// Truncates for integers. A call fails if it divides an integer by zero, here and below.
Array operator/(Operand a, Operand b);
Array floor_divide(Array a, Array b);
/// Has the sign of `a`, as in C.
Array truncated_remainder(Array a, Array b);
/// Has the sign of `b`, as in Python.
Array floored_remainder(Array a, Array b);
Array pow(Array base, Array exponent);

Array operator~(Array x);
Array operator&(Array a, Array b);
Array operator|(Array a, Array b);
Array operator^(Array a, Array b);

Array equal(Operand a, Operand b);
Array not_equal(Operand a, Operand b);
Array less(Operand a, Operand b);
Array less_equal(Operand a, Operand b);
Array greater(Operand a, Operand b);
Array greater_equal(Operand a, Operand b);

Array is_nan(Array x);
Array is_infinite(Array x);

Array where(Array condition, Operand a, Operand b);
Array minimum(Operand a, Operand b);
Array maximum(Operand a, Operand b);
/// Gives `high` where the bounds cross.
Array clamp(Array x, Operand low, Operand high);

Array abs(Array x);
Array sign(Array x);
/// The magnitude of `x` with the sign of `y`, which may be that of a zero.
Array copy_sign(Operand x, Operand y);
Array square(Array x);
Array floor(Array x);
Array ceil(Array x);
Array trunc(Array x);
Array round_even(Array x);
Array reciprocal(Array x);
Array sqrt(Array x);
Array rsqrt(Array x);
Array exp(Array x);
Array expm1(Array x);
Array log(Array x);
Array log1p(Array x);
Array sin(Array x);
Array cos(Array x);
Array tanh(Array x);
Array erf(Array x);

}  // namespace tidemill::ops
