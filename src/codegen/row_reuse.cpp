#include "codegen/row_reuse.h"

#include <algorithm>

namespace tidemill::codegen {
namespace {

using schedule::kColumn;
using schedule::Nest;
using schedule::Term;

/// For each term, the one that computes the same with the column in place of `axis`, or -1.
std::vector<int> twins_along_columns(const Nest& nest, int axis, std::span<const std::uint64_t> free) {
  const ir::Expr column = ir::Expr::axis(kColumn, nest.columns);
  std::vector<int> twins;
  for (Term term : nest.terms) {
    if ((free[twins.size()] >> axis & 1) == 0) {
      twins.push_back(static_cast<int>(twins.size()));
      continue;
    }
    term.expr = term.expr.with_axis(axis, column);
    for (int& operand : term.operands) operand = twins[operand];
    const auto twin = std::ranges::find(nest.terms, term);
    twins.push_back(twin == nest.terms.end() ? -1 : static_cast<int>(twin - nest.terms.begin()));
  }
  return twins;
}

}  // namespace

std::optional<RowReuse> find_row_reuse(const Nest& nest) {
  constexpr int kCostly = 20;
  if (!nest.store || nest.columns == 1 || !nest.reduces() || nest.has(Term::Kind::Sums) ||
      nest.has(Term::Kind::Guard))
    return std::nullopt;
  const std::vector<std::uint64_t> free = schedule::free_axes(nest);
  for (std::size_t i = 0; i < nest.terms.size(); ++i) {
    const Term& reduction = nest.terms[i];
    if (reduction.kind != Term::Kind::Reduce || free[i] != 1 << schedule::kRow ||
        reduction.axes.size() != 1 || schedule::extent_of(reduction.axes[0]) != nest.columns)
      continue;
    const int axis = schedule::axis_id(reduction.axes[0]);
    const std::vector<int> twins = twins_along_columns(nest, axis, free);
    for (int kept = reduction.operands[0]; kept >= 0; --kept) {
      const Term& term = nest.terms[kept];
      if (term.kind == Term::Kind::Apply && term.dtype == DType::F32 && ir::info(term.op).cost >= kCostly &&
          twins[kept] >= 0 && twins[kept] != kept)
        return RowReuse{kept, twins[kept], axis};
    }
  }
  return std::nullopt;
}

}  // namespace tidemill::codegen
