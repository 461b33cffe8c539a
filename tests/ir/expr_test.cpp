#include "ir/expr.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <random>

#include "ir/polynomial.h"
#include "tidemill/error.h"

namespace tidemill::ir {
namespace {

Expr length() { return Expr::symbol(0, {1, 4096}); }

TEST(Expr, UndoesAReshape) {
  for (const Shape& shape :
       {Shape{4, 32, 128}, Shape{4, length() * 32, 8, 128}, Shape{length(), 3, length() + 6}}) {
    const Expr offset = Expr::axis(9, element_count(shape));
    EXPECT_EQ(flatten(unflatten(offset, shape), shape), offset) << str(shape);
    EXPECT_EQ(unflatten(flatten(axes_of(shape), shape), shape), axes_of(shape)) << str(shape);
  }
}

TEST(Expr, SeparatesLanesFromVectors) {
  const Expr vector = Expr::axis(0, 16);
  const Expr lane = Expr::axis(1, 8);
  EXPECT_EQ((vector * 8 + lane) / 64, vector / 8);
  EXPECT_EQ((vector * 8 + lane) % 64, vector % 8 * 8 + lane);
  EXPECT_EQ((vector * 8 + lane) / 2, vector * 4 + lane / 2);
}

TEST(Expr, ClampsASliceByTheRangeOfItsSize) {
  EXPECT_EQ(min(length() * 32, 131072), length() * 32);
  EXPECT_EQ(min(length(), INT64_MAX), length());
  EXPECT_NE(min(length(), 100), length());
  EXPECT_TRUE(provably_le(min(length(), 100), length()));
}

TEST(Expr, RefusesOverflow) { EXPECT_THROW(Expr(INT64_MAX) * 2, Error); }

/// An expression, and its value at each sample worked out with no simplification.
struct Sampled {
  Expr expr;
  std::vector<std::int64_t> values;
};

TEST(Expr, SimplificationKeepsValuesAndRanges) {
  std::mt19937 random(1);
  const auto below = [&](std::int64_t limit) { return static_cast<std::int64_t>(random() % limit); };
  constexpr int kSamples = 40;
  const Expr size = Expr::symbol(0, {1, 12});
  std::vector<Sampled> leaves{
      {size, {}}, {Expr::axis(0, size), {}}, {Expr::axis(1, 8), {}}, {Expr::axis(2, size * 4 + 2), {}}};
  for (int i = 0; i < kSamples; ++i) {
    const std::int64_t n = 1 + below(12);
    const std::array values{n, below(n), below(8), below(4 * n + 2)};
    for (std::size_t leaf = 0; leaf < leaves.size(); ++leaf) leaves[leaf].values.push_back(values[leaf]);
  }
  const auto combine = [](const Sampled& a, const Sampled& b, const Expr& expr, auto op) {
    Sampled result{expr, a.values};
    std::ranges::transform(a.values, b.values, result.values.begin(), op);
    return result;
  };
  const auto number = [](std::int64_t n) { return Sampled{n, std::vector(kSamples, n)}; };
  const auto plus = [&](const Sampled& a, const Sampled& b) {
    return combine(a, b, a.expr + b.expr, std::plus());
  };
  const auto times = [&](const Sampled& a, const Sampled& b) {
    return combine(a, b, a.expr * b.expr, std::multiplies());
  };
  const auto over = [&](const Sampled& a, const Sampled& b) {
    return combine(a, b, a.expr / b.expr, floor_div);
  };
  const auto modulo = [&](const Sampled& a, const Sampled& b) {
    return combine(a, b, a.expr % b.expr, [](auto x, auto y) { return x - floor_div(x, y) * y; });
  };
  const std::vector divisors{number(2),
                             number(3),
                             number(4),
                             number(8),
                             number(32),
                             leaves[0],
                             times(leaves[0], number(4)),
                             plus(times(leaves[0], number(4)), number(2))};
  for (int trial = 0; trial < 1500; ++trial) {
    std::vector<Sampled> pool = leaves;
    for (int step = 0; step < 7; ++step) {
      const Sampled a = pool[std::max(below(std::ssize(pool)), below(std::ssize(pool)))];
      const Sampled b = pool[below(std::ssize(pool))];
      const Sampled& d = divisors[below(std::ssize(divisors))];
      switch (below(7)) {
        case 0: pool.push_back(plus(times(a, d), b)); break;
        case 1: pool.push_back(plus(times(a, number(below(5) - 2)), number(below(19) - 9))); break;
        case 2: pool.push_back(over(a, d)); break;
        case 3: pool.push_back(modulo(a, d)); break;
        case 4: pool.push_back(plus(times(modulo(over(a, d), divisors[below(4)]), d), modulo(a, d))); break;
        case 5: pool.push_back(combine(a, b, min(a.expr, b.expr), std::ranges::min)); break;
        default: pool.push_back(combine(a, b, max(a.expr, b.expr), std::ranges::max));
      }
      const Sampled& made = pool.back();
      for (int i = 0; i < kSamples; ++i) {
        const auto leaf = [&](const Atom& atom) {
          return leaves[atom.kind == Atom::Kind::Symbol ? 0 : atom.id + 1].values[i];
        };
        ASSERT_EQ(made.expr.evaluate(leaf), made.values[i])
            << made.expr.str() << " from " << a.expr.str() << ", " << b.expr.str();
        ASSERT_GE(made.values[i], made.expr.range().low) << made.expr.str();
        ASSERT_LE(made.values[i], made.expr.range().high) << made.expr.str();
      }
    }
  }
}

}  // namespace
}  // namespace tidemill::ir
