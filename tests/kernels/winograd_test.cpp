// 3 x 3 convolutions with fewer multiplications: in squares of 2 for f32, and of 4 where int16 is allowed.

#include <cmath>

#include "kernels/harness.h"
#include "ops/convolution.h"

namespace tidemill::testing {
namespace {

using enum DType;

constexpr std::int64_t kChannels = 48;
constexpr std::int64_t kFilters = 70;

class Winograd : public ::testing::TestWithParam<std::tuple<int, Precision>> {
 protected:
  static Precision precision() { return std::get<1>(GetParam()); }
  static double usual_error() { return precision() == Precision::Fast ? 4e-6 : 6e-7; }
  /// The guard lets through 30 times the usual.
  static double largest_error() { return 30 * usual_error(); }

  void build(Program& p, DType dtype = F32) const {
    const Array x = p.input(dtype, {p.size(), kChannels, p.size() + 1, p.size() + 1});
    const std::vector<ops::Sweep> sweeps(2, {1, 1, {1, 1}});
    p.result(convolve(cast(x, F32), p.weight(filters_), {}, sweeps, 1, F32));
  }

  /// The largest relative error of a pixel, against sums in f64. Pixels that are zero or not finite must
  /// match.
  double worst_error(const Tensor& images) {
    if (p_.graph.results.empty()) build(p_, images.dtype());
    const Tensor got = p_.run({images})[0];
    const Tensor wanted = p_.reference({images})[0];
    EXPECT_TRUE(matches(got, wanted, 1e-2));
    const std::int64_t pixels = images.shape()[2] * images.shape()[3];
    double worst = 0;
    for (std::int64_t pixel = 0; pixel < images.shape()[0] * pixels; ++pixel) {
      double error = 0;
      double size = std::numeric_limits<double>::min();
      for (std::int64_t filter = 0; filter < kFilters; ++filter) {
        const std::int64_t i = (pixel / pixels * kFilters + filter) * pixels + pixel % pixels;
        error += std::pow(got.get(i) - wanted.get(i), 2);
        size += std::pow(wanted.get(i), 2);
      }
      if (std::isfinite(size)) worst = std::max(worst, std::sqrt(error / size));
    }
    return worst;
  }

  double redone() { return p_.fallback_share(p_.executable().schedule().steps.size() - 2); }

  Program p_{targets()[std::get<0>(GetParam())], precision()};
  Tensor filters_ = random_tensor(F32, {kFilters, kChannels, 3, 3}, 1);
  Tensor images_ = random_tensor(F32, {1, kChannels, 22, 21}, 2);
};
INSTANTIATE_TEST_SUITE_P(Targets, Winograd,
                         ::testing::Values(std::tuple(0, Precision::Default),
                                           std::tuple(2, Precision::Default), std::tuple(2, Precision::Fast),
                                           std::tuple(0, Precision::Fast)));

TEST_P(Winograd, SquaresHangOverEveryEdge) {
  p_.guard = GuardPages::After;
  for (const Sizes& shape : {Sizes{1, kChannels, 20, 24}, {2, kChannels, 15, 17}, {3, kChannels, 18, 11}}) {
    EXPECT_LT(worst_error(random_tensor(F16, shape)), usual_error());
    EXPECT_EQ(redone(), 0);
  }
  EXPECT_LT(worst_error(random_tensor(F16, {1, kChannels, 2, 1})), 4e-4);
}

TEST_P(Winograd, ABrightPixelDoesNotSpoilItsNeighbours) {
  for (const double brightness : {1e1, 1e2, 1e3, 1e4, 1e8}) {
    for (std::int64_t channel = 0; channel < kChannels; channel += 5)
      images_.set((channel * 22 + 9) * 21 + 7, brightness);
    EXPECT_LT(worst_error(images_), largest_error());
  }
}

TEST_P(Winograd, InfinityAndNanStayInTheirWindows) {
  images_.set(5 * 21 + 6, kInfinity);
  images_.set(images_.size() - 1, kNan);
  EXPECT_LT(worst_error(images_), usual_error());
  EXPECT_GT(redone(), 0);
  EXPECT_LT(redone(), 0.25);
}

TEST_P(Winograd, BlankRegionsGiveZeros) {
  for (std::int64_t i = 0; i < images_.size(); ++i) {
    if (i % 21 > 5) images_.set(i, 0);
  }
  EXPECT_LT(worst_error(images_), largest_error());
}

TEST_P(Winograd, SmallIntegersStayExact) {
  for (const Tensor& x : {filters_, images_}) {
    for (std::int64_t i = 0; i < x.size(); ++i) x.set(i, std::round(x.get(i) * 4));
  }
  EXPECT_EQ(worst_error(images_), 0);
}

TEST_P(Winograd, ResultsDoNotDependOnThreads) {
  for (std::int64_t i = 0; i < images_.size(); i += 1499) images_.set(i, 1e5);
  std::vector<Tensor> results;
  for (const int threads : {1, 7}) {
    Program p(targets()[std::get<0>(GetParam())], precision(), threads);
    build(p);
    results.push_back(p.run({images_})[0]);
  }
  EXPECT_TRUE(matches(results[0], results[1], 0));
}

}  // namespace
}  // namespace tidemill::testing
