#include "kernels/harness.h"
#include "ops/indexing.h"
#include "ops/products.h"
#include "ops/reductions.h"

namespace tidemill::testing {
namespace {

using enum DType;
using ir::Expr;

/// Scores of a few units, each off by some roundings of f32, go through an exponential.
constexpr double kF32Tolerance = 256 * 0x1p-24;
/// The same for scores within the guard's 4e-4.
constexpr double kAttentionInt16Tolerance = 8e-3;

Array attend(Array q, Array k, Array v, Array mask, DType dtype, double masked_row = kNan) {
  ir::Graph& graph = q.graph();
  return q.with(graph.attention(q.value(), k.value(), v.value(), graph.splat(F32, 0.125), mask.value(), dtype,
                                masked_row));
}

/// Queries, keys, depth and width.
constexpr std::array<std::array<std::int64_t, 4>, 11> kAttentionShapes{{
    {0, 5, 4, 4},
    {3, 0, 4, 4},
    {1, 1, 1, 1},
    {5, 15, 7, 15},
    {6, 16, 16, 16},
    {7, 65, 17, 65},
    {47, 255, 32, 8},
    {96, 256, 64, 64},
    {97, 257, 49, 17},
    {100, 600, 56, 24},
    {98, 70, 520, 3},
}};

void sweep_attention(const Target& target, DType dtype, bool masked, double tolerance) {
  Program p(target);
  const Expr m = p.size();
  const Expr n = p.size();
  const Expr d = p.size();
  const Array q = p.input(dtype, {2, m, d});
  const Array k = p.input(dtype, {2, n, d});
  const Array v = p.input(dtype, {2, n, p.size()});
  const Array causal = upper_triangle(ops::full(p.graph, F32, -kInfinity, {2, m, n}), 1);
  p.result(attend(q, k, v, masked ? causal : Array(), dtype));
  for (const auto [queries, keys, depth, width] : kAttentionShapes) {
    const std::vector inputs{random_tensor(dtype, {2, queries, depth}, 1),
                             random_tensor(dtype, {2, keys, depth}, 2),
                             random_tensor(dtype, {2, keys, width}, 3)};
    ASSERT_TRUE(p.agrees(inputs, tolerance));
    if (queries < 2 || keys == 0) continue;
    inputs[0].set(0, kNan);
    inputs[0].set(depth, kInfinity);
    inputs[2].set(keys * width, kNan);
    ASSERT_TRUE(p.agrees(inputs, tolerance));
  }
}

ON_EACH_TARGET(Attention);

TEST_P(Attention, F32) { sweep_attention(target(), F32, false, kF32Tolerance); }
TEST_P(Attention, Causal) { sweep_attention(target(), F32, true, kF32Tolerance); }
TEST_P(Attention, F16) { sweep_attention(target(), F16, false, kAttentionInt16Tolerance); }

TEST_P(Attention, CausalF16) { sweep_attention(target(), F16, true, kAttentionInt16Tolerance); }

TEST_P(Attention, FewQueriesStreamTheKeys) {
  for (const auto& [dtype, queries] : {std::pair{F32, 1}, {F16, 3}, {F8E4M3FNUZ, 4}}) {
    Program p(target());
    const Array q = p.input(dtype, {2, queries, p.size()});
    const Array k = p.input(dtype, {2, p.size(), q.size(2)});
    p.result(attend(q, k, k, {}, F32));
    for (const auto& [keys, depth] : {std::pair{0, 4}, {1, 1}, {255, 20}, {600, 130}}) {
      ASSERT_TRUE(
          p.agrees({random_tensor(dtype, {2, queries, depth}, 1), random_tensor(dtype, {2, keys, depth}, 2)},
                   kF32Tolerance));
    }
  }
}

TEST_P(Attention, AnyScale) {
  Program p(target());
  const Array x = p.input(F32, {13, 8});
  const Array k = p.input(F32, {300, 8});
  p.result(
      x.with(p.graph.attention(x.value(), k.value(), k.value(), p.input(F32, {}).value(), nullptr, F32, 0)));
  for (const double scale : {1.0, 1.5, 0.0, -0.5, 1e-40, kNan}) {
    ASSERT_TRUE(p.agrees(
        {random_tensor(F32, {13, 8}, 1), random_tensor(F32, {300, 8}, 2), tensor_of(F32, {}, {scale})},
        kF32Tolerance));
  }
}

TEST_P(Attention, OutliersFallBackToF32) {
  Program p(target());
  const Array q = p.input(F16, {100, 64});
  const Array k = p.input(F16, {300, 64});
  p.result(attend(q, k, p.input(F16, {300, 16}), {}, F16));
  const std::vector inputs{random_tensor(F16, {100, 64}, 1), random_tensor(F16, {300, 64}, 2),
                           random_tensor(F16, {300, 16}, 3)};
  for (std::int64_t row = 0; row < 100; row += 9) inputs[0].set(row * 64, 30000);
  for (std::int64_t row = 0; row < 300; ++row) inputs[1].set(row * 64, 0);
  EXPECT_TRUE(p.agrees(inputs, kAttentionInt16Tolerance));
}

TEST(Attention, ReadsPagesAndSharedHeadsWhereTheyLie) {
  Program p;
  const Expr pages = p.size();
  const Array q = p.input(F8E4M3FNUZ, {3, 8, 1, 32});
  const Array cache = p.input(F8E4M3FNUZ, {9, 2, 16, 2, 32});
  const Array table = p.input(I64, {3, pages});
  const Array lengths = p.input(I64, {3, 1, 1, 1});
  const Array gathered = gather(cache, select_slices(cache, 0, table, ops::Negative::FromEnd));
  const auto heads = [&](int which) {
    const Array tokens = unsqueeze(merge_axes(select(gathered, 2, which), 1, 2), {3});
    return transpose(merge_axes(broadcast_to(tokens, {3, pages * 16, 2, 4, 32}), 2, 3), 1, 2);
  };
  const Array position = ops::positions(p.graph, I64, Expr::axis(0, pages * 16), {pages * 16});
  const Array mask = where(less(position, lengths), ops::full(p.graph, F32, 0.0), -kInfinity);
  p.result(attend(q, heads(0), heads(1), broadcast_to(mask, {3, 8, 1, pages * 16}), F32, 0));
  EXPECT_LT(p.statistics({1000}).arena_bytes, 3 * 1000 * 16 * 8);
  for (const std::int64_t count : {1, 5, 40}) {
    EXPECT_TRUE(
        p.agrees({random_tensor(F8E4M3FNUZ, {3, 8, 1, 32}, 1),
                  random_tensor(F8E4M3FNUZ, {9, 2, 16, 2, 32}, 2), random_tensor(I64, {3, count}, 3, 8),
                  tensor_of(I64, {3, 1, 1, 1}, {0, 3, 16.0 * static_cast<double>(count)})},
                 kF32Tolerance));
  }
}

TEST(Attention, IsRecognisedWhereAMaskIsFilledIn) {
  for (const bool fills_where_true : {false, true}) {
    Program p;
    const Array q = p.input(F32, {2, 20, 16});
    const Array k = p.input(F32, {2, 300, 16});
    const Array fill = p.input(F32, {});
    const Array scores = contract(q, k, F32) * 0.25;
    const Array key = positions_along(scores, 2);
    const Array condition = fills_where_true ? greater(key, 270) : less(key, 271);
    const Array logits = fills_where_true ? where(condition, fill, scores) : where(condition, scores, fill);
    p.result(matmul(softmax(logits, -1), p.input(F32, {2, 300, 8}), F32));
    if (!gpu_under_test()) EXPECT_EQ(p.statistics().steps, 1);
    // What is filled over does not count, as it would if the mask were added.
    const Tensor keys = random_tensor(F32, {2, 300, 16}, 2);
    keys.set(280 * 16, kNan);
    for (const double number : {-kInfinity, -1e9, 0.0, kNan}) {
      EXPECT_TRUE(p.agrees({random_tensor(F32, {2, 20, 16}, 1), keys, tensor_of(F32, {}, {number}),
                            random_tensor(F32, {2, 300, 8}, 3)},
                           kF32Tolerance));
    }
  }
}

TEST(Attention, TransposedOperandsAndF64) {
  for (const DType dtype : {F32, F64}) {
    Program p;
    const Array x = transpose(p.input(dtype, {20, 50}), 0, 1);
    p.result(attend(x, x, x, upper_triangle(ops::full(p.graph, F32, -kInfinity, {50, 50}), 0), dtype, 0));
    EXPECT_TRUE(p.agrees({random_tensor(dtype, {20, 50})}, 256 * unit_roundoff(dtype)));
  }
}

}  // namespace
}  // namespace tidemill::testing
