#pragma once

#include "codegen/cuda/gpu_function.h"

namespace tidemill::codegen::cuda {

/// The depth must be a multiple of this.
constexpr int kFewRowsDepthUnit = 16;

/// A product that goes at the speed of reading its right operand, in whatever form that lies. The parts are
/// the two operands, whose columns are the summed axis, and the epilogue. It has no parameters of its own.
std::string emit_few_rows(const Work& work, DType half);

std::int64_t few_rows_blocks(std::int64_t batch, std::int64_t rows, std::int64_t columns);

}  // namespace tidemill::codegen::cuda
