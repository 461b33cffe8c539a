#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "ops/products.h"
#include "ops/reductions.h"
#include "ops/views.h"
#include "passes/pipeline.h"
#include "reference/evaluate.h"

namespace tidemill::passes {
namespace {

using ir::Graph;
using ir::Kind;
using ops::Array;

Array input(Graph& graph, DType dtype, ir::Shape shape) {
  return {graph, graph.add_input("x" + std::to_string(graph.inputs.size()), dtype, std::move(shape))};
}

Tensor tensor(DType dtype, const std::vector<double>& elements) {
  Tensor result(dtype, {std::ssize(elements)});
  for (std::int64_t i = 0; i < result.size(); ++i) result.set(i, elements[i]);
  return result;
}

/// Values from -1 to 1 for each input. Dynamic sizes are 5.
std::vector<Tensor> wavy_inputs(const Graph& graph) {
  std::vector<Tensor> inputs;
  double phase = 0;
  for (const ir::Port& port : graph.inputs) {
    std::vector<std::int64_t> shape;
    for (const ir::Expr& size : port.shape) shape.push_back(size.is_constant() ? size.constant() : 5);
    const Tensor& x = inputs.emplace_back(port.dtype, shape);
    for (std::int64_t i = 0; i < x.size(); ++i) x.set(i, std::sin(phase += 1.7));
  }
  return inputs;
}

auto count(const Graph& graph, Kind kind) { return std::ranges::count(graph.nodes(), kind, &ir::Node::kind); }

using Middle = std::function<Array(Array scores)>;

/// q . k, then `middle`, then . v, on a batch of 6.
Graph two_products(DType dtype, const Middle& middle) {
  Graph graph;
  const ir::Expr keys = graph.add_symbol({"n", {1, 100}, 5});
  const Array q = input(graph, dtype, {6, 3, 4});
  const Array k = input(graph, dtype, {6, keys, 4});
  const Array v = input(graph, dtype, {6, keys, 2});
  graph.add_result("y", matmul(middle(contract(q, k, dtype)), v, dtype).value());
  return graph;
}

/// Every value and score is at most 4, so `tolerance` is a few roundings of that size.
void expect_recognized(const Graph& graph, double tolerance) {
  const Graph optimized = optimize(graph, Precision::Default);
  EXPECT_EQ(count(optimized, Kind::Attention), 1);
  EXPECT_EQ(count(optimized, Kind::Contract) + count(optimized, Kind::Reduce), 0);
  const Tensor expected = reference::evaluate(graph, wavy_inputs(graph))[0];
  const Tensor actual = reference::evaluate(optimized, wavy_inputs(graph))[0];
  ASSERT_EQ(actual.type_string(), expected.type_string());
  for (std::int64_t i = 0; i < expected.size(); ++i) EXPECT_NEAR(actual.get(i), expected.get(i), tolerance);
}

constexpr double kF32Tolerance = 16 * 0x1p-24;
constexpr double kF16Tolerance = 16 * 0x1p-11;

Array rows(Array x) { return softmax(x, -1); }

TEST(Attention, WithAndWithoutScaleAndMask) {
  const auto mask = [](Array s) { return input(s.graph(), DType::F32, {3, s.size(-1)}); };
  const Middle forms[] = {
      rows,
      [](Array s) { return rows(0.5 * s); },
      [](Array s) { return rows(s / 3); },
      [](Array s) { return rows(s * input(s.graph(), DType::F32, {1})); },
      [&](Array s) { return rows(mask(s) + s); },
      [&](Array s) { return rows(s * 0.5 + mask(s)); },
      [&](Array s) { return merge_axes(rows(split_axis(s, 0, {2, 3}) / 2 + mask(s)), 0, 1); },
  };
  for (const Middle& form : forms) expect_recognized(two_products(DType::F32, form), kF32Tolerance);
}

TEST(Attention, ThroughSixteenBitCasts) {
  const Middle widened = [](Array s) { return cast(rows(cast(s, DType::F32)), DType::F16); };
  const Middle narrow = [](Array s) { return rounded(rows(rounded(s * 0.5, DType::F16)), DType::F16); };
  expect_recognized(two_products(DType::F16, widened), kF16Tolerance);
  expect_recognized(two_products(DType::F16, narrow), kF16Tolerance);
}

TEST(Attention, AWhollyMaskedRowStaysNan) {
  const Graph graph =
      optimize(two_products(DType::F32, [](Array s) { return rows(s + -INFINITY); }), Precision::Default);
  EXPECT_EQ(count(graph, Kind::Attention), 1);
  EXPECT_TRUE(std::isnan(reference::evaluate(graph, wavy_inputs(graph))[0].get(0)));
}

TEST(Attention, LookalikesAreLeftAlone) {
  const auto also_returned = [](Array x) {
    x.graph().add_result("kept", x.value());
    return x;
  };
  const Middle forms[] = {
      [&](Array s) { return rows(also_returned(s)); },
      [&](Array s) { return also_returned(rows(s)); },
      [](Array s) { return rows(cast(cast(s, DType::F8E4M3FN), DType::F32)); },
      [](Array s) { return cast(rows(s), DType::F8E4M3FN); },
      [](Array s) { return rows(cast(cast(s, DType::I32), DType::F32)); },
      [](Array s) { return softmax(s, -2); },
      [](Array s) { return rows(2 / s); },
      [](Array s) { return rows(s * input(s.graph(), DType::F32, {3, 1})); },
      [](Array s) { return rows(flip(s, {0})); },
      [](Array s) { return reshape(rows(merge_axes(s, 1, 2)), s.shape()); },
      [](Array s) {
        const Array weights = exp(s - reduce(ir::Op::Max, s, {{-1}}, DType::F32));
        return weights / flip(sum(weights, {{-1}}), {1});
      },
  };
  for (const Middle& form : forms) {
    EXPECT_EQ(count(optimize(two_products(DType::F32, form), Precision::Default), Kind::Attention), 0)
        << &form - forms;
  }
  EXPECT_EQ(count(optimize(two_products(DType::F64, rows), Precision::Default), Kind::Attention), 0);
  EXPECT_EQ(count(optimize(two_products(DType::F32, rows), Precision::Exact), Kind::Attention), 0);
}

TEST(Wide, ValuesThatOverflowSixteenBitsSurvive) {
  Graph graph;
  const Array x = input(graph, DType::F16, {2});
  const Array squares = cast(cast(rounded(x * x, DType::F16), DType::F32), DType::F16);
  const Array joined = flip(ops::concat({squares, x}, 0), {0});
  graph.add_result("y", rounded(sqrt(joined), DType::F16).value());
  graph.add_result("x", x.value());

  const std::vector<Tensor> inputs{tensor(DType::F16, {400, 900})};
  EXPECT_EQ(reference::evaluate(optimize(graph, Precision::Default), inputs)[0].get(2), INFINITY);
  const std::vector<Tensor> results = reference::evaluate(optimize(graph, Precision::Wide), inputs);
  EXPECT_EQ(results[0].type_string(), "f16[4]");
  EXPECT_EQ(results[1].type_string(), "f16[2]");
  for (int i = 0; const double expected : {30, 20, 900, 400}) EXPECT_EQ(results[0].get(i++), expected);
}

TEST(Updates, GoStraightToTheWholeOnlyIfThePartReturnsToItsPlace) {
  for (const auto& [target, turns, scatters] : {std::tuple(1, false, 1), {2, false, 2}, {1, true, 2}}) {
    Graph graph;
    const Array cache = input(graph, DType::F32, {3, 4, 4});
    Array part = replace_slice(select(cache, 0, 1), 0, {2, 1}, input(graph, DType::F32, {1, 4}));
    if (turns) part = transpose(part, 0, 1);
    graph.add_result("y", replace_slice(cache, 0, {target, 1}, unsqueeze(part, {0})).value());

    const Graph optimized = optimize(graph, Precision::Default);
    EXPECT_EQ(std::ranges::count(optimized.nodes(), Kind::Scatter, &ir::Node::kind), scatters);
    const std::vector<Tensor> inputs = wavy_inputs(graph);
    const Tensor got = reference::evaluate(optimized, inputs)[0];
    const Tensor wanted = reference::evaluate(graph, inputs)[0];
    for (std::int64_t i = 0; i < wanted.size(); ++i) EXPECT_EQ(got.get(i), wanted.get(i));
  }
}

TEST(Wide, AnOverwrittenInputIsStillUpdatedInPlace) {
  Graph graph;
  const Array cache = input(graph, DType::F16, {4});
  const Array x = input(graph, DType::F16, {1});
  const Array update = rounded(x * 2, DType::F16);
  const Array once = replace_slice(reshape(cache, {2, 2}), 0, {0, 1}, update);
  graph.overwrite(0, replace_slice(reshape(once, {4}), 0, {3, 1}, update).value());
  graph.add_result("y", replace_slice(ops::concat({x, x}, 0), 0, {0, 1}, update).value());

  const Graph wide = optimize(graph, Precision::Wide);
  for (const ir::Node& node : wide.nodes())
    EXPECT_TRUE(node.dtype == DType::F16 || element_count(node.shape) != 4);
  const std::vector<Tensor> inputs{tensor(DType::F16, {1, 2, 3, 4}), tensor(DType::F16, {5})};
  EXPECT_EQ(reference::evaluate(wide, inputs)[0].get(0), 10);
  for (int i = 0; const double expected : {10, 10, 3, 10}) EXPECT_EQ(inputs[0].get(i++), expected);
}

}  // namespace
}  // namespace tidemill::passes
