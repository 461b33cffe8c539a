#pragma once

#include "frontend/interpreter/call.h"

/// PyTorch's rules for element types.
namespace tidemill::frontend::torch {

/// The type that operand `i`, a ScalarType code, names. For None it is `otherwise`.
DType dtype_operand(const Call& call, int i, DType otherwise);

/// The code of a tensor's type.
std::int64_t dtype_code(const Datum& tensor);
/// The type of a real or complex tensor.
DType dtype_of(const Datum& tensor);
/// A real or complex tensor in this type. A real type drops the imaginary part.
Datum converted(const Datum& tensor, DType dtype);
double largest_finite(DType dtype);

/// The type of a tensor, or the one that PyTorch gives a Python number.
DType natural_dtype(const Datum& operand);

/// A tensor or a Python number, converted to exactly this type.
Array as_array(ir::Graph& graph, const Datum& operand, DType dtype);

enum class Promotion : std::uint8_t {
  Common,
  /// Integers and booleans become f32, as for `sqrt` and true division.
  ToFloat,
  /// Operands are rounded to their common type, so that `half(0.1) == 0.1`.
  Compare,
};

struct Promoted {
  DType dtype;
  /// Ready for a formula: floats keep the precision they have, and all else is converted.
  std::vector<Array> operands;

  Array operator[](int i) const { return operands[i]; }
};

/// Promotes tensors and Python numbers together. PyTorch refuses to mix fp8 with other floats, but exporters
/// do, and then the declared result type decides.
Promoted promote(const Call& call, std::span<const Datum> operands, Promotion promotion = Promotion::Common);

Promoted promote_first(const Call& call, int count, Promotion promotion = Promotion::Common);

/// Fails unless operand `i` is a float tensor.
Array float_tensor(const Call& call, int i);

}  // namespace tidemill::frontend::torch
