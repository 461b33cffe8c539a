#pragma once

#include "codegen/function.h"
#include "ir/op.h"
#include "tidemill/tensor.h"

namespace tidemill::codegen {

/// `from` is the last operand's type and `to` the result's. Neither is a narrow float.
Value apply(ir::Op op, std::span<const Value> operands, DType from, DType to);

/// One step of a reduction. It may take either zero as the larger, which saves most of the instructions.
Value accumulate(ir::Op op, const Value& total, const Value& x, DType dtype);

/// What a reduction by `op` starts from.
Value identity(Function& function, ir::Op op, DType dtype, int lanes);

}  // namespace tidemill::codegen
