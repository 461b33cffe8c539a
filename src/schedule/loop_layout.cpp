// Turns a kernel over a tensor's axes into one over rows and columns.

#include "schedule/loop_layout.h"

#include <algorithm>
#include <utility>

namespace tidemill::schedule {
namespace {

using ir::Atom;
using ir::Index;
using ir::Value;

constexpr int kTrialAxis = 63;
/// The least number of lanes that is worth a vector.
constexpr int kLanes = 8;

/// Where a load reads at that position along the axis, with the other axes at 0.
std::int64_t offset_at(const Term& load, const Expr& axis, std::int64_t position, const GraphFacts& facts) {
  const int id = axis_id(axis);
  return load.expr.evaluate([&](const Atom& atom) -> std::int64_t {
    if (atom.kind == Atom::Kind::Symbol) return facts.plausible_symbols[atom.id];
    // Looked-up indices may be anywhere.
    if (atom.kind == Atom::Kind::Lookup) return atom.a.uses_axis(id) ? position * 1000 : 0;
    return atom.id == id ? position : 0;
  });
}

bool is_division(const Atom& atom) { return atom.kind == Atom::Kind::Div || atom.kind == Atom::Kind::Mod; }

bool is_gathered(const Term& term, const Expr& axis, const GraphFacts& facts) {
  return term.kind == Term::Kind::Load &&
         std::abs(offset_at(term, axis, kLanes - 1, facts) - offset_at(term, axis, 0, facts)) >= 2 * kLanes;
}

/// The whole expression if nothing in it would be gathered along the rows, or else one load.
std::optional<int> term_along_rows(const Nest& nest, const Expr& row, const Expr& column,
                                   const GraphFacts& facts) {
  if (facts.estimate(extent_of(row)) < kLanes) return std::nullopt;
  if (gathers_along(nest, row, facts) == 0 && nest.terms[nest.root].dtype == DType::F32) return nest.root;
  // Under a guard, a load may not exist everywhere.
  if (nest.has(Term::Kind::Guard)) return std::nullopt;
  const auto load = std::ranges::find_if(nest.terms, [&](const Term& term) {
    return term.dtype == DType::F32 && is_gathered(term, column, facts) && !is_gathered(term, row, facts);
  });
  return load == nest.terms.end() ? std::nullopt : std::optional<int>(load - nest.terms.begin());
}

int divisions(const Nest& nest) {
  int count = 0;
  nest.for_each_expr(
      [&](const Expr& expr) { expr.for_each_atom([&](const Atom& atom) { count += is_division(atom); }); });
  return count;
}

/// How many of the last axes make one long inner loop, in which offsets still step evenly.
std::size_t inner_axes(const Nest& nest, std::span<const Expr> axes, bool lengthen_short_loops) {
  std::size_t count = std::min<std::size_t>(axes.size(), 1);
  for (const int before = divisions(nest); count < axes.size(); ++count) {
    const Expr length = ir::element_count(extents_of(axes.last(count)));
    if (lengthen_short_loops && ir::provably_le(length, kLanes - 1)) continue;
    Nest trial = nest;
    merge_axes(trial, axes.last(count + 1), kTrialAxis);
    if (divisions(trial) > before) break;
  }
  return count;
}

/// Leaves each reduction with an inner axis and at most one outer axis.
void lay_out_reductions(Nest& nest) {
  int next_id = kFirstFreeAxis;
  for (Term& term : nest.terms) {
    if (term.kind != Term::Kind::Reduce) continue;
    const Index axes = std::exchange(term.axes, {});
    const std::span<const Expr> all(axes);
    const std::size_t inner = inner_axes(nest, all, false);
    for (const auto run : {all.first(all.size() - inner), all.last(inner)}) {
      if (run.empty()) continue;
      term.axes.push_back(Expr::axis(next_id, merge_axes(nest, run, next_id)));
      ++next_id;
    }
  }
}

/// Whether each reduction that is computed for every column is better off with the lanes to itself.
bool reductions_want_lanes(const Nest& nest, const GraphFacts& facts) {
  const std::vector<std::uint64_t> axes = free_axes(nest);
  const int column_gathers = gathers_along(nest, Expr::axis(kColumn, nest.columns), facts);
  for (std::size_t i = 0; i < nest.terms.size(); ++i) {
    const Term& term = nest.terms[i];
    if (term.kind != Term::Kind::Reduce || (axes[i] >> kColumn & 1) == 0) continue;
    const Expr& inner = term.axes.back();
    if (facts.estimate(extent_of(inner)) < kLanes) continue;
    if (gathers_along(nest, inner, facts) < column_gathers || facts.estimate(nest.columns) < kLanes)
      return true;
  }
  return false;
}

Expr work_for_each_point(const Nest& nest) {
  const std::vector<std::uint64_t> axes = free_axes(nest);
  Expr work = 0;
  for (std::size_t i = 0; i < nest.terms.size(); ++i) {
    const Term& term = nest.terms[i];
    const int cost = term.kind == Term::Kind::Apply ? ir::info(term.op).cost : 2;
    const bool for_each_column = (axes[i] >> kColumn & 1) != 0 || nest.columns == 1;
    work = work + (for_each_column ? ir::element_count(extents_of(term.axes)) * cost : cost);
  }
  return work;
}

LoopStep lay_out(Kernel kernel, Index axes, const GraphFacts& facts) {
  Nest& nest = kernel.nest;
  std::erase(axes, 0);
  const std::span<const Expr> all(axes);
  const bool turns = all.size() > 1 && gathers_along(nest, all.back(), facts) > 0 &&
                     term_along_rows(nest, all.end()[-2], all.back(), facts);
  const std::size_t inner = inner_axes(nest, all, !nest.reduces() && !turns);
  nest.columns = merge_axes(nest, all.last(inner), kColumn);
  nest.rows = merge_axes(nest, all.first(all.size() - inner), kRow);
  lay_out_reductions(nest);
  nest.vector_columns = nest.columns != 1 && !reductions_want_lanes(nest, facts);

  LoopStep step;
  const std::vector<std::uint64_t> free = free_axes(nest);
  for (std::size_t i = 0; i < nest.terms.size(); ++i) {
    // Each piece of a row would repeat the row's reduction.
    if (nest.terms[i].kind == Term::Kind::Reduce && free[i] == 1 << kRow) step.splits_columns = false;
  }
  step.filters_columns =
      step.splits_columns && nest.vector_columns && nest.rows != 1 &&
      std::ranges::any_of(free, [](std::uint64_t axes) {
        return axes >> kFirstFreeAxis != 0 && (axes & (1 << kRow | 1 << kColumn)) == 1 << kColumn;
      });
  step.transposes = !nest.reduces() && gathers_along(nest, Expr::axis(kColumn, nest.columns), facts) > 0;
  if (step.transposes)
    step.along_rows =
        term_along_rows(nest, Expr::axis(kRow, nest.rows), Expr::axis(kColumn, nest.columns), facts);
  step.work = work_for_each_point(nest);
  step.kernel = std::move(kernel);
  return step;
}

}  // namespace

Expr merge_axes(Nest& nest, std::span<const Expr> axes, int id) {
  const ir::Shape shape = extents_of(axes);
  const Expr extent = ir::element_count(shape);
  nest.substitute(axes, ir::unflatten(Expr::axis(id, extent), shape));
  return extent;
}

int gathers_along(const Nest& nest, const Expr& axis, const GraphFacts& facts) {
  return static_cast<int>(
      std::ranges::count_if(nest.terms, [&](const Term& term) { return is_gathered(term, axis, facts); }));
}

int breaks_along(const Nest& nest, const Expr& axis, const GraphFacts& facts) {
  int breaks = 0;
  for (const Term& term : nest.terms) {
    if (term.kind != Term::Kind::Load) continue;
    for (int lane = 1; lane < 2 * kLanes; ++lane)
      breaks += std::abs(offset_at(term, axis, lane, facts) - offset_at(term, axis, lane - 1, facts)) >
                kWidestStride;
    term.expr.for_each_atom(
        [&](const Atom& atom) { breaks += is_division(atom) && atom.a.uses_axis(axis_id(axis)); });
  }
  return breaks;
}

LoopStep fill_step(const FusionContext& context, Value x, Value target) {
  Fuser fuser(context);
  const Index axes = fuser.axes(x->shape);
  return lay_out(std::move(fuser).store(x, axes, target, ir::flatten(axes, x->shape)), axes, context.facts);
}

LoopStep update_step(const FusionContext& context, Value scatter) {
  const Value updates = scatter->operands[1];
  Fuser fuser(context);
  const Index axes = fuser.axes(updates->shape);
  const Expr offset = ir::flatten(scatter->map, scatter->shape).at(axes);
  LoopStep step =
      lay_out(std::move(fuser).store(updates, axes, scatter, offset, scatter->op), axes, context.facts);
  if (scatter->op != ir::kOverwrite) step.along_rows.reset();
  if (scatter->operands.size() == 2) return step;

  // Looked-up indices may repeat. Columns stay apart if the rest of the offset moves by whole rows.
  Nest& nest = step.kernel.nest;
  const Expr rest = nest.store->offset - Expr::axis(kColumn, nest.columns);
  const bool columns_apart = !rest.uses_axis(kColumn) && rest % nest.columns == 0;
  step.splits_rows = false;
  step.splits_columns = columns_apart;
  step.transposes = false;
  nest.vector_columns = columns_apart;
  return step;
}

}  // namespace tidemill::schedule
