#include "api/random/fill.h"

#include <cmath>

#include "api/signature.h"
#include "helpers.h"
#include "reference/evaluate.h"
#include "tidemill/statistics.h"

namespace tidemill::test {
namespace {

using ir::Op;
using ir::Value;
using testing::Each;

constexpr std::int64_t kCount = 4000;

class RandomFill : public testing::Test {
 protected:
  Value input(DType dtype, ir::Shape shape = {kCount}) {
    return graph.add_input("x", dtype, std::move(shape));
  }
  Value weight(std::vector<std::int64_t> shape) {
    return graph.add_weight({"", "w", DType::F32, std::move(shape)});
  }
  Value apply(Op op, Value a, Value b) { return graph.elementwise(op, {a, b}, a->dtype); }
  Value apply(Op op, Value a, std::int64_t b) { return apply(op, a, graph.splat(a->dtype, b, a->shape)); }

  void use_as_index(Value indices, const ir::Expr& limit, bool from_end = true) {
    const ir::Expr at = graph.lookup(indices, ir::axes_of(indices->shape), limit, from_end);
    graph.add_result("y", graph.position(at, indices->shape));
  }

  void fill() {
    weights.resize(graph.weights.size());
    inputs.resize(graph.inputs.size());
    random::fill_weights(graph, weights);
    random::fill_inputs(graph, typical_symbols(graph), weights, inputs);
  }

  std::vector<Tensor> run() {
    fill();
    return reference::evaluate(graph, inputs, weights);
  }

  std::pair<double, double> span_of_input(int i) const {
    const Summary summary = summarize(inputs[i]);
    return {summary.min, summary.max};
  }

  ir::Graph graph{"test"};
  std::vector<Tensor> weights;
  std::vector<Tensor> inputs;
};

TEST_F(RandomFill, IndicesCoverWhatTheArithmeticAllows) {
  const ir::Expr pages = graph.add_symbol({"pages", {1, 1000}, 10});
  const Value page = input(DType::I64);
  const Value position = input(DType::I32);
  use_as_index(apply(Op::Add, apply(Op::Mul, page, 4), 3), 4 * pages);
  use_as_index(apply(Op::Div, position, 8), 3);
  use_as_index(position, 100);
  use_as_index(apply(Op::Sub, input(DType::I64), 1), 5, /*from_end=*/false);
  run();
  EXPECT_EQ(span_of_input(0), std::pair(0.0, 9.0));
  EXPECT_EQ(span_of_input(1), std::pair(0.0, 23.0));
  EXPECT_EQ(span_of_input(2), std::pair(1.0, 4.0));
}

TEST_F(RandomFill, IndicesLeaveRoomForGivenInputs) {
  const Value given = input(DType::I64);
  use_as_index(apply(Op::Add, given, input(DType::I64)), 10);
  inputs = {tensor_of(DType::I64, {kCount}, {7})};
  run();
  EXPECT_EQ(span_of_input(1), std::pair(0.0, 2.0));
}

TEST_F(RandomFill, OtherIntegersAreOne) {
  const Value dividend = input(DType::I32);
  graph.add_result("y", apply(Op::Div, dividend, graph.checked_divisor(input(DType::I32))));
  input(DType::Bool);
  run();
  for (const Tensor& tensor : inputs) EXPECT_THAT(values_of(tensor), Each(1));
}

TEST_F(RandomFill, RootsAndDivisorsArePositive) {
  const Value variance = apply(Op::Add, input(DType::F32), input(DType::F32));
  graph.add_result("y", graph.elementwise(Op::Sqrt, {variance}, DType::F32));
  const Value x = input(DType::F16, {40, 100});
  graph.add_result("z", apply(Op::Div, x, input(DType::F16, {40, 100})));
  graph.add_result("w", graph.elementwise(Op::Log, {apply(Op::Mul, x, x)}, DType::F32));
  fill();
  for (const int i : {0, 1, 3}) EXPECT_GT(span_of_input(i).first, 0);
  EXPECT_LT(span_of_input(2).first, 0) << "its square is positive anyway";
}

TEST_F(RandomFill, DeepProductsStayNearOne) {
  Value x = input(DType::F32, {4, 256});
  for (int layer = 0; layer < 8; ++layer) {
    x = graph.contract(x, layer % 2 == 0 ? weight({256, 256}) : input(DType::F32, {256, 256}), DType::F32);
  }
  graph.add_result("y", x);
  EXPECT_THAT(summarize(run().front()).max, testing::AllOf(testing::Gt(1), testing::Lt(10)));
}

TEST_F(RandomFill, IsRepeatable) {
  input(DType::BF16);
  input(DType::C64);
  fill();
  const std::vector<Tensor> first = std::exchange(inputs, {});
  fill();
  for (const int i : {0, 1}) EXPECT_EQ(values_of(inputs[i]), values_of(first[i]));
}

TEST_F(RandomFill, LargeTensorsShareMemoryUnlessTheyAreWritten) {
  constexpr std::int64_t kLarge = 100'000'000;
  const Value state = input(DType::F32);
  graph.overwrite(0, apply(Op::Add, state, state));
  for (int i = 0; i < 1000; ++i) input(DType::F32, {kLarge});
  fill();
  EXPECT_EQ(inputs[0].storage().use_count(), 1);
  EXPECT_EQ(inputs[1].storage().use_count(), 1000);
  EXPECT_NE(inputs[1].data(), inputs[2].data());
}

}  // namespace
}  // namespace tidemill::test
