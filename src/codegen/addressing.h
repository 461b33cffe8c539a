#pragma once

#include <map>

#include "codegen/function.h"
#include "ir/expr.h"

namespace tidemill::codegen {

/// Emits index expressions, and the loads and stores at them.
///
/// One axis at a time may be spread over a vector's lanes. It is rewritten as `lanes * vector + lane` and
/// simplified, and what is left of `lane` tells a contiguous access from a shuffle or a gather.
class Addressing {
 public:
  /// `buffers` points to a pointer for each slot, and `symbols` to an i64 for each symbol.
  Addressing(Value buffers, Value symbols, bool has_masks)
      : buffers_(std::move(buffers)), symbols_(std::move(symbols)), has_masks_(has_masks) {}

  /// Whether loads and stores can skip lanes at little cost.
  bool has_masks() const { return has_masks_; }

  void bind(int axis, const Value& position) { positions_[axis] = position; }
  const Value& position(int axis) const { return positions_.at(axis); }
  /// Runs `body` with the axis at `lanes` positions, from `step * vector`. All of them are in range.
  void spread(const ir::Expr& axis, int lanes, int step, const Value& vector, const Function::Body& body);
  /// The same, where only the first `count` lanes are in range: at least one, and at most `most`.
  void spread_partly(const ir::Expr& axis, int lanes, int step, const Value& vector, const Value& count,
                     int most, const Function::Body& body);
  int lanes() const { return lanes_; }
  /// The lanes that are in range, unless all are.
  std::optional<Value> live() const { return partial_ ? std::optional(partial_->live) : std::nullopt; }

  /// Runs `body` so that loads read only for the lanes in `mask`.
  void masked(const Value& mask, const Function::Body& body);
  bool is_masked() const { return mask_.has_value(); }
  /// 0 in the lanes that must not read.
  Value within_mask(const Value& offsets) const {
    return mask_ || (partial_ && offsets.type.lanes > 1) ? select(wanted_lanes(), offsets, 0) : offsets;
  }
  Value buffer(int slot) const;

  /// A scalar if it is the same in every lane.
  Value value(const ir::Expr& expr) { return emit(in_lanes(expr)); }
  Value not_negative(const ir::Expr& expr);
  /// Scalars that are true only if the expression is not negative in any lane, or negative in all of them.
  struct Signs {
    Value none_negative;
    Value all_negative;
  };
  Signs signs(const ir::Expr& expr);
  Value load(int slot, Scalar element, const ir::Expr& offset, bool invariant = true);
  void store(int slot, const Value& x, const ir::Expr& offset);

  struct Ahead {
    int axis;
    ir::Expr extent;
    int distance;
    /// Under a guard, the indices for another position might lie outside their buffer.
    bool may_look_up;
  };
  /// Prefetches what the first lane would load further along an axis.
  void prefetch(int slot, Scalar element, const ir::Expr& offset, const Ahead& ahead);

 private:
  /// An expression as `shared + steps[lane] + scattered`.
  struct Parts {
    ir::Expr shared;
    std::vector<std::int64_t> steps;
    ir::Expr scattered;
    /// The distance from each lane to the next, or 0 if it varies.
    std::int64_t stride() const;
    bool contiguous() const { return stride() == 1; }
  };

  struct Partial {
    Value count;
    Value live;
    int most;
  };

  Value wanted_lanes() const;
  ir::Expr in_lanes(const ir::Expr& expr) const;
  Parts split(const ir::Expr& expr) const;
  /// The largest power of two, up to `lanes`, that is known to divide an offset. Only a GPU cares.
  int aligned(const ir::Expr& offset, int lanes) const;
  Value emit(const ir::Expr& expr);
  Value emit(const ir::Atom& atom);
  Value read(int slot, Scalar element, const ir::Expr& offset, bool invariant);
  Value read_some_lanes(const Value& base, Scalar element, const ir::Expr& offset, bool invariant);

  Value buffers_;
  Value symbols_;
  bool has_masks_;
  std::map<int, Value> positions_;
  int lanes_ = 1;
  int spread_axis_ = -1;
  ir::Expr spread_position_;
  std::optional<Value> mask_;
  std::optional<Partial> partial_;
};

}  // namespace tidemill::codegen
