#include "ir/bind.h"

#include <algorithm>

#include "support/error.h"
#include "tensor/python_types.h"

namespace tidemill::ir {
namespace {

constexpr std::int64_t kUnknown = -1;

[[noreturn]] void refuse(const Graph& graph, const Port& port, const Tensor& given,
                         std::string_view detail = "") {
  fail("input {} is {}, but the program takes {}{}{}", port.name, given.type_string(), name_of(port.dtype),
       graph.str(port.shape), detail);
}

/// Binds the symbol of a size that has the form `a * symbol + b`.
void solve(const Graph& graph, const Port& port, const Tensor& given, std::size_t axis,
           std::vector<std::int64_t>& symbols) {
  const Expr& size = port.shape[axis];
  if (size.terms().size() != 1 || size.terms()[0].factors.size() != 1) return;
  const Atom& atom = size.terms()[0].factors[0];
  if (atom.kind != Atom::Kind::Symbol || symbols[atom.id] != kUnknown) return;
  const std::int64_t scaled = given.shape()[axis] - size.constant();
  const std::int64_t coefficient = size.terms()[0].coefficient;
  if (scaled % coefficient != 0) refuse(graph, port, given);
  const std::int64_t value = scaled / coefficient;
  const Symbol& symbol = graph.symbols[atom.id];
  if (value < symbol.range.low || value > symbol.range.high) {
    refuse(graph, port, given,
           fmt::format(" with {} from {} to {}", symbol.name, symbol.range.low, symbol.range.high));
  }
  symbols[atom.id] = value;
}

void check_requirements(const Graph& graph, int after, std::span<const std::int64_t> symbols) {
  for (const Requirement& requirement : graph.requirements) {
    if (requirement.after != after) continue;
    const std::int64_t left = requirement.left.evaluate(symbols);
    const std::int64_t right = requirement.right.evaluate(symbols);
    if (requirement.equal ? left == right : left <= right) continue;
    if (requirement.hides_sizes) fail("{}: {}", graph.describe(requirement.location), requirement.problem);
    fail("{}: {}: {} {} {}", graph.describe(requirement.location), requirement.problem, left,
         requirement.equal ? "and" : "exceeds", right);
  }
}

}  // namespace

std::vector<std::int64_t> bind_symbols(const Graph& graph, std::span<const Tensor> inputs) {
  if (inputs.size() != graph.inputs.size()) {
    fail("the function takes {} inputs, but was given {}", graph.inputs.size(), inputs.size());
  }
  std::vector<std::int64_t> symbols(graph.symbols.size(), kUnknown);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Port& port = graph.inputs[i];
    if (inputs[i].dtype() != port.dtype) refuse(graph, port, inputs[i], "; " + how_to_convert(port.dtype));
    if (inputs[i].shape().size() != port.shape.size()) refuse(graph, port, inputs[i]);
    for (std::size_t axis = 0; axis < port.shape.size(); ++axis) solve(graph, port, inputs[i], axis, symbols);
  }
  for (std::size_t i = 0; i < symbols.size(); ++i) {
    if (symbols[i] == kUnknown) symbols[i] = graph.symbols[i].typical;
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Port& port = graph.inputs[i];
    const auto matches = [&](const Expr& size, std::int64_t given) {
      return size.evaluate(symbols) == given;
    };
    if (std::ranges::equal(port.shape, inputs[i].shape(), matches)) continue;
    const std::vector<std::int64_t> sizes = evaluate(port.shape, symbols);
    const Shape wanted(sizes.begin(), sizes.end());
    refuse(graph, port, inputs[i], wanted == port.shape ? "" : ", which here is " + str(wanted));
  }
  check_requirements(graph, kAtEntry, symbols);
  return symbols;
}

void run_measure(const Graph& graph, const Node& measure, std::int64_t value,
                 std::span<std::int64_t> symbols) {
  const std::int64_t least = graph.symbols[measure.slot].range.low;
  const std::int64_t most = measure.map[0].evaluate(symbols);
  if (value < least || value > most) {
    fail("{}: a size of {} is {} than {}", graph.describe(measure.location), value,
         value < least ? "less" : "more", value < least ? least : most);
  }
  symbols[measure.slot] = value;
  check_requirements(graph, measure.slot, symbols);
}

void begin_trip(const Graph& graph, const Node& loop, std::int64_t trip, std::span<std::int64_t> symbols) {
  if (trip == kMostTrips)
    fail("{}: the loop has not ended after {} trips, which is the limit", graph.describe(loop.location),
         trip);
  symbols[loop.slot] = trip;
  check_requirements(graph, loop.slot, symbols);
}

std::vector<std::int64_t> evaluate(std::span<const Expr> shape, std::span<const std::int64_t> symbols) {
  std::vector<std::int64_t> sizes;
  sizes.reserve(shape.size());
  for (const Expr& size : shape) sizes.push_back(size.evaluate(symbols));
  return sizes;
}

double product_flops(const Node& node, std::span<const std::int64_t> symbols) {
  if (node.kind != Kind::Contract && node.kind != Kind::Attention) return 0;
  const Shape& left = node.operands[0]->shape;
  Shape sizes(left.begin(), left.end() - 1);
  sizes.push_back(node.operands[1]->shape.end()[-2]);
  sizes.push_back(node.kind == Kind::Attention ? left.back() + node.shape.back() : left.back());
  double flops = 2;
  for (const Expr& size : sizes) flops *= static_cast<double>(size.evaluate(symbols));
  return flops;
}

double product_flops(const Graph& graph, std::span<const std::int64_t> symbols) {
  const std::vector<bool> live = live_nodes(graph);
  double flops = 0;
  for (const Node& node : graph.nodes()) flops += live[node.id] ? product_flops(node, symbols) : 0;
  return flops;
}

void run_check(const Graph& graph, const Node& check, std::span<const std::int64_t> elements,
               std::span<const std::int64_t> symbols) {
  if (check.map.empty()) {
    if (std::ranges::find(elements, 0) != elements.end())
      fail("{}: integer division by zero", graph.describe(check.location));
    return;
  }
  const std::int64_t limit = check.map[0].evaluate(symbols);
  for (const std::int64_t index : elements) {
    if (index < 0 || index >= limit) {
      fail("{}: index {} is out of range for a size of {}", graph.describe(check.location), index, limit);
    }
  }
}

}  // namespace tidemill::ir
