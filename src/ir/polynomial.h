#pragma once

#include <vector>

#include "ir/expr.h"

namespace tidemill::ir {

struct Expr::Terms {
  std::vector<Monomial> monomials;
  Range range;
  std::uint64_t hash;
  int atoms;
};

/// A sum under construction: the only way to make an Expr's canonical form.
class Polynomial {
 public:
  void add(const Expr& expr, std::int64_t factor = 1);
  void add(Monomial monomial);
  /// Sorts the monomials and merges equal ones.
  Expr finish() &&;

 private:
  std::int64_t constant_ = 0;
  std::vector<Monomial> monomials_;
};

Expr expr_of(const Monomial& monomial);
Expr make_atom(Atom::Kind kind, int id, const Expr& a, const Expr& b, Range range);
bool operator==(const Atom& a, const Atom& b);

/// Joins x / b * b + x % b into x, which is what undoes a reshape.
Expr recombine(const Expr& sum);

constexpr std::int64_t floor_div(std::int64_t a, std::int64_t b) {
  return b <= 0 ? 0 : a / b - (a % b < 0 ? 1 : 0);
}

}  // namespace tidemill::ir
