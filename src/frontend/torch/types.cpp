#include "frontend/torch/types.h"

#include <algorithm>

#include "ops/arithmetic.h"
#include "support/error.h"

namespace tidemill::frontend::torch {
namespace {

DType dtype_of_code(std::int64_t code) {
  switch (code) {
    case 0: return DType::U8;
    case 1: return DType::I8;
    case 2: return DType::I16;
    case 3: return DType::I32;
    case 4: return DType::I64;
    case 5: return DType::F16;
    case 6: return DType::F32;
    case 7: return DType::F64;
    case 11: return DType::Bool;
    case 15: return DType::BF16;
    case 23: return DType::F8E5M2;
    case 24: return DType::F8E4M3FN;
    case 25: return DType::F8E5M2FNUZ;
    case 26: return DType::F8E4M3FNUZ;
    default: fail("the dtype code {} is not supported", code);
  }
}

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
  for (const Datum& operand : operands) {
    if (precedence(operand) == precedence(leader)) dtype = join(call, dtype, natural_dtype(operand));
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
  return call.has(i) ? dtype_of_code(call.integer(i)) : otherwise;
}

DType natural_dtype(const Datum& operand) {
  if (const Array* tensor = operand.get_if<Array>()) return tensor->dtype();
  if (operand.get_if<double>()) return DType::F32;
  if (operand.get_if<Expr>()) return DType::I64;
  if (operand.get_if<bool>()) return DType::Bool;
  fail("expected a real tensor or a number, not {}", operand.describe());
}

Array as_array(ir::Graph& graph, const Datum& operand, DType dtype) {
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

Array float_tensor(const Call& call, int i) {
  const Array x = call.tensor(i);
  if (!is_float(x.dtype())) fail("operand {}: expected floats, not {}", i, name_of(x.dtype()));
  return x;
}

}  // namespace tidemill::frontend::torch
