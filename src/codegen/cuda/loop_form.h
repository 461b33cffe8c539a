#pragma once

#include "codegen/cuda/gpu_function.h"

namespace tidemill::codegen::cuda {

/// What a kernel has to do with the call's Failure.
enum class Role : std::uint8_t { Plain, WritesInput, ChecksIndices, ChecksDivisors };

/// How the points of a nest are dealt to threads. Neighbouring threads read neighbouring vectors.
struct LoopForm {
  /// What a team of threads works on together, sharing its long reductions.
  enum class Team : std::uint8_t {
    None,
    Row,     ///< A row's reductions, and then its columns.
    Point,   ///< One point, whose reductions run along memory.
    Column,  ///< One vector, whose reductions run across memory. So the teams of a block are interleaved.
  };
  Team team = Team::None;
  /// Columns in a vector.
  int lanes = 1;
  /// Whether a warp covers eight rows, so that reads across them use whole sectors.
  bool transposes = false;
  Role role = Role::Plain;
  /// The Reduce terms that teams share, and their vectors in all.
  std::vector<int> shared_terms;
  ir::Expr shared_vectors;
};

LoopForm loop_form(const Work& work, bool transposes, Role role);

struct LoopGrid {
  std::int64_t blocks;
  /// Base-2 logarithms of a team's size, and of the distance between its threads.
  std::int64_t team_shift = 0;
  std::int64_t stride_shift = 0;
  /// How many teams divide a row's columns.
  std::int64_t pieces = 1;
};

LoopGrid loop_grid(const Work& work, const LoopForm& form, std::span<const std::int64_t> symbols);

struct ScatterGrid {
  std::int64_t blocks;
  std::int64_t owners;
};
ScatterGrid scatter_grid(std::int64_t rows, std::int64_t columns);

/// How many elements along an axis a thread takes at once, for accesses of up to 16 bytes.
int lanes_along(const schedule::Nest& nest, const ir::Expr& axis);
/// The vectors of each row that a transposing warp covers.
constexpr int kTransposedVectors = 4;

}  // namespace tidemill::codegen::cuda
