// Division and remainder. Reshapes bring them into index maps; these rules take most of them out again.

#include <algorithm>
#include <numeric>

#include "ir/polynomial.h"

namespace tidemill::ir {
namespace {

std::optional<Monomial> exact_quotient(const Monomial& a, const Monomial& b) {
  if (a.coefficient % b.coefficient != 0) return std::nullopt;
  Monomial quotient{a.coefficient / b.coefficient, a.factors};
  for (const Atom& factor : b.factors) {
    const auto found = std::ranges::find(quotient.factors, factor);
    if (found == quotient.factors.end()) return std::nullopt;
    quotient.factors.erase(found);
  }
  return quotient;
}

Monomial common_factor(const Monomial& a, Monomial b) {
  Monomial common{std::gcd(a.coefficient, b.coefficient), {}};
  for (const Atom& factor : a.factors) {
    const auto found = std::ranges::find(b.factors, factor);
    if (found == b.factors.end()) continue;
    common.factors.push_back(factor);
    b.factors.erase(found);
  }
  return common;
}

Monomial leading(const Expr& x) {
  if (x.is_constant()) return {x.constant(), {}};
  return *std::ranges::max_element(x.terms(), {}, [](const Monomial& m) { return m.factors.size(); });
}

bool is_monomial(const Expr& x) { return x.is_constant() || (x.terms().size() == 1 && x.constant() == 0); }
bool provably_below(const Expr& x, const Expr& limit) {
  return provably_le(0, x) && provably_le(x + 1, limit);
}

/// a == quotient * b + rest.
struct Split {
  Expr quotient;
  Expr rest;
};

Split split(const Expr& a, const Expr& b) {
  const Monomial lead = leading(b);
  Polynomial whole;
  if (b.is_constant()) whole.add(Expr(floor_div(a.constant(), b.constant())));
  for (const Monomial& m : a.terms()) {
    if (auto part = exact_quotient(m, lead)) whole.add(std::move(*part));
  }
  const Expr quotient = std::move(whole).finish();
  if (quotient == 0) return {0, a};
  Polynomial left;
  left.add(a);
  left.add(quotient * b, -1);
  const Expr rest = std::move(left).finish();
  if (!is_monomial(b) && !provably_le(0, rest)) return {0, a};
  return {quotient, rest};
}

std::optional<Expr> exact_quotient(const Expr& a, const Expr& b) {
  const Split parts = split(a, b);
  return parts.rest == 0 ? std::optional(parts.quotient) : std::nullopt;
}

/// a == factor * high + low, with 0 <= low < factor, and b == factor * divisor.
struct Factored {
  Expr factor;
  Expr high;
  Expr low;
  Expr divisor;
};

std::optional<Factored> factor_out(const Expr& a, const Expr& b) {
  if (!is_monomial(b)) return std::nullopt;
  std::vector<Monomial> candidates;
  for (const Monomial& m : a.terms()) candidates.push_back(common_factor(m, leading(b)));
  std::ranges::sort(candidates, std::greater(),
                    [](const Monomial& m) { return std::pair(m.factors.size(), m.coefficient); });
  for (const Monomial& candidate : candidates) {
    const Expr factor = expr_of(candidate);
    if (factor == 1 || factor == b) continue;
    const Split parts = split(a, factor);
    if (provably_below(parts.rest, factor))
      return Factored{factor, parts.quotient, parts.rest, split(b, factor).quotient};
  }
  return std::nullopt;
}

/// The quotient, where it is the same for every value of `a`.
std::optional<std::int64_t> fixed_quotient(const Expr& a, const Expr& b) {
  const Range range = a.range();
  if (b.is_constant() && range.low > -Range::kUnbounded && range.high < Range::kUnbounded &&
      floor_div(range.low, b.constant()) == floor_div(range.high, b.constant())) {
    return floor_div(range.low, b.constant());
  }
  return provably_below(a, b) ? std::optional<std::int64_t>(0) : std::nullopt;
}

Range quotient_range(Range a, Range b) {
  const std::int64_t least = std::max<std::int64_t>(b.low, 1);
  const std::int64_t most = std::max(b.high, least);
  Range range{floor_div(a.low, a.low < 0 ? least : most), floor_div(a.high, a.high < 0 ? most : least)};
  if (a.low == -Range::kUnbounded) range.low = a.low;
  if (a.high == Range::kUnbounded) range.high = a.high;
  if (b.low <= 0) range = {std::min<std::int64_t>(range.low, 0), std::max<std::int64_t>(range.high, 0)};
  return range;
}

Expr divide_rest(const Expr& a, const Expr& b) {
  if (const auto fixed = fixed_quotient(a, b)) return *fixed;
  if (const auto parts = factor_out(a, b)) return parts->high / parts->divisor;
  if (const Atom* inner = a.as_atom()) {
    if (inner->kind == Atom::Kind::Div) return inner->a / (inner->b * b);
    if (inner->kind == Atom::Kind::Mod) {
      if (const auto count = exact_quotient(inner->b, b)) return inner->a / b % *count;
    }
  }
  return make_atom(Atom::Kind::Div, 0, a, b, quotient_range(a.range(), b.range()));
}

/// Whether every monomial of `part` is one of `sum`.
bool contains(const Expr& sum, const Expr& part) {
  return !part.is_constant() && std::ranges::all_of(part.terms(), [&](const Monomial& wanted) {
    return std::ranges::any_of(sum.terms(), [&](const Monomial& m) {
      return m.coefficient == wanted.coefficient && m.factors == wanted.factors;
    });
  });
}

/// Tries to join `weight * (x % b)`, a summand of `sum`, with the next digit of x.
std::optional<Expr> join_digits(const Expr& sum, const Expr& weight, const Atom& remainder) {
  const Expr& x = remainder.a;
  const Expr& b = remainder.b;
  const Expr above = x / b;
  const auto replaced = [&](const Expr& digit, const Expr& joined) {
    Polynomial result;
    result.add(sum);
    result.add(weight * Expr::of(remainder), -1);
    result.add(weight * b * digit, -1);
    result.add(weight * joined);
    return std::move(result).finish();
  };
  if (contains(sum, weight * b * above)) return replaced(above, x);
  for (const Monomial& m : sum.terms()) {
    for (const Atom& atom : m.factors) {
      if (atom.kind == Atom::Kind::Mod && atom.a == above && contains(sum, weight * b * Expr::of(atom))) {
        return replaced(Expr::of(atom), x % (b * atom.b));
      }
    }
  }
  return std::nullopt;
}

}  // namespace

Expr operator/(const Expr& a, const Expr& b) {
  if (b == 1) return a;
  if (b.range().high <= 0) return 0;
  if (a.is_constant() && b.is_constant()) return floor_div(a.constant(), b.constant());
  const Split parts = split(a, b);
  return parts.quotient + divide_rest(parts.rest, b);
}

Expr operator%(const Expr& a, const Expr& b) {
  if (b == 1 || b.range().high <= 0) return 0;
  const Expr rest = split(a, b).rest;
  if (const auto fixed = fixed_quotient(rest, b)) return rest - b * *fixed;
  if (const auto parts = factor_out(rest, b))
    return parts->factor * (parts->high % parts->divisor) + parts->low;
  if (const Atom* inner = rest.as_atom();
      inner && inner->kind == Atom::Kind::Mod && exact_quotient(inner->b, b)) {
    return inner->a % b;
  }
  const std::int64_t limit = b.range().high;
  return make_atom(Atom::Kind::Mod, 0, rest, b, {0, limit == Range::kUnbounded ? limit : limit - 1});
}

Expr ceil_div(const Expr& a, const Expr& b) { return (a + b - 1) / b; }

Expr recombine(const Expr& sum) {
  if (sum.terms().size() < 2) return sum;
  for (const Monomial& m : sum.terms()) {
    for (const Atom& atom : m.factors) {
      if (atom.kind != Atom::Kind::Mod) continue;
      const auto weight = exact_quotient(m, Monomial{1, {atom}});
      const auto joined = weight ? join_digits(sum, expr_of(*weight), atom) : std::nullopt;
      if (joined && joined->complexity() < sum.complexity()) return recombine(*joined);
    }
  }
  return sum;
}

}  // namespace tidemill::ir
