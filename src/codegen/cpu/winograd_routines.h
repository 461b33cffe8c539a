#pragma once

#include <cstdint>
#include <string>

#include "codegen/cpu/target.h"

/// Winograd's minimal filtering. A square of `side` x `side` results of a 3 x 3 filter is a transform of the
/// elementwise product of two transformed squares, each of `side + 2`: one from the image, one from the
/// filter. That takes 2.25 times fewer multiplications with a side of 2, and 4 times fewer with 4.
namespace tidemill::codegen {

/// At each of its points lies a run of f32.
struct Square {
  float* start;
  std::int64_t line_stride;
  std::int64_t point_stride;
};

struct TransformArguments {
  Square from;
  Square to;
  /// The length of the runs, in whole vectors.
  std::int64_t count;
  /// Gets the sum of the squares of all that was read, except for Sums.
  float energy;
};

enum class Transformed : std::uint8_t { Image, Filter, Sums };
using Transform = void (*)(TransformArguments*);
std::string emit_transform(Transformed what, int side, const Target& target);

}  // namespace tidemill::codegen
