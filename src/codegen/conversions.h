#pragma once

#include "codegen/function.h"
#include "tensor/dtype.h"

namespace tidemill::codegen {

/// How an element lies in memory. Narrow floats are plain bits there.
Scalar memory_scalar(DType dtype);
/// How it is held while computing. Narrow floats are f32 there.
Scalar register_scalar(DType dtype);

/// From memory to register form, exactly.
Value decode(const Value& bits, DType dtype);
/// From register to memory form, to nearest with ties to even.
Value encode(const Value& x, DType dtype);
/// The same as decoding what was encoded.
Value round_to(const Value& x, DType narrow);
/// Between register forms, as ir::Op::Cast defines it. Neither type is a narrow float.
Value cast(const Value& x, DType from, DType to);

}  // namespace tidemill::codegen
