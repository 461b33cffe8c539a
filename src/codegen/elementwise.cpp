#include "codegen/elementwise.h"

#include <array>

#include "codegen/conversions.h"
#include "codegen/math.h"

namespace tidemill::codegen {
namespace {

using ir::Op;

Value negate(const Value& x) {
  return x.type.is_float() ? x.function->instruction(x.type, "fneg " + x.typed()) : 0 - x;
}

Value extremum(bool largest, const Value& a, const Value& b, DType dtype) {
  if (!is_float(dtype))
    return intrinsic(std::string(is_signed_integer(dtype) ? "s" : "u") + (largest ? "max" : "min"), {a, b});
  return intrinsic(largest ? "maximum" : "minimum", {a, b});
}

/// The processor traps on x / 0 and on the least integer / -1, so neither reaches it.
Value divide(bool remainder, const Value& a, const Value& b, DType dtype) {
  // For a GPU, LLVM has no exact remainder, and no power at all.
  if (is_float(dtype) && remainder && a.function->on_gpu()) return library_call("fmod", {a, b});
  if (is_float(dtype)) return binary("", remainder ? "frem" : "fdiv", a, b);
  const bool is_signed = is_signed_integer(dtype);
  const Value by_zero = equal(b, 0);
  const Value by_minus_one = is_signed ? equal(b, -1) : a.function->constant(Scalar::I1, 0);
  const std::string opcode = std::string(is_signed ? "s" : "u") + (remainder ? "rem" : "div");
  const Value result = binary(opcode, "", a, select(by_zero | by_minus_one, 1, b));
  return remainder ? result : select(by_zero, 0, select(by_minus_one, negate(result), result));
}

Value shift(bool left, const Value& a, const Value& b, bool is_signed) {
  const int bits = a.type.bits();
  const Value in_range = compare("ult", "", b, bits);
  if (!left && is_signed) return a >> select(in_range, b, bits - 1);
  return select(in_range, binary(left ? "shl" : "lshr", "", a, b & (bits - 1)), 0);
}

}  // namespace

Value apply(Op op, std::span<const Value> operands, DType from, DType to) {
  const Value& a = operands.front();
  const Value& b = operands.back();
  const bool is_bool = from == DType::Bool;
  const bool is_signed = is_signed_integer(from);
  switch (op) {
    case Op::Cast: return cast(a, from, to);
    case Op::Bitcast: return a.type.scalar == register_scalar(to) ? a : bitcast(a, register_scalar(to));
    case Op::Neg: return negate(a);
    case Op::Abs: return is_float(from) ? fabs(a) : is_signed ? select(a < 0, negate(a), a) : a;
    case Op::Not: return a ^ -1;
    case Op::PopCount: return intrinsic("ctpop", {a});
    case Op::Floor: return intrinsic("floor", {a});
    case Op::Ceil: return intrinsic("ceil", {a});
    case Op::Trunc: return intrinsic("trunc", {a});
    case Op::RoundEven: return intrinsic("roundeven", {a});
    case Op::Sqrt: return intrinsic("sqrt", {a});
    case Op::Exp: return exp(a);
    case Op::Log: return log(a);
    case Op::Sin: return sin(a);
    case Op::Cos: return cos(a);
    case Op::Tanh: return tanh(a);
    case Op::Erf: return erf(a);
    case Op::Expm1: return expm1(a);
    case Op::Log1p: return log1p(a);
    case Op::CopySign: return intrinsic("copysign", {a, b});
    case Op::ShiftLeft:
    case Op::ShiftRight: return shift(op == Op::ShiftLeft, a, b, is_signed);
    case Op::Add: return is_bool ? a | b : a + b;
    case Op::Sub: return a - b;
    case Op::Mul: return a * b;
    case Op::Div: return divide(false, a, b, from);
    case Op::Rem: return divide(true, a, b, from);
    case Op::Pow: return a.function->on_gpu() ? library_call("pow", {a, b}) : intrinsic("pow", {a, b});
    case Op::Min: return extremum(false, a, b, from);
    case Op::Max: return extremum(true, a, b, from);
    case Op::And: return a & b;
    case Op::Or: return a | b;
    case Op::Xor: return a ^ b;
    case Op::Equal: return equal(a, b);
    case Op::NotEqual: return unequal(a, b);
    case Op::Less: return compare(is_signed ? "slt" : "ult", "olt", a, b);
    case Op::LessEqual: return compare(is_signed ? "sle" : "ule", "ole", a, b);
    case Op::Select: return select(a, operands[1], b);
    default: return library_call(ir::info(op).name, {operands.begin(), operands.end()});
  }
}

Value accumulate(Op op, const Value& total, const Value& x, DType dtype) {
  if (!is_float(dtype) || op == Op::Add || op == Op::Mul)
    return apply(op, std::array{total, x}, dtype, dtype);
  const Value kept = op == Op::Max ? larger(x, total) : smaller(x, total);
  const Scalar bits = dtype == DType::F64 ? Scalar::I64 : Scalar::I32;
  return bitcast(bitcast(kept, bits) | convert("sext", is_nan(x), bits), x.type.scalar);
}

Value identity(Function& function, Op op, DType dtype, int lanes) {
  const Type type{register_scalar(dtype), lanes};
  if (op == Op::Add || op == Op::Mul) return function.constant(type, op == Op::Mul);
  if (is_float(dtype)) return function.constant(type, op == Op::Min ? kInfinity : -kInfinity);
  const std::uint64_t least = is_signed_integer(dtype) ? std::uint64_t{1} << (type.bits() - 1) : 0;
  return function.constant(type, op == Op::Min ? ~least : least);
}

}  // namespace tidemill::codegen
