#include "fuzz/small_graphs.h"

#include "ir/bind.h"
#include "reference/evaluate.h"
#include "tidemill/error.h"
#include "tidemill/interrupt.h"

namespace tidemill::fuzz {
namespace {

constexpr double kMostElements = 4000;

bool is_small(const ir::Graph& graph, std::vector<std::int64_t> symbols) {
  double elements = 0;
  const auto count = [&](const ir::Shape& shape) {
    double product = 1;
    for (const std::int64_t size : ir::evaluate(shape, symbols))
      product *= std::max(static_cast<double>(size), 1.0);
    elements += product;
  };
  for (const ir::Node& node : graph.nodes()) {
    if (node.kind == ir::Kind::Measure) symbols[node.slot] = node.map[0].evaluate(symbols);
    count(node.shape);
  }
  return elements <= kMostElements;
}

/// Zeros and ones, which most ops accept as indices.
Tensor filled(DType dtype, std::vector<std::int64_t> shape) {
  Tensor tensor(dtype, std::move(shape));
  for (std::int64_t i = 0; i < tensor.size(); ++i) tensor.set(i, i % 3 == 1 ? 0 : 1);
  return tensor;
}

}  // namespace

void evaluate_if_small(const ir::Graph& graph) {
  std::vector<std::int64_t> symbols;
  for (const ir::Symbol& symbol : graph.symbols) symbols.push_back(symbol.typical);
  if (!is_small(graph, symbols)) return;
  std::vector<Tensor> inputs;
  std::vector<Tensor> weights;
  for (const ir::Port& port : graph.inputs)
    inputs.push_back(filled(port.dtype, ir::evaluate(port.shape, symbols)));
  for (const ir::Weight& weight : graph.weights) weights.push_back(filled(weight.dtype, weight.shape));
  const InterruptCheck ends_long_loops([] { throw Error("the program takes too long"); });
  reference::evaluate(graph, inputs, weights);
}

}  // namespace tidemill::fuzz
