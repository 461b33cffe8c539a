#pragma once

#include <compare>
#include <cstdint>
#include <span>
#include <vector>

#include "ir/expr.h"
#include "tidemill/tensor.h"

namespace tidemill::random {

// The values depend on the arguments alone.

struct Normal {
  double mean;
  double deviation;

  auto operator<=>(const Normal&) const = default;
};

struct FloatRequest {
  DType dtype;
  std::vector<std::int64_t> shape;
  Normal distribution;
  bool needs_own_memory;
};

/// Tensors of one type and distribution are windows on one pool. They overlap where they would exceed it.
std::vector<Tensor> make_floats(std::span<const FloatRequest> requests, std::uint64_t seed);

/// Uniform over the range.
Tensor make_integers(DType dtype, std::vector<std::int64_t> shape, ir::Range range, std::uint64_t seed);

}  // namespace tidemill::random
