#include <cmath>
#include <random>

#include "kernels/harness.h"
#include "ops/activations.h"
#include "ops/convolution.h"
#include "ops/products.h"

namespace tidemill::testing {
namespace {

using enum DType;
using ir::Expr;

/// A sum of n normal terms in f32 is off by about sqrt(n) roundings at most; the worst of many, a few times
/// that.
double sum_tolerance(std::int64_t depth) {
  return 4 * std::sqrt(static_cast<double>(depth) + 1) * unit_roundoff(F32);
}
/// The guard admits errors of 4e-4 on average; the worst of many is five times that.
constexpr double kInt16Tolerance = 2e-3;

/// Rows, columns and depth: below, at and above the register tiles, slabs, blocks and chunks.
constexpr std::array<std::array<std::int64_t, 3>, 23> kShapes{{
    {0, 5, 3},     {5, 0, 3},      {5, 7, 0},     {1, 1, 1},     {2, 15, 7},    {3, 16, 8},
    {4, 17, 9},    {5, 63, 127},   {6, 64, 128},  {7, 65, 129},  {47, 3, 255},  {48, 8, 256},
    {49, 9, 257},  {13, 31, 511},  {12, 32, 512}, {11, 33, 513}, {9, 191, 33},  {8, 192, 64},
    {97, 193, 40}, {55, 800, 600}, {1, 272, 35},  {11, 150, 67}, {38, 21, 530},
}};

struct Layout {
  bool a_transposed;
  bool b_transposed;
};

void sweep_shapes(const Target& target, DType operands, DType result, double tolerance) {
  for (const Layout layout : {Layout{false, false}, Layout{true, true}, Layout{false, true}}) {
    Program p(target);
    const Expr m = p.size();
    const Expr n = p.size();
    const Expr k = p.size();
    const auto matrix = [&](const Expr& outer, bool transposed) {
      return transposed ? transpose(p.input(operands, {k, outer}), 0, 1) : p.input(operands, {outer, k});
    };
    const Array a = matrix(m, layout.a_transposed);
    p.result(contract(a, matrix(n, layout.b_transposed), result));
    for (const auto [rows, columns, depth] : kShapes) {
      const Tensor left =
          random_tensor(operands, layout.a_transposed ? Sizes{depth, rows} : Sizes{rows, depth}, 1);
      const Tensor right =
          random_tensor(operands, layout.b_transposed ? Sizes{depth, columns} : Sizes{columns, depth}, 2);
      ASSERT_TRUE(p.agrees({left, right}, tolerance + sum_tolerance(depth)));
      if (left.size() == 0 || right.size() == 0 || rows > 50) continue;
      left.set(0, kNan);
      right.set(right.size() - 1, -kInfinity);
      ASSERT_TRUE(p.agrees({left, right}, tolerance + sum_tolerance(depth)));
    }
  }
}

ON_EACH_TARGET(Products);

TEST_P(Products, F32) { sweep_shapes(target(), F32, F32, 0); }
TEST_P(Products, BF16) { sweep_shapes(target(), BF16, F32, 0); }
TEST_P(Products, F16) { sweep_shapes(target(), F16, F16, kInt16Tolerance + 2 * unit_roundoff(F16)); }

TEST_P(Products, FewRowsStreamTheirWeights) {
  for (const auto& [rows, left_type, dtype] : {std::tuple{1, F32, F16},
                                               {3, F32, BF16},
                                               {4, F32, F8E4M3FNUZ},
                                               {4, F32, F8E4M3FN},
                                               {4, BF16, F8E4M3FNUZ},
                                               {7, F8E4M3FN, F8E4M3FN},
                                               {8, F32, F32}}) {
    Program p(target());
    const Expr k = p.size();
    const Array x = p.input(left_type, {rows, k});
    p.result(contract(x, p.input(dtype, {p.size(), k}), F32));
    for (const auto& [columns, depth] :
         {std::pair{0, 4}, {3, 0}, {1, 1}, {15, 31}, {16, 32}, {17, 65}, {70, 1024}, {33, 4129}}) {
      const Tensor left = random_tensor(left_type, {rows, depth}, 1);
      const Tensor weights = random_tensor(dtype, {columns, depth}, 2);
      ASSERT_TRUE(p.agrees({left, weights}, sum_tolerance(depth)));
      if (weights.size() == 0) continue;
      weights.set(0, kNan);
      weights.set(weights.size() - 1, kInfinity);
      ASSERT_TRUE(p.agrees({left, weights}, sum_tolerance(depth)));
    }
  }
}

TEST_P(Products, BatchesWeightsAndEpilogues) {
  Program p(target());
  const Expr length = p.size();
  const Array x = p.input(F32, {3, length, 70});
  const Array weights = p.weight(random_tensor(F16, {200, 70}, 1, 0.1));
  p.result(ops::tanh(contract(x, weights, F32) + p.weight(random_tensor(F32, {200}, 2))));
  p.result(contract(weights, x, F32));
  p.result(merge_axes(contract(x, x, F32), 1, 2) * 0.5);
  EXPECT_EQ(p.statistics({10}).steps, 3);
  for (const std::int64_t rows : {1, 16, 130})
    ASSERT_TRUE(p.agrees({random_tensor(F32, {3, rows, 70})}, sum_tolerance(70)));
}

TEST_P(Products, Convolutions) {
  Program p(target());
  const Expr length = p.size() + 3;
  const Array x = p.input(F32, {2, 6, length});
  const Array image = p.input(F32, {1, 4, 9, length});
  p.result(convolve(x, p.weight(random_tensor(F32, {10, 3, 3})), {}, {{2, 1, {1, 2}}}, 2, F32));
  p.result(convolve(image, p.weight(random_tensor(F32, {20, 4, 3, 3})), {}, {{1, 2, {2, 2}}, {1, 1, {1, 1}}},
                    1, F32));
  p.result(convolve_transposed(x, p.weight(random_tensor(F32, {6, 2, 40})), {}, {{16, 1, {3, 0}}}, 1, F32));
  for (const std::int64_t width : {3, 16, 67}) {
    ASSERT_TRUE(p.agrees({random_tensor(F32, {2, 6, width}), random_tensor(F32, {1, 4, 9, width})},
                         sum_tolerance(36)));
  }
}

TEST_P(Products, FewColumnsAndImageLines) {
  Program p(target());
  const Array x = p.input(F32, {2, 5, 14, 14});
  const Array bias = p.weight(random_tensor(F32, {3}));
  p.result(contract(merge_axes(x, 1, 2), p.weight(random_tensor(F32, {3, 14})), F32) + bias);
  for (const std::int64_t stride : {1, 2}) {
    const std::vector<ops::Sweep> sweeps(2, {stride, 1, {1, 1}});
    p.result(convolve(x, p.weight(random_tensor(F32, {13, 5, 3, 3})), {}, sweeps, 1, F32));
    p.result(convolve(x, p.weight(random_tensor(F32, {5, 1, 3, 3})), {}, sweeps, 5, F32));
  }
  EXPECT_TRUE(p.agrees({random_tensor(F32, {2, 5, 14, 14})}, sum_tolerance(45)));
}

TEST_P(Products, ThinAndLongOnes) {
  for (const auto [batch, rows, columns, depth] :
       {std::array{1, 1, 77, 300}, {50, 3, 3, 3}, {1, 40, 70, 2}, {2, 7, 19, 16400}, {1, 1, 9, 17000}}) {
    Program p(target());
    const Array a = p.input(F16, {batch, rows, depth});
    p.result(matmul(a, p.input(F32, {batch, depth, columns}), F32));
    EXPECT_TRUE(p.agrees(
        {random_tensor(F16, {batch, rows, depth}, 1), random_tensor(F32, {batch, depth, columns}, 2)},
        sum_tolerance(depth)));
  }
}

TEST_P(Products, ViewsAreUsedWhereTheyLie) {
  Program p(target());
  const Array x = p.input(F32, {3, p.size() + 2, p.size() + 3});
  const Array y = p.input(F32, {3, x.size(2), p.size() + 5});
  const auto from = [](Array whole, std::int64_t axis, int start) {
    return slice(whole, axis, python_slice(whole, axis, start, {}, 1));
  };
  p.result(matmul(from(from(x, 1, 2), 2, 3), from(from(y, 1, 3), 2, 5), F32));
  p.result(transpose(from(merge_axes(x, 0, 1), 1, 3), 0, 1));
  for (const auto [rows, depth, columns] : {std::array{1, 1, 1}, {9, 70, 160}, {16, 64, 64}, {45, 300, 19}}) {
    ASSERT_TRUE(p.agrees(
        {random_tensor(F32, {3, rows + 2, depth + 3}, 1), random_tensor(F32, {3, depth + 3, columns + 5}, 2)},
        sum_tolerance(depth)));
  }
}

TEST(Products, F64) {
  Program p;
  const Array x = p.input(F64, {2, 9, 50});
  p.result(contract(x, p.input(F64, {11, 50}), F64));
  EXPECT_TRUE(
      p.agrees({random_tensor(F64, {2, 9, 50}), random_tensor(F64, {11, 50}, 1)}, 50 * unit_roundoff(F64)));
}

TEST(Products, ResultsDoNotDependOnThreads) {
  const Tensor a = random_tensor(F16, {400, 700}, 1);
  const Tensor b = random_tensor(F16, {450, 700}, 2);
  // Some tiles fail the guard, and others pass.
  for (std::int64_t row = 0; row < 400; row += 31) a.set(row * 700, 20000);
  for (std::int64_t row = 0; row < 200; ++row) b.set(row * 700, 0);
  const Tensor c = random_tensor(F32, {700, 300}, 3);
  std::vector<Tensor> wanted;
  for (const int threads : {1, 2, 7}) {
    Program p(Target::host(), Precision::Default, threads);
    const Array x = p.input(F16, {400, 700});
    const Array y = p.input(F16, {450, 700});
    const Array z = p.input(F32, {700, 300});
    p.result(contract(x, y, F16));
    p.result(matmul(x, z, F32));
    const std::vector<Tensor> results = p.run({a, b, c});
    if (threads == 1) wanted = results;
    for (std::size_t i = 0; i < results.size(); ++i) EXPECT_TRUE(matches(results[i], wanted[i], 0));
  }
}

TEST(Products, PairingWordsChangesNoBit) {
  for (Target target : {targets()[0], targets()[1]}) {
    if (!target.has_spare_adders) continue;
    std::vector<std::vector<Tensor>> results;
    for (const bool pairs : {true, false}) {
      target.has_spare_adders = pairs;
      Program p(target, Precision::Fast);
      const Expr k = p.size();
      const Array x = p.input(F32, {p.size(), k});
      p.result(contract(x, p.input(F32, {p.size(), k}), F32));
      results.emplace_back();
      for (const auto [rows, columns, depth] :
           {std::array{40, 97, 512}, {35, 32, 130}, {37, 33, 67}, {38, 150, 257}}) {
        // Cubes have peaks that fill an int16, so some pairs' sums overflow.
        const std::vector operands{random_tensor(F32, {rows, depth}, 1),
                                   random_tensor(F32, {columns, depth}, 2)};
        for (const Tensor& operand : operands) {
          for (std::int64_t i = 0; i < operand.size(); ++i) operand.set(i, std::pow(operand.get(i), 3));
        }
        results.back().push_back(p.run(operands)[0]);
      }
    }
    for (std::size_t i = 0; i < results[0].size(); ++i) EXPECT_TRUE(matches(results[0][i], results[1][i], 0));
  }
}

/// Scaled int16 on f32 operands, so that no rounding of the result hides its error.
class Guard : public ::testing::TestWithParam<int> {
 protected:
  static constexpr std::int64_t kRows = 50;
  static constexpr std::int64_t kColumns = 128;
  static constexpr std::int64_t kDepth = 640;

