#pragma once

#include <functional>
#include <span>
#include <vector>

#include "ir/graph.h"

namespace tidemill::schedule {

using ir::Expr;

/// One scalar operation of a fused expression. Floats narrower than f32 are held in f32.
struct Term {
  enum class Kind : std::uint8_t {
    Constant,  ///< `bits`: an integer, or a double's bits.
    Position,  ///< `expr`.
    Load,      ///< The element of type `stored` at offset `expr` of the buffer in `slot`.
    Entry,  ///< The same, further on by its operand, an integer that is not negative. `bits` is its limit, or
            ///< 0.
    Sums,   ///< What a product has summed for this row and column.
    Apply,  ///< `op`. A cast goes from the operand's type to `dtype`.
    Encode,  ///< The bits of the operand as a `stored`.
    Decode,  ///< The `stored` that has the operand's bits.
    Round,   ///< To the nearest value of `stored`.
    Guard,   ///< The first operand where `expr >= 0`, else the second. The other must not be read.
    Reduce,  ///< `op` over `axes`.
  };
  Kind kind;
  DType dtype;
  DType stored = DType::F32;
  ir::Op op = ir::Op::Cast;
  std::vector<int> operands;
  Expr expr;
  int slot = 0;
  std::int64_t bits = 0;
  std::vector<Expr> axes;

  bool operator==(const Term&) const = default;
  std::uint64_t hash() const;
};

/// The axes of every finished nest. Those of reductions follow.
enum Axis : int { kBatch, kRow, kColumn, kFirstFreeAxis };

/// An expression for each point of a batch of matrices, and where its value goes: the unit of code
/// generation. It names buffers by slot, so equal layers of a model have equal nests.
struct Nest {
  /// Operands come before their users.
  std::vector<Term> terms;
  int root = 0;
  Expr rows = 1;
  Expr columns = 1;

  /// Without a store, values go to the caller's f32 tile.
  struct Store {
    int slot;
    DType dtype;
    Expr offset;
    ir::Op combine = ir::kOverwrite;
    bool operator==(const Store&) const = default;
  };
  std::optional<Store> store;

  /// How a vector's lanes are best laid: along the columns, or else along each reduction.
  bool vector_columns = true;

  bool operator==(const Nest&) const = default;
  std::uint64_t hash() const;

  /// Visits each offset, position and condition.
  void for_each_expr(const std::function<void(const Expr&)>& visit) const;
  /// Replaces `axes[i]` by `values[i]` everywhere. An axis of extent 1 is a constant, and is passed over.
  void substitute(std::span<const Expr> axes, std::span<const Expr> values);
  bool uses(const Expr& axis) const;
  bool uses_symbols() const;
  bool has(Term::Kind kind) const;
  bool reduces() const { return has(Term::Kind::Reduce); }
};

/// Past this, loading all that lies between a vector's lanes costs more than loading each.
constexpr int kWidestStride = 4;

/// The id of an axis, or -1 for one of extent 1.
int axis_id(const Expr& axis);
Expr extent_of(const Expr& axis);
ir::Shape extents_of(std::span<const Expr> axes);

/// For each term, a bit for each axis that it depends on. The nest must be finished.
std::vector<std::uint64_t> free_axes(const Nest& nest);

/// An f32 matrix in a buffer, with its columns next to each other.
struct Strided {
  int slot;
  Expr start;
  Expr batch_stride;
  Expr row_stride;
};
/// The matrix, if the nest only moves it to the caller's tile, or from there.
std::optional<Strided> as_strided(const Nest& nest);

/// A nest with the buffer that fills each slot.
struct Kernel {
  Nest nest;
  std::vector<int> buffers;

  int slot_for(int buffer);
  bool operator==(const Kernel&) const = default;
};

}  // namespace tidemill::schedule
