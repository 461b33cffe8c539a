#include "schedule/graph_facts.h"

#include <algorithm>
#include <set>

namespace tidemill::schedule {

using ir::Kind;
using ir::Value;

namespace {

constexpr std::int64_t kLeastPlausible = 64;

/// The one symbol of a size that divides it, as a strided convolution's does.
std::optional<int> divided_symbol(const ir::Expr& size) {
  std::set<int> symbols;
  bool divides = false;
  size.for_each_atom([&](const ir::Atom& atom) {
    if (atom.kind == ir::Atom::Kind::Symbol) symbols.insert(atom.id);
    divides |= atom.kind == ir::Atom::Kind::Div;
  });
  return divides && symbols.size() == 1 ? std::optional(*symbols.begin()) : std::nullopt;
}

/// A declared minimum such as 2 would make a dynamic axis look negligible, and so would a length that is
/// plausible itself but is then divided by hundreds.
std::vector<std::int64_t> choose_plausible(const ir::Graph& graph) {
  constexpr std::int64_t kLeastDivided = 8;
  constexpr std::int64_t kMost = 1 << 13;
  std::vector<std::int64_t> values;
  values.reserve(graph.symbols.size());
  for (const ir::Symbol& symbol : graph.symbols)
    values.push_back(
        std::clamp(std::max(symbol.typical, kLeastPlausible), symbol.range.low, symbol.range.high));
  for (const ir::Node& node : graph.nodes()) {
    if (node.kind != ir::Kind::Contract) continue;
    for (const ir::Expr& size : node.shape) {
      const std::optional<int> id = divided_symbol(size);
      while (id && size.evaluate(values) < kLeastDivided && values[*id] >= kLeastPlausible &&
             2 * values[*id] <= std::min(kMost, graph.symbols[*id].range.high))
        values[*id] *= 2;
    }
  }
  return values;
}

}  // namespace

GraphFacts::GraphFacts(const ir::Graph& graph)
    : graph(graph),
      users(graph.nodes().size()),
      escapes(users.size()),
      reshapes(users.size()),
      elements(users.size()),
      trips(graph.symbols.size(), 1) {
  plausible_symbols = choose_plausible(graph);
  for (const ir::Port& result : graph.results) escapes[result.value->id] = true;
  for (const auto& overwrite : graph.overwrites) escapes[overwrite.value->id] = true;
  const std::vector<bool> live = ir::live_nodes(graph);
  for (const ir::Node& node : graph.nodes()) {
    if (!live[node.id]) continue;
    order.push_back(&node);
    for (const Value operand : node.operands) users[operand->id].push_back(&node);
    reshapes[node.id] = ir::is_reshape(&node);
    if (node.kind == Kind::Loop) {
      const bool is_counted = node.map[0].range().low < ir::kMostTrips;
      trips[node.slot] = is_counted ? estimate(node.map[0]) : kLeastPlausible;
    }
    elements[node.id] = 1;
    for (const ir::Expr& size : node.shape) elements[node.id] *= estimate(size);
  }
}

double GraphFacts::estimate(const ir::Expr& size) const {
  return static_cast<double>(std::max<std::int64_t>(size.evaluate(plausible_symbols), 1));
}

Value GraphFacts::behind_reshapes(Value x) const {
  while (reshapes[x->id]) x = x->operands[0];
  return x;
}

double GraphFacts::runs(int scope) const {
  return scope == ir::kAtEntry ? 1 : trips[scope] * runs(graph.symbols[scope].scope);
}

bool is_source(Value x) {
  return x->kind == Kind::Input || x->kind == Kind::Weight || x->kind == Kind::Literal ||
         x->kind == Kind::Carried || x->kind == Kind::Final;
}

bool is_opaque(Value x) {
  return x->kind == Kind::Scan || x->kind == Kind::Sort || x->kind == Kind::Measure || x->kind == Kind::Loop;
}

ir::Expr bytes_of(Value x) {
  return ir::element_count(x->shape) * static_cast<std::int64_t>(size_of(x->dtype));
}
bool binds_a_symbol(Value x) { return x->kind == Kind::Measure || x->kind == Kind::Loop; }
bool can_fail(Value x) { return x->kind == Kind::Check || binds_a_symbol(x); }

bool is_product(Value x) { return x->kind == Kind::Contract || x->kind == Kind::Attention; }

bool is_widening(Value x) {
  if (!x->is(ir::Op::Cast)) return false;
  const DType from = x->operands[0]->dtype;
  return from == x->dtype || (is_float(from) == is_float(x->dtype) && size_of(from) < size_of(x->dtype));
}

bool interleaves(Value concat) {
  constexpr std::size_t kMostPieces = 4;
  return concat->operands.size() <= kMostPieces && concat->slot == concat->rank() - 1 &&
         std::ranges::all_of(concat->operands, [](Value piece) { return piece->shape.back() == 1; });
}

ir::Index squeezed(ir::Index index, const ir::Shape& shape) {
  for (std::size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] == 1) index[i] = 0;
  }
  return index;
}

}  // namespace tidemill::schedule
