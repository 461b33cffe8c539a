#pragma once

#include "codegen/cuda/gpu_function.h"

namespace tidemill::codegen::cuda {

/// An even number of neighbouring columns of an operand, from `lanes * vector`, as words of two f16 or bf16
/// for the tensor cores.
std::vector<Value> fetch_pairs(GpuFunction::Part& part, DType half, const Value& batch, const Value& row,
                               const Value& vector, int lanes);

/// The type in memory, if the nest only loads.
std::optional<DType> loaded_type(const schedule::Nest& nest);

}  // namespace tidemill::codegen::cuda
