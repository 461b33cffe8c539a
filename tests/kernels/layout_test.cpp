#include "kernels/harness.h"
#include "ops/activations.h"
#include "ops/convolution.h"
#include "ops/norms.h"
#include "ops/pooling.h"
#include "ops/reductions.h"
#include "ops/sampling.h"
#include "passes/pipeline.h"

namespace tidemill::testing {
namespace {

using enum DType;
using ir::Expr;

/// A few layers, each a sum of a few hundred terms in f32.
constexpr double kLayersTolerance = 256 * 0x1p-24;

Array layer(Program& p, Array x, std::int64_t filters, std::int64_t side, std::int64_t stride = 1,
            std::int64_t groups = 1) {
  const std::int64_t channels = x.size(1).constant() / groups;
  const double scale = 1 / std::sqrt(static_cast<double>(channels * side * side));
  const Array weight = p.weight(random_tensor(F32, {filters, channels, side, side}, 1, scale));
  const std::vector<ops::Sweep> sweeps(2, {stride, 1, {side / 2, side / 2}});
  return convolve(x, weight, p.weight(random_tensor(F32, {filters}, 2)), sweeps, groups, F32);
}

int transposing_steps(const Program& p) {
  const ir::Graph graph = passes::optimize(p.graph, Precision::Default);
  return static_cast<int>(std::ranges::count_if(
      schedule::make_schedule(graph, Precision::Default).steps, [](const schedule::Step& step) {
        const auto* loop = std::get_if<schedule::LoopStep>(&step.work);
        return loop && loop->transposes && !step.once;
      }));
}

ON_EACH_TARGET(Layouts);

TEST_P(Layouts, ImagesStayChannelsLast) {
  Program p(target());
  Array x = maximum(layer(p, p.input(F32, {p.size(), 3, 12, p.size() + 8}), 32, 3), 0.0);
  x = max_pool(x, sliding_windows(x, {3, 3}, std::vector<ops::Sweep>(2, {2, 1, {1, 1}})));
  x = x + layer(p, maximum(layer(p, x, 32, 3, 1, 32), 0.0), 32, 1);
  x = ops::concat({x, layer(p, x, 48, 3)}, 1);
  x = group_norm(x, 8, p.weight(random_tensor(F32, {80}, 3)), {}, 1e-5).values;
  x = max_pool(x, sliding_windows(x, {5, 5}, std::vector<ops::Sweep>(2, {1, 1, {2, 2}})));
  x = resize(x, 2, {9, ops::Interpolation::Linear, ops::Alignment::Corners});
  x = layer(p, repeat_each(x, 3, 2), 32, 3, 2, 2);
  p.result(mean(x, {{2, 3}}));
  EXPECT_EQ(transposing_steps(p), 0);
  for (const auto& [batch, width] : {std::pair{1, 8}, {3, 21}})
    ASSERT_TRUE(p.agrees({random_tensor(F32, {batch, 3, 12, width})}, kLayersTolerance));
}

TEST_P(Layouts, ReorderedFiltersGiveWhatArgumentsDo) {
  Program p(target());
  const Tensor filters = random_tensor(F32, {34, 9, 3, 2}, 1, 0.1);
  const Array x = p.input(F32, {2, 18, 9, 11});
  const std::vector<ops::Sweep> sweeps{{2, 1, {1, 0}}, {1, 3, {2, 1}}};
  p.result(convolve(x, p.weight(filters), {}, sweeps, 2, F32));
  p.result(convolve(x, p.input(F32, {34, 9, 3, 2}), {}, sweeps, 2, F32));
  const std::vector<Tensor> results = p.run({random_tensor(F32, {2, 18, 9, 11}), filters});
  EXPECT_TRUE(matches(results[0], results[1], kLayersTolerance));
}

TEST_P(Layouts, TransposingLoopsTurnWholeExpressionsOrOneLoad) {
  Program p(target());
  const Array x = p.input(F16, {3, p.size(), p.size()});
  const Array y = p.input(F32, {3, x.size(2), x.size(1)});
  p.result(pad(transpose(maximum(x, 0.5), 1, 2), std::vector<ops::Padding>{{1, 2}, {0, 0}}, 7.0));
  p.result(less(convert(transpose(x, 1, 2), F32), y));
  EXPECT_EQ(transposing_steps(p), 2);
  for (const auto& [rows, columns] : {std::pair{0, 5}, {3, 700}, {64, 64}, {67, 130}, {300, 2}})
    ASSERT_TRUE(
        p.agrees({random_tensor(F16, {3, rows, columns}), random_tensor(F32, {3, columns, rows}, 1)}, 0));
}

TEST(Layouts, SizesThatMustBeEqualGiveEqualKernels) {
  const auto kernels = [](int layers) {
    Program p;
    Array x = p.input(F32, {p.size(), 24});
    const Array mask = p.input(F32, {p.size(), 1});
    p.graph.require_equal(x.size(0), mask.size(0), "lengths differ");
    for (int i = 0; i < layers; ++i) {
      const Array heads = reshape(x, {mask.size(0), -1, 2});
      x = reshape(softmax(heads * unsqueeze(mask, {2}), 1), {-1, 24});
      p.result(x);
    }
    EXPECT_TRUE(p.agrees({random_tensor(F32, {5, 24}), random_tensor(F32, {5, 1}, 1)}, kLayersTolerance));
    return p.statistics({5, 5}).kernels;
  };
  EXPECT_EQ(kernels(4), kernels(2));
}

}  // namespace
}  // namespace tidemill::testing
