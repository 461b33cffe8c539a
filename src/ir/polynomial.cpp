#include "ir/polynomial.h"

#include <algorithm>
#include <tuple>

#include "support/error.h"

namespace tidemill::ir {
namespace {

constexpr std::int64_t kUnbounded = Range::kUnbounded;

std::int64_t checked_add(std::int64_t a, std::int64_t b) {
  std::int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) fail("a size overflows 64 bits");
  return sum;
}

std::int64_t checked_mul(std::int64_t a, std::int64_t b) {
  std::int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) fail("a size overflows 64 bits");
  return product;
}

std::int64_t saturate(std::int64_t x) { return std::clamp(x, -kUnbounded, kUnbounded); }

std::int64_t saturating_mul(std::int64_t a, std::int64_t b) {
  std::int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) return (a < 0) == (b < 0) ? kUnbounded : -kUnbounded;
  return saturate(product);
}

Range operator*(Range a, Range b) {
  const auto [low, high] = std::minmax({saturating_mul(a.low, b.low), saturating_mul(a.low, b.high),
                                        saturating_mul(a.high, b.low), saturating_mul(a.high, b.high)});
  return {low, high};
}

Range operator+(Range a, Range b) {
  // An unbounded side stays unbounded, whatever is added to it.
  const auto upper = [](std::int64_t x, std::int64_t y) {
    return x == kUnbounded || y == kUnbounded ? kUnbounded : saturate(x + y);
  };
  return {-upper(-a.low, -b.low), upper(a.high, b.high)};
}

Range point(std::int64_t x) { return {saturate(x), saturate(x)}; }

bool precedes(const Atom& a, const Atom& b) {
  return std::tie(a.kind, a.id, a.hash) < std::tie(b.kind, b.id, b.hash);
}

}  // namespace

bool operator==(const Atom& a, const Atom& b) {
  return a.hash == b.hash && a.kind == b.kind && a.id == b.id && a.a == b.a && a.b == b.b;
}

bool operator==(const Expr& a, const Expr& b) {
  if (a.constant_ != b.constant_) return false;
  if (a.terms_ == b.terms_) return true;
  if (!a.terms_ || !b.terms_ || a.terms_->hash != b.terms_->hash) return false;
  return std::ranges::equal(a.terms(), b.terms(), [](const Monomial& x, const Monomial& y) {
    return x.coefficient == y.coefficient && x.factors == y.factors;
  });
}

void Polynomial::add(const Expr& expr, std::int64_t factor) {
  constant_ = checked_add(constant_, checked_mul(expr.constant(), factor));
  for (const Monomial& m : expr.terms())
    monomials_.push_back({checked_mul(m.coefficient, factor), m.factors});
}

void Polynomial::add(Monomial monomial) {
  if (monomial.factors.empty()) {
    constant_ = checked_add(constant_, monomial.coefficient);
    return;
  }
  std::ranges::sort(monomial.factors, precedes);
  monomials_.push_back(std::move(monomial));
}

Expr Polynomial::finish() && {
  std::ranges::sort(monomials_, [](const Monomial& a, const Monomial& b) {
    return std::ranges::lexicographical_compare(a.factors, b.factors, precedes);
  });
  Expr::Terms terms{{}, {0, 0}, 0, 0};
  for (Monomial& m : monomials_) {
    if (!terms.monomials.empty() && terms.monomials.back().factors == m.factors) {
      terms.monomials.back().coefficient = checked_add(terms.monomials.back().coefficient, m.coefficient);
    } else {
      terms.monomials.push_back(std::move(m));
    }
  }
  std::erase_if(terms.monomials, [](const Monomial& m) { return m.coefficient == 0; });
  Expr result(constant_);
  if (terms.monomials.empty()) return result;
  for (const Monomial& m : terms.monomials) {
    Range range = point(m.coefficient);
    terms.hash = mix_hash(terms.hash, m.coefficient);
    for (const Atom& atom : m.factors) {
      range = range * atom.range;
      terms.hash = mix_hash(terms.hash, atom.hash);
      terms.atoms += 1 + atom.a.complexity() + atom.b.complexity();
    }
    terms.range = terms.range + range;
  }
  constexpr int kMaxAtoms = 1 << 16;
  if (terms.atoms > kMaxAtoms) fail("a size expression has more than {} terms", kMaxAtoms);
  result.terms_ = std::make_shared<const Expr::Terms>(std::move(terms));
  return result;
}

Expr expr_of(const Monomial& monomial) {
  Polynomial sum;
  sum.add(monomial);
  return std::move(sum).finish();
}

Expr make_atom(Atom::Kind kind, int id, const Expr& a, const Expr& b, Range range) {
  const std::uint64_t hash = mix_hash(mix_hash(mix_hash(static_cast<int>(kind), id), a.hash()), b.hash());
  return Expr::of({kind, id, a, b, {saturate(range.low), saturate(range.high)}, hash});
}

Expr Expr::of(const Atom& atom) { return expr_of({1, {atom}}); }

std::span<const Monomial> Expr::terms() const {
  return terms_ ? std::span<const Monomial>(terms_->monomials) : std::span<const Monomial>();
}

Range Expr::range() const { return terms_ ? terms_->range + point(constant_) : point(constant_); }
std::uint64_t Expr::hash() const { return mix_hash(terms_ ? terms_->hash : 0, constant_); }
int Expr::complexity() const { return terms_ ? terms_->atoms : 0; }

Expr operator+(const Expr& a, const Expr& b) {
  if (a == 0) return b;
  if (b == 0) return a;
  Polynomial sum;
  sum.add(a);
  sum.add(b);
  return recombine(std::move(sum).finish());
}

Expr operator-(const Expr& a) { return a * -1; }
Expr operator-(const Expr& a, const Expr& b) { return a + -b; }

Expr operator*(const Expr& a, const Expr& b) {
  if (a == 1) return b;
  if (b == 1) return a;
  Polynomial product;
  product.add(b, a.constant());
  for (const Monomial& x : a.terms()) {
    product.add({checked_mul(x.coefficient, b.constant()), x.factors});
    for (const Monomial& y : b.terms()) {
      Monomial both{checked_mul(x.coefficient, y.coefficient), x.factors};
      both.factors.insert(both.factors.end(), y.factors.begin(), y.factors.end());
      product.add(std::move(both));
    }
  }
  return std::move(product).finish();
}

std::int64_t Expr::evaluate(const std::function<std::int64_t(const Atom&)>& leaf) const {
  const auto value_of = [&](const Atom& atom) {
    if (atom.kind <= Atom::Kind::Lookup) return leaf(atom);
    const std::int64_t a = atom.a.evaluate(leaf);
    const std::int64_t b = atom.b.evaluate(leaf);
    switch (atom.kind) {
      case Atom::Kind::Div: return floor_div(a, b);
      case Atom::Kind::Mod: return a - floor_div(a, b) * b;
      case Atom::Kind::Min: return std::min(a, b);
      default: return std::max(a, b);
    }
  };
  std::int64_t sum = constant_;
  for (const Monomial& m : terms()) {
    std::int64_t product = m.coefficient;
    for (const Atom& atom : m.factors) product = checked_mul(product, value_of(atom));
    sum = checked_add(sum, product);
  }
  return sum;
}

}  // namespace tidemill::ir
