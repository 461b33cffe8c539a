#pragma once

#include <string>

#include "ir/op.h"
#include "tidemill/tensor.h"

/// Scans and sorts. These kernels have no nests, and only the parameters that are listed.
namespace tidemill::codegen::cuda {

/// A warp for each row, which combines in the processor's order. Takes input, output, rows and length.
std::string emit_scan(ir::Op op, DType dtype);

// A sort is a bitonic network over pairs of a key and a position. Rows are padded to 2^shift pairs.
constexpr int kSortedPairBytes = 16;

/// A thread for each pair. Takes input, pairs, rows, length and shift.
std::string emit_sort_keys(ir::Op op, DType dtype);
/// A thread for each two pairs. For each stage of a range, from 1 to shift, it exchanges at distances from
/// 2^widest, or half the stage's run if that is less, down to 2^narrowest. Several distances must all stay
/// within a block. Takes pairs, rows, shift, first stage, last stage, widest and narrowest.
std::string emit_sort_exchanges();
/// A thread for each result. Takes pairs, output, rows, kept and shift.
std::string emit_sort_positions();

}  // namespace tidemill::codegen::cuda
