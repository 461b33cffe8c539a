#pragma once

#include <span>

#include "ir/graph.h"

/// Contract and Attention, in f64. `out` is not empty.
namespace tidemill::reference {

void multiply(const Tensor& left, const Tensor& right, const Tensor& out);
void attend(std::span<const Tensor> operands, const ir::Node& node, const Tensor& out);

}  // namespace tidemill::reference
