#include "frontend/torch/types.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "ops/arithmetic.h"
#include "support/error.h"

namespace tidemill::frontend::torch {
namespace {

using Code = std::pair<std::int64_t, DType>;
constexpr Code kCodes[] = {{0, DType::U8},          {1, DType::I8},        {2, DType::I16},
                           {3, DType::I32},         {4, DType::I64},       {5, DType::F16},
                           {6, DType::F32},         {7, DType::F64},       {9, DType::C64},
                           {10, DType::C128},       {11, DType::Bool},     {15, DType::BF16},
                           {23, DType::F8E5M2},     {24, DType::F8E4M3FN}, {25, DType::F8E5M2FNUZ},
                           {26, DType::F8E4M3FNUZ}, {27, DType::U16},      {28, DType::U32}};

/// Booleans, then integers, then floats.
int category(DType dtype) { return is_float(dtype) ? 2 : is_integer(dtype); }

/// Within a category, tensors outrank those of rank 0, which outrank Python numbers.
int precedence(const Datum& operand) {
  const Array* tensor = operand.get_if<Array>();
  return 3 * category(natural_dtype(operand)) + (!tensor ? 0 : tensor->rank() == 0 ? 1 : 2);
}

/// The smallest type that holds two of one category.
DType join(const Call& call, DType a, DType b) {
  if (a == b) return a;
  if (is_fp8(a) || is_fp8(b)) {
    const DType declared = call.declared_dtype().value_or(DType::F32);
    return is_float(declared) ? declared : DType::F32;
  }
  if (size_of(a) < size_of(b)) std::swap(a, b);
  if (is_float(a)) return size_of(a) == size_of(b) ? DType::F32 : a;
  if (is_signed_integer(a) == is_signed_integer(b) || (is_signed_integer(a) && size_of(a) > size_of(b)))
    return a;
  return size_of(a) == 1 ? DType::I16 : size_of(a) == 2 ? DType::I32 : DType::I64;
}

DType common_dtype(const Call& call, std::span<const Datum> operands) {
  if (operands.empty()) fail("there are no tensors");
  const Datum& leader = *std::ranges::max_element(operands, {}, precedence);
  DType dtype = natural_dtype(leader);
  const bool is_lone_number = leader.get_if<Array>() && std::get<Array>(leader).rank() == 0;
  for (const Datum& operand : operands) {
    if (precedence(operand) != precedence(leader)) continue;
    // The FX importer turns some Python numbers into tensors of rank 0. Only the declared type shows which.
    if (is_lone_number && call.declared_dtype() == natural_dtype(operand)) return natural_dtype(operand);
    dtype = join(call, dtype, natural_dtype(operand));
  }
  return dtype;
}

Array for_formula(ir::Graph& graph, const Datum& operand, DType dtype) {
  const DType working = ops::working_type(dtype);
  const Array* tensor = operand.get_if<Array>();
  if (!tensor || !is_float(dtype)) return as_array(graph, operand, working);
  if (is_float(tensor->dtype()) && size_of(tensor->dtype()) <= size_of(working) && working == DType::F32)
    return *tensor;
  return ops::convert(*tensor, tensor->rank() == 0 || is_fp8(dtype) ? working : dtype);
}

}  // namespace

DType dtype_operand(const Call& call, int i, DType otherwise) {
  if (!call.has(i)) return otherwise;
  const Code* found = std::ranges::find(kCodes, call.integer(i), &Code::first);
  if (found == std::end(kCodes)) fail("the dtype code {} is not supported", call.integer(i));
  // The FX importer's codes for complex types are one too high, so the declared type decides.
  const std::optional<DType> declared =
      call.op().result_types.empty() ? std::nullopt : call.result_type().dtype;
  const bool is_shifted =
      declared == DType::C64 ? found->second == DType::C128 : declared == DType::C128 && found->first == 11;
  return is_shifted ? *declared : found->second;
}

std::int64_t dtype_code(const Datum& tensor) {
  return std::ranges::find(kCodes, dtype_of(tensor), &Code::second)->first;
}

DType dtype_of(const Datum& tensor) {
  const DType stored = stored_form(tensor).dtype();
  return !tensor.get_if<Complex>() ? stored : stored == DType::F64 ? DType::C128 : DType::C64;
}

Datum converted(const Datum& tensor, DType dtype) {
  const Complex* z = tensor.get_if<Complex>();
  if (z && dtype == DType::Bool) return not_equal(z->real, 0) | not_equal(z->imaginary, 0);
  const Array real = convert(z ? z->real : stored_form(tensor), part_type(dtype));
  if (!is_complex(dtype)) return real;
  return Complex{real, z ? convert(z->imaginary, real.dtype())
                         : ops::full(real.graph(), real.dtype(), 0.0, real.shape())};
}

double largest_finite(DType dtype) {
  if (dtype == DType::F64) return std::numeric_limits<double>::max();
  if (dtype == DType::F32) return std::numeric_limits<float>::max();
  auto bits = static_cast<std::uint16_t>((1 << (8 * size_of(dtype) - 1)) - 1);
  while (!std::isfinite(decode_float(dtype, bits))) --bits;
  return decode_float(dtype, bits);
}

DType natural_dtype(const Datum& operand) {
  if (const Array* tensor = operand.get_if<Array>()) return tensor->dtype();
  if (const Scalar* scalar = operand.get_if<Scalar>())
    return is_float(scalar->value.dtype()) ? DType::F32 : scalar->value.dtype();
  if (operand.get_if<double>()) return DType::F32;
  if (operand.get_if<Expr>()) return DType::I64;
  if (operand.get_if<bool>()) return DType::Bool;
  fail("expected a real tensor or a number, not {}", operand.describe());
}

Array as_array(ir::Graph& graph, const Datum& operand, DType dtype) {
  if (is_complex(dtype)) fail("complex numbers are not supported here");
  if (const Scalar* scalar = operand.get_if<Scalar>()) return ops::convert(scalar->value, dtype);
  if (const double* real = operand.get_if<double>()) return ops::full(graph, dtype, *real);
  if (const bool* truth = operand.get_if<bool>()) return ops::full(graph, dtype, std::int64_t{*truth});
  if (const Expr* integer = operand.get_if<Expr>()) return ops::positions(graph, dtype, *integer);
  if (const Array* tensor = operand.get_if<Array>()) return ops::convert(*tensor, dtype);
  fail("expected a real tensor or a number, not {}", operand.describe());
}

Promoted promote(const Call& call, std::span<const Datum> operands, Promotion promotion) {
  Promoted promoted{common_dtype(call, operands), {}};
  if (promotion == Promotion::ToFloat && !is_float(promoted.dtype)) promoted.dtype = DType::F32;
  const auto prepare = promotion == Promotion::Compare ? as_array : for_formula;
  for (const Datum& operand : operands)
    promoted.operands.push_back(prepare(call.graph(), operand, promoted.dtype));
  return promoted;
}

Promoted promote_first(const Call& call, int count, Promotion promotion) {
  return promote(call, call.operands().first(count), promotion);
}

Array float_tensor(const Call& call, int i) {
  const Array x = call.tensor(i);
  if (!is_float(x.dtype())) fail("operand {}: expected floats, not {}", i, name_of(x.dtype()));
  return x;
}

}  // namespace tidemill::frontend::torch
