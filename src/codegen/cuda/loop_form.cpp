#include "codegen/cuda/loop_form.h"

#include <algorithm>
#include <bit>

namespace tidemill::codegen::cuda {
namespace {

using ir::Expr;
using schedule::Nest;
using schedule::Term;

/// About half the threads that a large GPU holds at once.
constexpr std::int64_t kManyThreads = 1 << 17;

/// Those that every point needs, so that all threads of a team reach them together.
std::vector<int> long_reductions(const Nest& nest, std::span<const std::uint64_t> axes) {
  constexpr int kShort = 32;
  std::vector<bool> needed(nest.terms.size());
  needed[nest.root] = true;
  std::vector<int> found;
  for (int i = nest.root; i >= 0; --i) {
    const Term& term = nest.terms[i];
    if (!needed[i] || term.kind == Term::Kind::Guard) continue;
    for (const int operand : term.operands) needed[operand] = true;
    if (term.kind == Term::Kind::Reduce && axes[i] >> schedule::kFirstFreeAxis == 0 &&
        !ir::provably_le(ir::element_count(schedule::extents_of(term.axes)), kShort))
      found.insert(found.begin(), i);
  }
  return found;
}

std::int64_t divide_up(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

std::int64_t log2_up(std::int64_t x) {
  return std::bit_width(static_cast<std::uint64_t>(std::max<std::int64_t>(x, 1) - 1));
}

}  // namespace

int lanes_along(const Nest& nest, const Expr& axis) {
  constexpr std::size_t kWidestAccess = 16;
  constexpr std::size_t kMostLanes = 8;
  constexpr std::size_t kLargeNest = 96;
  if (axis.is_constant()) return 1;
  std::size_t narrowest =
      nest.store->offset.uses_axis(schedule::axis_id(axis)) ? size_of(nest.store->dtype) : 8;
  std::size_t most = nest.terms.size() > kLargeNest ? 2 : kMostLanes;
  for (const Term& term : nest.terms) {
    if (term.kind == Term::Kind::Load && term.expr.uses_axis(schedule::axis_id(axis)))
      narrowest = std::min(narrowest, size_of(term.stored));
    if (term.kind != Term::Kind::Apply || !is_float(term.dtype)) continue;
    // Each lane would have its own copy of a long routine, and the time goes there anyway.
    const bool is_routine =
        term.op == ir::Op::Sin || term.op == ir::Op::Cos || term.op == ir::Op::Pow ||
        term.op == ir::Op::Rem ||
        (term.op >= (term.dtype == DType::F64 ? ir::Op::Exp : ir::Op::Exp2) && term.op <= ir::Op::Hypot);
    if (is_routine) most = 1;
  }
  return dividing_lanes(schedule::extent_of(axis),
                        static_cast<int>(std::min(kWidestAccess / narrowest, most)));
}

LoopForm loop_form(const Work& work, bool transposes, Role role) {
  const Nest& nest = work.parts[0].nest;
  const std::vector<std::uint64_t> axes = schedule::free_axes(nest);
  LoopForm form{.role = role, .shared_terms = long_reductions(nest, axes)};
  const auto is_per_column = [&](int term) { return (axes[term] >> schedule::kColumn & 1) != 0; };
  if (form.shared_terms.empty()) {
    form.transposes = transposes && nest.rows != 1;
  } else if (nest.columns != 1 && !std::ranges::all_of(form.shared_terms, is_per_column)) {
    form.team = LoopForm::Team::Row;
    std::erase_if(form.shared_terms, is_per_column);
  } else {
    form.team = nest.vector_columns ? LoopForm::Team::Column : LoopForm::Team::Point;
  }
  for (const int term : form.shared_terms) {
    const std::vector<Expr>& reduced = nest.terms[term].axes;
    const int lanes = form.team == LoopForm::Team::Column ? 1 : lanes_along(nest, reduced.back());
    form.shared_vectors =
        ir::max(form.shared_vectors, ir::element_count(schedule::extents_of(reduced)) / lanes);
  }
  // A small kernel takes as long as one thread does.
  const bool is_small = ir::provably_le(work.batch * nest.rows * nest.columns, kManyThreads / 8);
  const bool checks = role == Role::ChecksIndices || role == Role::ChecksDivisors;
  if (nest.vector_columns && !checks && (form.team == LoopForm::Team::Row || !is_small))
    form.lanes = lanes_along(nest, Expr::axis(schedule::kColumn, nest.columns));
  return form;
}

LoopGrid loop_grid(const Work& work, const LoopForm& form, std::span<const std::int64_t> symbols) {
  const Nest& nest = work.parts[0].nest;
  const std::int64_t rows = work.batch.evaluate(symbols) * nest.rows.evaluate(symbols);
  const std::int64_t vectors = nest.columns.evaluate(symbols) / form.lanes;
  if (rows <= 0 || vectors <= 0) return {0};
  if (form.team == LoopForm::Team::None) {
    const std::int64_t padded =
        form.transposes ? divide_up(vectors, kTransposedVectors) * kTransposedVectors : vectors;
    return {divide_up(rows * padded, kBlockThreads)};
  }
  const std::int64_t length = std::max<std::int64_t>(form.shared_vectors.evaluate(symbols), 1);
  const std::int64_t block_shift = log2_up(kBlockThreads);
  LoopGrid grid{};
  // Each piece repeats the row's reductions, so it must be longer than they are.
  if (form.team == LoopForm::Team::Row) grid.pieces = divide_up(vectors, 4 * length);
  const std::int64_t teams = rows * (form.team == LoopForm::Team::Row ? grid.pieces : vectors);
  const std::int64_t to_fill = log2_up(divide_up(kManyThreads, teams));
  if (form.team == LoopForm::Team::Column) {
    // Eight neighbours read a whole sector.
    grid.team_shift = std::min({to_fill, log2_up(length / 4), block_shift - 3});
    grid.stride_shift = block_shift - grid.team_shift;
  } else {
    grid.team_shift = std::min({std::max(to_fill, log2_up(length / 4)), log2_up(length), block_shift});
  }
  grid.blocks = divide_up(teams << grid.team_shift, kBlockThreads);
  return grid;
}

ScatterGrid scatter_grid(std::int64_t rows, std::int64_t columns) {
  if (rows <= 0 || columns <= 0) return {0, 1};
  const std::int64_t strips = divide_up(columns, kWarpLanes);
  // Each warp looks at every row, so more than these would only add work.
  constexpr std::int64_t kScatteringWarps = 1024;
  const std::int64_t owners = std::min(2 * rows, divide_up(kScatteringWarps, strips));
  return {divide_up(owners * strips, kBlockWarps), owners};
}

}  // namespace tidemill::codegen::cuda
