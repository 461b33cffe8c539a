#pragma once

#include <span>

#include "ir/graph.h"

namespace tidemill::reference {

/// An element: a double in a float tensor, and otherwise an integer.
ir::Number load(const Tensor& tensor, std::int64_t position);
/// Casts as Op::Cast does.
void store(const Tensor& tensor, std::int64_t position, ir::Number value);
ir::Number cast(ir::Number value, DType dtype);

/// The op in f64 or i64, not yet rounded or wrapped to the result's type. `dtype` is the first operand's.
ir::Number apply(ir::Op op, std::span<const ir::Number> operands, DType dtype);

/// What a reduction gives when there is nothing to combine.
ir::Number identity(ir::Op op, DType dtype);

}  // namespace tidemill::reference
