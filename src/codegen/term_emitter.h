#pragma once

#include "codegen/addressing.h"
#include "codegen/row_reuse.h"
#include "schedule/nest.h"

namespace tidemill::codegen {

/// Emits a nest's terms at the positions that its Addressing holds. The loops over rows and columns are
/// the caller's.
class TermEmitter {
 public:
  /// `native_lanes` is how many f32 fill one of the processor's vectors.
  TermEmitter(Function& function, const schedule::Nest& nest, Addressing& addressing, int native_lanes);

  /// A scalar if it is the same in every lane.
  Value emit(int term);
  /// Takes the caller's value for a term.
  void define(int term, const Value& value);
  /// Writes the root's value where the nest's store says.
  void store(Value x);
  /// Emits now whatever `term` always needs and does not depend on the axes, a bit for each.
  void hoist(int term, std::uint64_t axes);
  /// Loads now, for every tap of a window, what depends on nothing else but the row: a depthwise filter.
  void hoist_taps();
  /// Forgets afterwards what `body` emitted.
  void scoped(const Function::Body& body);
  /// Runs `body` over part of an axis: in the widest vectors, then in the next width for what is left, and so
  /// on. `begin` is a multiple of the first width, and so is `end` unless it is the axis's. Where the
  /// processor has masks, a last width of 1 is served by part of one more vector of the width before.
  void sweep(const ir::Expr& axis, const Value& begin, const Value& end, std::span<const int> widths,
             const std::function<void(int lanes)>& body);

  /// The same from any `begin`, in the widest vectors that fit. The last one steps back, so `body` may run
  /// twice for a position. The axis must be longer than 1, and the last width must always fit.
  void cover(const ir::Expr& axis, const Value& begin, const Value& end, std::span<const int> widths,
             const std::function<void(int lanes)>& body);

  /// Gives the Sums term.
  std::function<Value()> sums;
  void reuse_row(const RowReuse& reuse, const Value& memory) { reuse_ = {reuse, memory}; }
  /// Makes each load also prefetch for a later row.
  void prefetch_rows(int distance);
  /// Prefetches an access as it does for the loads.
  void prefetch(int slot, DType stored, const ir::Expr& offset);

 private:
  /// `left` bounds `count`.
  void part_of_vector(const ir::Expr& axis, int lanes, int step, const Value& vector, const Value& count,
                      const ir::Expr& left, const std::function<void(int lanes)>& body);
  Value compute_or_reuse(int term);
  Value compute(const schedule::Term& term);
  Value guard(const schedule::Term& term);
  Value entry(const schedule::Term& term);

  /// 0 if it is a loop.
  std::int64_t unrolled_taps(const schedule::Term& reduction, bool takes_lanes) const;
  void take_tap(const schedule::Term& reduction, std::int64_t tap, const Variable& total);
  Value reduce(const schedule::Term& term, std::size_t level);

  Function& function_;
  const schedule::Nest& nest_;
  Addressing& addressing_;
  int native_lanes_;
  std::vector<std::uint64_t> free_axes_;
  std::vector<std::optional<Value>> values_;
  std::vector<int> emitted_;
  std::map<int, std::vector<Value>> tap_loads_;
  std::optional<Addressing::Ahead> ahead_;
  std::optional<std::pair<RowReuse, Value>> reuse_;
};

}  // namespace tidemill::codegen
