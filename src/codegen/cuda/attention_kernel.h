#pragma once

#include "codegen/cuda/gpu_function.h"

namespace tidemill::codegen::cuda {

/// Whether a depth or a width fits the kernel's tiles and registers.
bool fits_attention(const ir::Expr& size);

struct AttentionForm {
  DType half;
  /// Whether each probability is the sum of two 16-bit numbers, for a result that is wider than that.
  bool splits_probabilities;
  float masked_row;
};

/// Attention with a running softmax, on the tensor cores. The parts are q, k, v, the scale, the epilogue and
/// perhaps the mask; the rows of k and v are the keys. Its own parameter is AttentionGrid::key_shift.
std::string emit_attention(const Work& work, const AttentionForm& form);

struct AttentionGrid {
  std::int64_t blocks;
  /// The base-2 logarithm of how many warps divide the keys.
  std::int64_t key_shift;
};
AttentionGrid attention_grid(std::int64_t batch, std::int64_t queries, std::int64_t keys);

}  // namespace tidemill::codegen::cuda
