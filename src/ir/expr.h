#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace tidemill::ir {

struct Atom;
struct Monomial;

/// Inclusive bounds. They saturate at +-kUnbounded.
struct Range {
  static constexpr std::int64_t kUnbounded = std::int64_t{1} << 62;
  std::int64_t low;
  std::int64_t high;
};

/// An integer expression, used both for sizes and for index maps. It is an immutable polynomial over
/// atoms, simplified as it is built, so that `==` means "provably equal".
class Expr {
 public:
  Expr(std::int64_t constant = 0) : constant_(constant) {}  // NOLINT(google-explicit-constructor)

  /// A size that is bound at each call. It is known to be below `limit`, unless that is 0.
  static Expr symbol(int id, Range range, const Expr& limit = 0);
  /// A position from 0 to extent - 1. An extent of 1 gives the constant 0.
  static Expr axis(int id, const Expr& extent);
  /// The element at a row-major offset of the i64 tensor `source`, known to be from 0 to limit - 1.
  static Expr lookup(int source, const Expr& offset, const Expr& limit);
  static Expr of(const Atom& atom);

  bool is_constant() const { return !terms_; }
  /// The constant summand, which is the value if is_constant().
  std::int64_t constant() const { return constant_; }
  std::span<const Monomial> terms() const;
  /// The atom, if the expression is nothing more.
  const Atom* as_atom() const;
  Range range() const;
  std::uint64_t hash() const;
  /// The number of atoms, nested ones included.
  int complexity() const;

  /// Visits every atom, those inside divisions and lookups too, but not the extents of axes.
  void for_each_atom(const std::function<void(const Atom&)>& visit) const;
  bool uses_axis(int id) const;
  bool uses_any_axis() const;

  /// Rebuilds the expression bottom-up. `leaf` may replace a symbol, an axis or a lookup.
  Expr rewrite(const std::function<std::optional<Expr>(const Atom&)>& leaf) const;
  /// Replaces axis i by index[i].
  Expr at(std::span<const Expr> index) const;
  Expr with_axis(int id, const Expr& value) const;

  /// `leaf` gives the value of a symbol, an axis or a lookup. Overflow is an Error; x / 0 is 0.
  std::int64_t evaluate(const std::function<std::int64_t(const Atom&)>& leaf) const;
  std::int64_t evaluate(std::span<const std::int64_t> symbols) const;

  /// Symbols print as s0, s1 unless they are given names; axes as i0, i1.
  std::string str(std::span<const std::string> symbol_names = {}) const;

  friend bool operator==(const Expr& a, const Expr& b);

 private:
  friend class Polynomial;
  struct Terms;
  std::int64_t constant_;
  std::shared_ptr<const Terms> terms_;
};

struct Atom {
  enum class Kind : std::uint8_t { Symbol, Axis, Lookup, Div, Mod, Min, Max };
  Kind kind;
  int id = 0;
  Expr a;  ///< The left operand, or a lookup's offset.
  Expr b;  ///< The right operand, an axis's extent, or a lookup's or a symbol's limit.
  Range range{};
  std::uint64_t hash = 0;
};

struct Monomial {
  std::int64_t coefficient;
  std::vector<Atom> factors;
};

Expr operator+(const Expr& a, const Expr& b);
Expr operator-(const Expr& a, const Expr& b);
Expr operator-(const Expr& a);
Expr operator*(const Expr& a, const Expr& b);
/// Rounds down. The divisor must not be negative.
Expr operator/(const Expr& a, const Expr& b);
/// From 0 to b - 1.
Expr operator%(const Expr& a, const Expr& b);
Expr ceil_div(const Expr& a, const Expr& b);
Expr min(const Expr& a, const Expr& b);
Expr max(const Expr& a, const Expr& b);

/// Whether a <= b for every value of the atoms. False means "not proved".
bool provably_le(const Expr& a, const Expr& b);

using Shape = std::vector<Expr>;
using Index = std::vector<Expr>;

Expr element_count(std::span<const Expr> shape);
/// Axis i for each size i.
Index axes_of(std::span<const Expr> shape);
/// The row-major offset of an index, and its inverse.
Expr flatten(std::span<const Expr> index, std::span<const Expr> shape);
Index unflatten(const Expr& offset, std::span<const Expr> shape);
/// As in `[4,32*s0]`.
std::string str(std::span<const Expr> shape, std::span<const std::string> symbol_names = {});

constexpr std::uint64_t mix_hash(std::uint64_t seed, std::uint64_t value) {
  const std::uint64_t mixed = (seed ^ (value + 0x9E3779B97F4A7C15ULL + (seed << 6))) * 0xD6E8FEB86659FD93ULL;
  return mixed ^ (mixed >> 32);
}

}  // namespace tidemill::ir
