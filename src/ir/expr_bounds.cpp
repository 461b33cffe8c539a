// Proofs of inequalities, and the minimum and maximum that they simplify.

#include <algorithm>

#include "ir/polynomial.h"

namespace tidemill::ir {
namespace {

Expr bound(const Expr& x, bool upper);

Expr atom_bound(const Atom& atom, bool upper) {
  switch (atom.kind) {
    case Atom::Kind::Symbol: return Expr::of(atom);
    case Atom::Kind::Axis:
    case Atom::Kind::Lookup: return upper ? atom.b - 1 : 0;
    case Atom::Kind::Mod: return upper ? bound(atom.b, true) - 1 : 0;
    case Atom::Kind::Div:
      return atom.a.uses_any_axis() && !atom.b.uses_any_axis() ? bound(atom.a, upper) / atom.b
                                                               : Expr::of(atom);
    case Atom::Kind::Min: return min(bound(atom.a, upper), bound(atom.b, upper));
    default: return max(bound(atom.a, upper), bound(atom.b, upper));
  }
}

/// A bound in terms of symbols: `i + 1` is at most `n` where the axis `i` runs up to `n`.
Expr bound(const Expr& x, bool upper) {
  Polynomial sum;
  sum.add(Expr(x.constant()));
  for (const Monomial& m : x.terms()) {
    const bool monotonic = m.factors.size() == 1 ||
                           std::ranges::all_of(m.factors, [](const Atom& a) { return a.range.low >= 0; });
    Expr product = 1;
    for (const Atom& atom : m.factors) {
      product = product * (monotonic ? atom_bound(atom, upper == (m.coefficient > 0)) : Expr::of(atom));
    }
    sum.add(product, m.coefficient);
  }
  return std::move(sum).finish();
}

/// Counts each symbol from its minimum, which shows that s0 * s1 - s0 is not negative.
Expr from_minima(const Expr& x) {
  return x.rewrite([](const Atom& atom) -> std::optional<Expr> {
    if (atom.kind != Atom::Kind::Symbol || atom.range.low <= 0) return std::nullopt;
    // A negative id keeps the shifted symbol apart from the original.
    return Expr::symbol(-1 - atom.id, {0, atom.range.high}) + atom.range.low;
  });
}

/// A lower bound in which a subtracted counter or measured size has given way to its limit.
std::optional<Expr> at_symbol_limit(const Expr& x) {
  for (const Monomial& m : x.terms()) {
    if (m.coefficient > 0 || std::ranges::any_of(m.factors, [](const Atom& a) { return a.range.low < 0; }))
      continue;
    const auto limited = std::ranges::find_if(
        m.factors, [](const Atom& a) { return a.kind == Atom::Kind::Symbol && a.b != 0; });
    if (limited == m.factors.end()) continue;
    Monomial rest = m;
    rest.factors.erase(rest.factors.begin() + (limited - m.factors.begin()));
    return x - expr_of(m) + (rest.factors.empty() ? Expr(m.coefficient) : expr_of(rest)) * (limited->b - 1);
  }
  return std::nullopt;
}

bool provably_not_negative(const Expr& x, int case_splits) {
  if (x.range().low >= 0) return true;
  if (x.range().high < 0) return false;
  const Expr least = bound(x, false);
  if (least.range().low >= 0) return true;
  const auto nonlinear = [](const Monomial& m) { return m.factors.size() > 1; };
  if (std::ranges::any_of(least.terms(), nonlinear) && from_minima(least).range().low >= 0) return true;
  if (case_splits == 0) return false;
  if (const auto lower = at_symbol_limit(least); lower && provably_not_negative(*lower, case_splits - 1))
    return true;
  for (const Monomial& m : least.terms()) {
    const Atom& atom = m.factors[0];
    if (nonlinear(m) || (atom.kind != Atom::Kind::Min && atom.kind != Atom::Kind::Max)) continue;
    const auto holds_for = [&](const Expr& operand) {
      return provably_not_negative(least - expr_of(m) + operand * m.coefficient, case_splits - 1);
    };
    const bool either_suffices = (atom.kind == Atom::Kind::Max) == (m.coefficient > 0);
    return either_suffices ? holds_for(atom.a) || holds_for(atom.b) : holds_for(atom.a) && holds_for(atom.b);
  }
  return false;
}

}  // namespace

bool provably_le(const Expr& a, const Expr& b) {
  if (a.is_constant() && b.is_constant()) return a.constant() <= b.constant();
  // Sizes never come near the saturated bounds; an open slice's end does, and must not be subtracted.
  if (b.constant() >= Range::kUnbounded || a.constant() <= -Range::kUnbounded) return true;
  if (a.constant() >= Range::kUnbounded || b.constant() <= -Range::kUnbounded) return false;
  return provably_not_negative(b - a, 3);
}

Expr min(const Expr& a, const Expr& b) {
  if (provably_le(a, b)) return a;
  if (provably_le(b, a)) return b;
  if (b.hash() < a.hash()) return min(b, a);
  return make_atom(Atom::Kind::Min, 0, a, b,
                   {std::min(a.range().low, b.range().low), std::min(a.range().high, b.range().high)});
}

Expr max(const Expr& a, const Expr& b) {
  if (provably_le(a, b)) return b;
  if (provably_le(b, a)) return a;
  if (b.hash() < a.hash()) return max(b, a);
  return make_atom(Atom::Kind::Max, 0, a, b,
                   {std::max(a.range().low, b.range().low), std::max(a.range().high, b.range().high)});
}

}  // namespace tidemill::ir
