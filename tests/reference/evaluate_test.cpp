// Everything else is compared with the evaluator, so it is compared with answers worked out on paper.

#include "reference/evaluate.h"

#include <cmath>

#include "helpers.h"

namespace tidemill::test {
namespace {

using ir::Expr;
using ir::Op;
using ir::Value;
using testing::ElementsAre;
using testing::IsNan;

class Reference : public testing::Test {
 protected:
  Value of(DType dtype, std::vector<std::int64_t> shape, const std::vector<double>& values) {
    return graph.literal(tensor_of(dtype, std::move(shape), values));
  }
  Value list(DType dtype, const std::vector<double>& values) {
    return of(dtype, {std::ssize(values)}, values);
  }

  Tensor tensor(Value x) {
    graph.results.clear();
    graph.add_result("result", x);
    return reference::evaluate(graph, {}).front();
  }
  std::vector<double> run(Value x) { return values_of(tensor(x)); }
  std::vector<double> run(Op op, Value a, Value b) { return run(graph.elementwise(op, {a, b}, a->dtype)); }

  ir::Graph graph{"test"};
};

TEST_F(Reference, RoundsOnceToTheResultType) {
  const Value sum =
      graph.elementwise(Op::Add, {list(DType::F16, {2048}), list(DType::F32, {1.25})}, DType::F16);
  EXPECT_THAT(run(sum), ElementsAre(2050));
  const Value above_a_tie = graph.splat(DType::I64, std::int64_t{(1LL << 60) + (1LL << 36) + 1}, {1});
  EXPECT_THAT(run(graph.cast(above_a_tie, DType::F32)), ElementsAre(0x1p60 + 0x1p37));
}

TEST_F(Reference, MinimumKeepsNanAndSignedZero) {
  const auto least = run(Op::Min, list(DType::F32, {NAN, 1, 0.0, 3}), list(DType::F32, {1, NAN, -0.0, 2}));
  EXPECT_THAT(least, ElementsAre(IsNan(), IsNan(), 0, 2));
  EXPECT_TRUE(std::signbit(least[2]));
}

TEST_F(Reference, IntegersWrapAndNeverTrap) {
  const Value a = list(DType::I64, {-7, 7, -0x1p63});
  const Value b = list(DType::I64, {2, 0, -1});
  EXPECT_THAT(run(Op::Div, a, b), ElementsAre(-3, 0, -0x1p63));
  EXPECT_THAT(run(Op::Rem, a, b), ElementsAre(-1, 0, 0));
  EXPECT_THAT(run(Op::Mul, list(DType::I8, {100}), list(DType::I8, {2})), ElementsAre(-56));
  EXPECT_THAT(run(graph.elementwise(Op::Not, {list(DType::Bool, {0, 1})}, DType::Bool)), ElementsAre(1, 0));
}

TEST_F(Reference, MovesElements) {
  const Value x = of(DType::I32, {2, 2}, {1, 2, 3, 4});
  const ir::Index i = ir::axes_of(ir::Shape{2, 3});
  EXPECT_THAT(run(graph.reindex_padded(x, {2, 3}, {i[1] - 1, i[0]}, std::int64_t{9})),
              ElementsAre(9, 1, 3, 9, 2, 4));
  EXPECT_THAT(run(graph.concat({x, of(DType::I32, {2, 1}, {5, 6})}, 1)), ElementsAre(1, 2, 5, 3, 4, 6));
  EXPECT_THAT(run(graph.position(10 * i[0] + i[1], {2, 3})), ElementsAre(0, 1, 2, 10, 11, 12));
}

TEST_F(Reference, GathersAndScattersThroughCheckedIndices) {
  const ir::Index i = ir::axes_of(ir::Shape{3});
  const Value x = list(DType::F32, {1, 2, 4});
  const Expr at = graph.lookup(list(DType::I32, {2, 0, -1}), i, 3, true);
  EXPECT_THAT(run(graph.reindex(x, {3}, {at})), ElementsAre(4, 1, 4));
  EXPECT_THAT(run(graph.scatter(x, x, {at})), ElementsAre(2, 2, 4));
  EXPECT_THAT(run(graph.scatter(x, x, {at}, ir::Op::Add)), ElementsAre(3, 2, 9));
  const Value outside = graph.reindex(x, {3}, {graph.lookup(list(DType::I32, {0, 3, 0}), i, 3, true)});
  EXPECT_THAT([&] { run(outside); }, FailsWith("index 3"));
  EXPECT_THAT(run(x), ElementsAre(1, 2, 4)) << "a dead check does not run";
}

TEST_F(Reference, Reduces) {
  EXPECT_THAT(run(graph.reduce(Op::Add, of(DType::F32, {2, 3}, {1e9, 1, -1e9, 1, 2, 3}), 1, DType::F32)),
              ElementsAre(1, 6));
  EXPECT_THAT(run(graph.reduce(Op::Max, list(DType::F32, {}), 1, DType::F32)), ElementsAre(-INFINITY));
  EXPECT_THAT(run(graph.reduce(Op::Max, list(DType::I8, {}), 1, DType::I8)), ElementsAre(-128));
  EXPECT_THAT(run(graph.reduce(Op::Min, list(DType::U8, {}), 1, DType::U8)), ElementsAre(255));
  EXPECT_THAT(run(graph.reduce(Op::Min, list(DType::Bool, {1, 1}), 1, DType::Bool)), ElementsAre(1));
}

TEST_F(Reference, Contracts) {
  const Value a = of(DType::F16, {2, 1, 2}, {1, 2, 3, 4});
  const Value b = of(DType::BF16, {2, 2, 2}, {1, 0, 1, 1, 2, 0, 0, 3});
  EXPECT_THAT(run(graph.contract(a, b, DType::F32)), ElementsAre(1, 3, 6, 12));
}

TEST_F(Reference, Attends) {
  const Value q = of(DType::F64, {3, 1}, {std::log(3) / 2, 1, 1});
  const Value mask = of(DType::F32, {3, 2}, {0, 0, 0, -INFINITY, -INFINITY, -INFINITY});
  const Value result = graph.attention(q, of(DType::F32, {2, 1}, {0, 1}), of(DType::F32, {2, 1}, {4, 8}),
                                       of(DType::F32, {}, {2}), mask, DType::F32, -1);
  EXPECT_THAT(run(result), ElementsAre(7, 4, -1));
}

TEST_F(Reference, OverwritesInputsAfterReadingThem) {
  const Value a = graph.add_input("a", DType::C64, {1});
  const Value b = graph.add_input("b", DType::C64, {1});
  graph.add_result("old", a, true);
  graph.overwrite(0, b);
  graph.overwrite(1, a);
  const std::vector inputs{tensor_of(DType::C64, {1}, {1, 2}), tensor_of(DType::C64, {1}, {3, 4})};
  EXPECT_THAT(values_of(reference::evaluate(graph, inputs).front()), ElementsAre(1, 2));
  EXPECT_THAT(values_of(inputs[0]), ElementsAre(3, 4));
  EXPECT_THAT(values_of(inputs[1]), ElementsAre(1, 2));
}

}  // namespace
}  // namespace tidemill::test
