#pragma once

#include <cstdint>
#include <string>

#include "codegen/cpu/target.h"
#include "schedule/nest.h"

namespace tidemill::codegen {

/// The part of a nest that one call computes. `first_column` is a multiple of the nest's alignment, and so is
/// `end_column` unless it is the last.
struct Region {
  std::int64_t batch = 0;
  std::int64_t first_row = 0;
  std::int64_t end_row = 1;
  std::int64_t first_column = 0;
  std::int64_t end_column = 1;
  /// Takes the values of a nest with no store, or gives an epilogue its sums. It starts at the region's
  /// corner. A nest that has a RowReuse needs room for one whole row here.
  float* tile = nullptr;
  std::int64_t tile_stride = 0;
};

using NestFunction = void (*)(void* const* buffers, const std::int64_t* symbols, const Region* region);

/// What columns align to for a whole loop step. For a product's nests it is Target::lanes.
constexpr int kLoopAlignment = 64;

std::string emit_nest(const schedule::Nest& nest, const Target& target);

}  // namespace tidemill::codegen
