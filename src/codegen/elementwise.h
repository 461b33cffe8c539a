#pragma once

#include "codegen/function.h"
#include "ir/op.h"
#include "tidemill/tensor.h"

namespace tidemill::codegen {

/// `from` is the last operand's type and `to` the result's. Neither is a narrow float.
Value apply(ir::Op op, std::span<const Value> operands, DType from, DType to);

/// What a reduction by `op` starts from.
Value identity(Function& function, ir::Op op, DType dtype, int lanes);

}  // namespace tidemill::codegen
