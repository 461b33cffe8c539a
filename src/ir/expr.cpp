#include "ir/expr.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "ir/polynomial.h"
#include "support/error.h"

namespace tidemill::ir {
namespace {

Range below(const Expr& limit) {
  const std::int64_t high = limit.range().high;
  return {0, high == Range::kUnbounded ? high : std::max<std::int64_t>(high - 1, 0)};
}

using Leaf = std::function<std::optional<Expr>(const Atom&)>;

/// Empty where nothing changes, so that untouched expressions are not simplified again.
std::optional<Expr> rewrite_atom(const Atom& atom, const Leaf& leaf) {
  if (atom.kind == Atom::Kind::Symbol || atom.kind == Atom::Kind::Axis) return leaf(atom);
  const Expr a = atom.a.rewrite(leaf);
  const Expr b = atom.b.rewrite(leaf);
  const bool unchanged = a == atom.a && b == atom.b;
  if (atom.kind == Atom::Kind::Lookup) {
    if (unchanged) return leaf(atom);
    const Expr moved = Expr::lookup(atom.id, a, b);
    return leaf(*moved.as_atom()).value_or(moved);
  }
  if (unchanged) return std::nullopt;
  switch (atom.kind) {
    case Atom::Kind::Div: return a / b;
    case Atom::Kind::Mod: return a % b;
    case Atom::Kind::Min: return min(a, b);
    default: return max(a, b);
  }
}

std::string atom_str(const Atom& atom, std::span<const std::string> names) {
  const auto grouped = [&](const Expr& x) {
    return x.is_constant() || x.as_atom() ? x.str(names) : "(" + x.str(names) + ")";
  };
  switch (atom.kind) {
    case Atom::Kind::Symbol:
      return atom.id < std::ssize(names) ? names[atom.id] : fmt::format("s{}", atom.id);
    case Atom::Kind::Axis: return fmt::format("i{}", atom.id);
    case Atom::Kind::Lookup: return fmt::format("%{}[{}]", atom.id, atom.a.str(names));
    case Atom::Kind::Div: return fmt::format("({}/{})", grouped(atom.a), grouped(atom.b));
    case Atom::Kind::Mod: return fmt::format("({}%{})", grouped(atom.a), grouped(atom.b));
    case Atom::Kind::Min: return fmt::format("min({},{})", atom.a.str(names), atom.b.str(names));
    default: return fmt::format("max({},{})", atom.a.str(names), atom.b.str(names));
  }
}

}  // namespace

Expr Expr::symbol(int id, Range range, const Expr& limit) {
  return make_atom(Atom::Kind::Symbol, id, 0, limit, range);
}

Expr Expr::axis(int id, const Expr& extent) {
  return extent == 1 ? Expr(0) : make_atom(Atom::Kind::Axis, id, 0, extent, below(extent));
}

Expr Expr::lookup(int source, const Expr& offset, const Expr& limit) {
  return make_atom(Atom::Kind::Lookup, source, offset, limit, below(limit));
}

const Atom* Expr::as_atom() const {
  const auto all = terms();
  const bool sole =
      constant_ == 0 && all.size() == 1 && all[0].coefficient == 1 && all[0].factors.size() == 1;
  return sole ? all[0].factors.data() : nullptr;
}

void Expr::for_each_atom(const std::function<void(const Atom&)>& visit) const {
  for (const Monomial& m : terms()) {
    for (const Atom& atom : m.factors) {
      visit(atom);
      atom.a.for_each_atom(visit);
      if (atom.kind > Atom::Kind::Lookup) atom.b.for_each_atom(visit);
    }
  }
}

bool Expr::uses_axis(int id) const {
  bool found = false;
  for_each_atom([&](const Atom& atom) { found |= atom.kind == Atom::Kind::Axis && atom.id == id; });
  return found;
}

bool Expr::uses_any_axis() const {
  bool found = false;
  for_each_atom([&](const Atom& atom) { found |= atom.kind == Atom::Kind::Axis; });
  return found;
}

Expr Expr::rewrite(const Leaf& leaf) const {
  if (is_constant()) return *this;
  if (const Atom* atom = as_atom()) return rewrite_atom(*atom, leaf).value_or(*this);
  Polynomial sum;
  sum.add(Expr(constant_));
  bool changed = false;
  for (const Monomial& m : terms()) {
    Monomial kept{m.coefficient, {}};
    std::optional<Expr> replaced;
    for (const Atom& atom : m.factors) {
      if (auto value = rewrite_atom(atom, leaf)) {
        replaced = replaced.value_or(1) * *value;
      } else {
        kept.factors.push_back(atom);
      }
    }
    changed |= replaced.has_value();
    if (!replaced) {
      sum.add(std::move(kept));
    } else if (kept.factors.empty()) {
      sum.add(*replaced, kept.coefficient);
    } else {
      sum.add(*replaced * expr_of(kept));
    }
  }
  return changed ? recombine(std::move(sum).finish()) : *this;
}

Expr Expr::at(std::span<const Expr> index) const {
  return rewrite([&](const Atom& atom) -> std::optional<Expr> {
    if (atom.kind != Atom::Kind::Axis) return std::nullopt;
    ensure(atom.id < std::ssize(index), "an index covers every axis of its map");
    return index[atom.id];
  });
}

Expr Expr::with_axis(int id, const Expr& value) const {
  return rewrite([&](const Atom& atom) {
    return atom.kind == Atom::Kind::Axis && atom.id == id ? std::optional(value) : std::nullopt;
  });
}

std::int64_t Expr::evaluate(std::span<const std::int64_t> symbols) const {
  if (is_constant()) return constant_;
  return evaluate([&](const Atom& atom) {
    ensure(atom.kind == Atom::Kind::Symbol, "a size depends on symbols alone");
    return symbols[atom.id];
  });
}

std::string Expr::str(std::span<const std::string> symbol_names) const {
  std::string text;
  for (const Monomial& m : terms()) {
    if (m.coefficient > 0 && !text.empty()) text += '+';
    if (m.coefficient != 1) text += m.coefficient == -1 ? "-" : fmt::format("{}*", m.coefficient);
    for (const Atom& atom : m.factors) text += atom_str(atom, symbol_names) + '*';
    text.pop_back();
  }
  if (text.empty()) return std::to_string(constant_);
  return constant_ == 0 ? text : fmt::format("{}{:+}", text, constant_);
}

Expr element_count(std::span<const Expr> shape) {
  Expr count = 1;
  for (const Expr& size : shape) count = count * size;
  return count;
}

Index axes_of(std::span<const Expr> shape) {
  Index axes;
  axes.reserve(shape.size());
  for (const Expr& size : shape) axes.push_back(Expr::axis(static_cast<int>(axes.size()), size));
  return axes;
}

Expr flatten(std::span<const Expr> index, std::span<const Expr> shape) {
  Polynomial offset;
  Expr stride = 1;
  for (std::size_t i = shape.size(); i-- > 0;) {
    if (stride.is_constant()) {
      offset.add(index[i], stride.constant());
    } else {
      offset.add(index[i] * stride);
    }
    if (i > 0) stride = stride * shape[i];
  }
  return recombine(std::move(offset).finish());
}

Index unflatten(const Expr& offset, std::span<const Expr> shape) {
  Index index(shape.size());
  // The outermost real axis takes what is left, with no remainder to compute.
  const auto outermost =
      std::ranges::find_if(shape, [](const Expr& size) { return size != 1; }) - shape.begin();
  Expr rest = offset;
  for (auto i = std::ssize(shape) - 1; i > outermost; --i) {
    index[i] = rest % shape[i];
    rest = rest / shape[i];
  }
  if (outermost < std::ssize(shape)) index[outermost] = rest;
  return index;
}

std::string str(std::span<const Expr> shape, std::span<const std::string> symbol_names) {
  std::vector<std::string> sizes;
  for (const Expr& size : shape) sizes.push_back(size.str(symbol_names));
  return fmt::format("[{}]", fmt::join(sizes, ","));
}

}  // namespace tidemill::ir
