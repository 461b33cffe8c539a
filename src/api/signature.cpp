#include "api/signature.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace tidemill {
namespace {

Parameter describe(const ir::Port& port, std::span<const std::string> names,
                   std::span<const std::int64_t> symbols) {
  Parameter parameter{port.name, port.dtype};
  for (const ir::Expr& size : port.shape) {
    parameter.shape.push_back({size.is_constant() ? "" : size.str(names), size.evaluate(symbols)});
  }
  return parameter;
}

SizeVariable describe(const ir::Symbol& symbol) {
  SizeVariable variable{symbol.name, symbol.range.low, std::nullopt, symbol.typical};
  if (symbol.range.high < ir::Range::kUnbounded) variable.max = symbol.range.high;
  return variable;
}

DType narrowest_float(const ir::Graph& graph) {
  const auto precision = [](DType t) {
    return is_narrow_float(t) ? format_of(t).mantissa_bits : 8 * static_cast<int>(size_of(t));
  };
  const std::vector<bool> live = ir::live_nodes(graph);
  DType narrowest = DType::F64;
  for (const ir::Node& node : graph.nodes()) {
    if (live[node.id] && is_float(node.dtype))
      narrowest = std::ranges::min(narrowest, node.dtype, {}, precision);
  }
  return narrowest;
}

}  // namespace

std::vector<std::int64_t> Parameter::typical_shape() const {
  std::vector<std::int64_t> sizes(shape.size());
  std::ranges::transform(shape, sizes.begin(), &Dimension::typical);
  return sizes;
}

std::string Parameter::type_string() const {
  if (!open_type.empty()) return open_type;
  std::vector<std::string> sizes(shape.size());
  std::ranges::transform(shape, sizes.begin(), [](const Dimension& size) {
    return size.formula.empty() ? std::to_string(size.typical) : size.formula;
  });
  return fmt::format("{}[{}]", name_of(dtype), fmt::join(sizes, ","));
}

std::string WeightInfo::name() const { return scope.empty() ? key : scope + "::" + key; }

std::string WeightInfo::type_string() const { return Tensor(dtype, shape, nullptr).type_string(); }

Signature signature_of(const ir::Graph& graph) {
  Signature signature{.narrowest_float = narrowest_float(graph)};
  const std::vector<std::int64_t> symbols = typical_symbols(graph);
  std::vector<std::string> names(graph.symbols.size());
  std::ranges::transform(graph.symbols, names.begin(), &ir::Symbol::name);
  for (const ir::Port& port : graph.inputs) signature.inputs.push_back(describe(port, names, symbols));
  for (const auto& overwrite : graph.overwrites) signature.inputs[overwrite.input].overwritten = true;
  for (const ir::Port& port : graph.results) signature.results.push_back(describe(port, names, symbols));
  for (const ir::Symbol& symbol : graph.symbols) {
    if (symbol.origin == ir::Symbol::Origin::Input) signature.sizes.push_back(describe(symbol));
  }
  for (const ir::Value node : live_weights(graph))
    signature.weights.push_back(describe(graph.weights[node->slot]));
  return signature;
}

WeightInfo describe(const ir::Weight& weight) {
  return {weight.scope, weight.key, weight.dtype, weight.shape, weight.blob_file};
}

std::string place_of(const ir::Graph& graph, const ir::Weight& weight) {
  return fmt::format("{}:{}: weight {}", graph.source_file, weight.location.line, describe(weight).name());
}

std::vector<ir::Value> live_weights(const ir::Graph& graph) {
  const std::vector<bool> live = ir::live_nodes(graph);
  std::vector<ir::Value> weights;
  for (const ir::Node& node : graph.nodes()) {
    if (live[node.id] && node.kind == ir::Kind::Weight) weights.push_back(&node);
  }
  return weights;
}

std::vector<std::int64_t> typical_symbols(const ir::Graph& graph) {
  std::vector<std::int64_t> symbols(graph.symbols.size());
  std::ranges::transform(graph.symbols, symbols.begin(), &ir::Symbol::typical);
  return symbols;
}

bool is_overwritten(const ir::Graph& graph, int input) {
  return std::ranges::count(graph.overwrites, input, &ir::Graph::Overwrite::input) > 0;
}

}  // namespace tidemill
