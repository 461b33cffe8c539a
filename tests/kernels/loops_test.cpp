#include <gmock/gmock.h>

#include "kernels/harness.h"
#include "ops/indexing.h"
#include "ops/norms.h"
#include "ops/reductions.h"
#include "tidemill/error.h"

namespace tidemill::testing {
namespace {

using enum DType;
using ir::Expr;
using ir::Op;
using ops::Negative;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

/// Around every vector width, and four times each.
constexpr std::array kLengths{0, 1, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 200};
/// A few dozen roundings of f32.
constexpr double kShortSum = 32 * 0x1p-24;

ON_EACH_TARGET(Loops);

TEST_P(Loops, Views) {
  Program p(target());
  const Expr n = p.size();
  const Array x = p.input(F16, {p.size(), n, 2});
  const Array wide = merge_axes(x, 1, 2);
  p.result(permute(x, {2, 1, 0}));
  p.result(flip(wide, {1}));
  p.result(select(x, 2, 1));
  p.result(ops::stack({select(x, 2, 1), rounded(-select(x, 2, 0), F16)}, -1));
  p.result(ops::concat({wide, slice(wide, 1, {0, n}), wide}, 1));
  p.result(ops::concat({wide, flip(wide, {0})}, 0));
  p.result(pad(wide, std::array<ops::Padding, 2>{{{1, 2}, {3, 9}}}, kInfinity));
  p.result(tile(wide, {2, 3}));
  for (const std::int64_t rows : {0, 1, 70}) {
    for (const std::int64_t length : kLengths)
      ASSERT_TRUE(p.agrees({random_tensor(F16, {rows, length, 2})}, 0));
  }
}

TEST_P(Loops, Reductions) {
  Program p(target());
  const Array x = p.input(F32, {p.size(), 3, p.size()});
  for (const ops::Axes& axes : {ops::Axes{0}, {2}, {0, 2}, {0, 1, 2}}) {
    p.result(reduce(Op::Add, x, {axes}, F32));
    p.result(reduce(Op::Max, x, {axes}, F32));
  }
  p.result(reduce(Op::Min, cast(x * 50.0, I8), {{2}}, I8));
  p.result(reduce(Op::Mul, cast(x * 3.0, I32), {{0}}, I64));
  p.result(reduce(Op::Max, greater(x, 2), {{2}}, Bool));
  for (const std::int64_t rows : {0, 1, 37}) {
    for (const std::int64_t length : kLengths) {
      // Eighths sum exactly in any order.
      const Tensor values = random_tensor(F32, {rows, 3, length});
      for (std::int64_t i = 0; i < values.size(); ++i)
        values.set(i, static_cast<int>(values.get(i) * 8) / 8.0);
      ASSERT_TRUE(p.agrees({values}, 0));
      if (values.size() < 3) continue;
      values.set(0, kInfinity);
      values.set(values.size() / 2, -kInfinity);
      values.set(values.size() - 1, kNan);
      ASSERT_TRUE(p.agrees({values}, 0));
    }
  }
}

TEST_P(Loops, RowReductionsMakeOnePass) {
  for (const bool softmax : {false, true}) {
    Program p(target());
    const Array x = p.input(F32, {p.size(), p.size()});
    p.result(softmax ? ops::softmax(x, -1) : layer_norm(x, {1}, {}, {}, 1e-2).values);
    EXPECT_EQ(p.statistics({9, 9}).steps, 1);
    for (const std::int64_t length : kLengths)
      ASSERT_TRUE(p.agrees({random_tensor(F32, {5, length})}, kShortSum));
  }
}

TEST(Reductions, LongSumsStayAccurate) {
  Program p;
  const Array x = p.input(F32, {p.size(), 2});
  p.result(sum(x, {{0, 1}}));
  p.result(sum(x, {{0}}));
  EXPECT_TRUE(p.agrees({tensor_of(F32, {1'000'003, 2}, {0.1})}, 2 * kShortSum));
}

TEST_P(Loops, GathersAndScatters) {
  Program p(target());
  const Expr width = p.size();
  const Expr count = p.size();
  const Array table = p.input(F32, {5, width});
  const Array rows = p.input(I32, {count});
  const Array updates = p.input(F32, {count, width});
  const ops::Selection chosen = select_slices(table, 0, rows, Negative::FromEnd);
  p.result(gather(table, chosen));
  p.result(scatter(table, chosen, updates, ir::kOverwrite));
  p.result(scatter(table, chosen, updates, ir::Op::Add));
  const Array across = transpose(table, 0, 1);
  const ops::Selection columns = select_slices(across, 1, rows, Negative::FromEnd);
  p.result(gather(across, columns));
  p.result(scatter(across, columns, transpose(updates, 0, 1), ir::Op::Add));
  p.result(replace_slice(table, 0, {1, 2, 2}, slice(-table, 0, {0, 2})));
  for (const std::int64_t chosen_rows : {0, 1, 21}) {
    for (const std::int64_t length : kLengths) {
      ASSERT_TRUE(p.agrees({random_tensor(F32, {5, length}), random_tensor(I32, {chosen_rows}, 1, 4),
                            random_tensor(F32, {chosen_rows, length}, 2)},
                           kShortSum));
    }
  }
}

TEST(Checks, NameTheLineAndTheIndexAndLeaveTheCacheAlone) {
  Program p;
  const Array cache = p.input(F32, {4, 8});
  const Array pages = p.input(I64, {2});
  p.graph.locate(12, "index_put");
  const ops::Selection chosen = select_slices(cache, 0, pages, Negative::FromEnd);
  p.graph.overwrite(0, scatter(cache, chosen, ops::full(p.graph, F32, 1.0), ir::kOverwrite).value());
  const Tensor memory(F32, {4, 8});
  for (const int bad : {4, -5}) {
    EXPECT_THAT([&] { p.run({memory, tensor_of(I64, {2}, {1, static_cast<double>(bad)})}); },
                ThrowsMessage<Error>(
                    HasSubstr("test.mlir:12: index_put: index " + std::to_string(bad) + " is out of range")));
  }
  EXPECT_TRUE(matches(memory, Tensor(F32, {4, 8}), 0));
}

TEST(Checks, IntegerDivisionByZeroIsAnError) {
  Program p;
  const Array x = p.input(I32, {2});
  p.result(x / x);
  EXPECT_THAT([&] { p.run({tensor_of(I32, {2}, {1, 0})}); },
              ThrowsMessage<Error>(HasSubstr("division by zero")));
}

}  // namespace
}  // namespace tidemill::testing
