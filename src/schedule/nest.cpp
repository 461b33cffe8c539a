#include "schedule/nest.h"

#include <algorithm>

namespace tidemill::schedule {

using ir::Atom;
using ir::mix_hash;

std::uint64_t Term::hash() const {
  const int tags = static_cast<int>(kind) << 24 | static_cast<int>(dtype) << 16 |
                   static_cast<int>(stored) << 8 | static_cast<int>(op);
  std::uint64_t hash = mix_hash(mix_hash(mix_hash(expr.hash(), tags), slot), bits);
  for (const int operand : operands) hash = mix_hash(hash, operand);
  return hash;
}

std::uint64_t Nest::hash() const {
  std::uint64_t hash = mix_hash(rows.hash(), columns.hash());
  for (const Term& term : terms) hash = mix_hash(hash, term.hash());
  return hash;
}

void Nest::for_each_expr(const std::function<void(const Expr&)>& visit) const {
  for (const Term& term : terms) {
    if (!term.expr.is_constant()) visit(term.expr);
  }
  if (store) visit(store->offset);
}

void Nest::substitute(std::span<const Expr> axes, std::span<const Expr> values) {
  const auto replace = [&](const Atom& atom) -> std::optional<Expr> {
    if (atom.kind != Atom::Kind::Axis) return std::nullopt;
    const auto found = std::ranges::find(axes, atom.id, axis_id);
    return found == axes.end() ? std::nullopt : std::optional(values[found - axes.begin()]);
  };
  for (Term& term : terms) term.expr = term.expr.rewrite(replace);
  if (store) store->offset = store->offset.rewrite(replace);
}

bool Nest::uses(const Expr& axis) const {
  bool found = false;
  for_each_expr([&](const Expr& expr) { found = found || expr.uses_axis(axis_id(axis)); });
  return found;
}

bool Nest::uses_symbols() const {
  bool found = !rows.is_constant() || !columns.is_constant();
  for_each_expr([&](const Expr& expr) {
    expr.for_each_atom([&](const Atom& atom) { found |= atom.kind == Atom::Kind::Symbol; });
  });
  for (const Term& term : terms) found |= !ir::element_count(extents_of(term.axes)).is_constant();
  return found;
}

bool Nest::has(Term::Kind kind) const { return std::ranges::find(terms, kind, &Term::kind) != terms.end(); }

int axis_id(const Expr& axis) { return axis.is_constant() ? -1 : axis.as_atom()->id; }
Expr extent_of(const Expr& axis) { return axis.is_constant() ? 1 : axis.as_atom()->b; }

ir::Shape extents_of(std::span<const Expr> axes) {
  ir::Shape shape(axes.size());
  std::ranges::transform(axes, shape.begin(), extent_of);
  return shape;
}

std::vector<std::uint64_t> free_axes(const Nest& nest) {
  const auto bit = [](int id) { return std::uint64_t{1} << id; };
  std::vector<std::uint64_t> masks;
  for (const Term& term : nest.terms) {
    std::uint64_t mask = term.kind == Term::Kind::Sums ? bit(kRow) | bit(kColumn) : 0;
    term.expr.for_each_atom(
        [&](const Atom& atom) { mask |= atom.kind == Atom::Kind::Axis ? bit(atom.id) : 0; });
    for (const int operand : term.operands) mask |= masks[operand];
    for (const Expr& axis : term.axes) mask &= ~bit(axis_id(axis));
    masks.push_back(mask);
  }
  return masks;
}

std::optional<Strided> as_strided(const Nest& nest) {
  const Term& term = nest.terms[nest.root];
  const bool moves = nest.store ? term.kind == Term::Kind::Sums && nest.store->dtype == DType::F32
                                : term.kind == Term::Kind::Load && term.stored == DType::F32;
  if (!moves) return std::nullopt;
  const Expr& offset = nest.store ? nest.store->offset : term.expr;
  Strided matrix{nest.store ? nest.store->slot : term.slot, offset - Expr::axis(kColumn, nest.columns)};
  for (const auto& [id, stride] : {std::pair{kBatch, &matrix.batch_stride}, {kRow, &matrix.row_stride}}) {
    std::optional<Expr> axis;
    matrix.start.for_each_atom([&, id = id](const ir::Atom& atom) {
      if (atom.kind == ir::Atom::Kind::Axis && atom.id == id) axis = Expr::of(atom);
    });
    if (!axis) continue;
    *stride = matrix.start.with_axis(id, 1) - matrix.start.with_axis(id, 0);
    matrix.start = matrix.start - *axis * *stride;
  }
  bool is_affine = true;
  for (const Expr& part : {matrix.start, matrix.batch_stride, matrix.row_stride}) {
    part.for_each_atom([&](const ir::Atom& atom) {
      is_affine &= atom.kind != ir::Atom::Kind::Axis && atom.kind != ir::Atom::Kind::Lookup;
    });
  }
  return is_affine ? std::optional(matrix) : std::nullopt;
}

int Kernel::slot_for(int buffer) {
  const auto slot = std::ranges::find(buffers, buffer) - buffers.begin();
  if (slot == std::ssize(buffers)) buffers.push_back(buffer);
  return static_cast<int>(slot);
}

}  // namespace tidemill::schedule