  Guard() {
    const Array x = p_.input(F32, {kRows, kDepth});
    p_.result(contract(x, p_.input(F32, {kColumns, kDepth}), F32));
  }

  static void change(const Tensor& x,
                     const std::function<double(double value, std::int64_t row, std::int64_t k)>& f) {
    for (std::int64_t i = 0; i < x.size(); ++i) x.set(i, f(x.get(i), i / kDepth, i % kDepth));
  }

  /// The largest relative error of a row, against sums in f64.
  double worst_error() {
    const Tensor got = p_.run({a_, b_})[0];
    const Tensor wanted = p_.reference({a_, b_})[0];
    double worst = 0;
    for (std::int64_t row = 0; row < kRows; ++row) {
      double error = 0;
      double size = std::numeric_limits<double>::min();
      for (std::int64_t i = row * kColumns; i < (row + 1) * kColumns; ++i) {
        error += std::pow(got.get(i) - wanted.get(i), 2);
        size += std::pow(wanted.get(i), 2);
      }
      if (!(std::sqrt(error / size) <= worst)) worst = std::sqrt(error / size);
      if (std::isnan(worst)) break;
    }
    return worst;
  }

  /// The limit on the prediction, and four deviations of an error that is measured on one row.
  static constexpr double kLimit = 4e-4 * 1.25;
  Program p_{targets()[GetParam()], Precision::Fast};
  Tensor a_ = random_tensor(F32, {kRows, kDepth}, 1);
  Tensor b_ = random_tensor(F32, {kColumns, kDepth}, 2);
};
INSTANTIATE_TEST_SUITE_P(Targets, Guard, ::testing::Range(0, 2));

TEST_P(Guard, OrdinaryValuesTakeInt16) {
  const double error = worst_error();
  EXPECT_LT(error, 1.5e-4);
  EXPECT_EQ(error > 1e-5, targets()[GetParam()].int16_dot != Target::PairDot::None);
}

TEST_P(Guard, OutlierChannels) {
  // The factors multiply up to 10,000.
  for (const double factor : {2.5, 2.0, 2.0, 2.0, 2.0, 2.5, 10.0, 10.0}) {
    change(a_, [&](double x, std::int64_t, std::int64_t k) { return k % 97 == 0 ? x * factor : x; });
    change(b_, [&](double x, std::int64_t, std::int64_t k) { return k % 97 == 0 ? x / factor : x; });
    EXPECT_LT(worst_error(), kLimit);
  }
}

TEST_P(Guard, CountsWhatItRedoes) {
  worst_error();
  EXPECT_EQ(p_.fallback_share(0), 0);
  a_.set(0, kInfinity);
  worst_error();
  // One strip of the nine.
  EXPECT_DOUBLE_EQ(p_.fallback_share(0),
                   targets()[GetParam()].int16_dot == Target::PairDot::None ? 0 : 1.0 / 9);
}

TEST_P(Guard, HeavyTails) {
  for (const Tensor& x : {a_, b_})
    change(x, [](double value, std::int64_t, std::int64_t) { return 1 / value; });
  EXPECT_LT(worst_error(), kLimit);
}

TEST_P(Guard, Cancellation) {
  change(a_, [](double x, std::int64_t, std::int64_t) { return x + 50; });
  change(b_, [&](double x, std::int64_t row, std::int64_t k) {
    return k < kDepth / 2 ? x : -b_.get(row * kDepth + k - kDepth / 2);
  });
  EXPECT_LT(worst_error(), kLimit);
}

TEST_P(Guard, ZeroBlocksAndRows) {
  change(a_,
         [](double x, std::int64_t row, std::int64_t k) { return row == 7 || k / 128 == row % 5 ? 0 : x; });
  EXPECT_LT(worst_error(), kLimit);
}

TEST_P(Guard, ExtremeScales) {
  const std::array scales{1e-42, 1e-30, 1e-19, 1e-12, 1.0, 1e12, 1e20};
  change(a_, [&](double x, std::int64_t row, std::int64_t) { return x * scales[row / 6 % scales.size()]; });
  change(b_, [](double x, std::int64_t, std::int64_t) { return x * 1e10; });
  EXPECT_LT(worst_error(), kLimit);
}

TEST_P(Guard, SmallIntegersStayExact) {
  for (const Tensor& x : {a_, b_})
    change(x, [](double value, std::int64_t, std::int64_t) { return std::round(value * 20); });
  EXPECT_EQ(worst_error(), 0);
}

TEST_P(Guard, ParallelVectorsDoNotOverflow) {
  for (const Tensor& x : {a_, b_})
    change(x, [](double, std::int64_t row, std::int64_t) { return 0.37 + 0.01 * static_cast<double>(row); });
  EXPECT_LT(worst_error(), kLimit);
}

}  // namespace
}  // namespace tidemill::testing
