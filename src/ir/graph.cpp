// A graph's storage: its nodes, ports, symbols and locations. The node builders are in builders.cpp.

#include "ir/graph.h"

#include <algorithm>
#include <bit>

#include "support/error.h"

namespace tidemill::ir {
namespace {

// Real models stay under rank 10 and a hundred thousand nodes. A node takes about a kilobyte.
constexpr int kMostAxes = 64;
constexpr std::size_t kMostNodes = 2'000'000;

/// By bits, so that NaN equals itself and -0 differs from 0.
std::uint64_t bits_of(const Number& number) {
  return std::visit([](auto x) { return std::bit_cast<std::uint64_t>(x); }, number);
}

std::uint64_t hash_of(const Node& node) {
  std::uint64_t hash = mix_hash(
      static_cast<int>(node.kind) << 16 | static_cast<int>(node.op) << 8 | static_cast<int>(node.dtype),
      node.slot);
  hash = mix_hash(mix_hash(hash, bits_of(node.number)), node.scope);
  for (const Value operand : node.operands) hash = mix_hash(hash, operand->id);
  for (const Expr& size : node.shape) hash = mix_hash(hash, size.hash());
  for (const Expr& position : node.map) hash = mix_hash(hash, position.hash());
  return hash;
}

bool same(const Node& a, const Node& b) {
  return a.kind == b.kind && a.dtype == b.dtype && a.op == b.op && a.slot == b.slot && a.padded == b.padded &&
         a.scope == b.scope && bits_of(a.number) == bits_of(b.number) && a.operands == b.operands &&
         a.shape == b.shape && a.map == b.map;
}

/// A node that reads a tensor. Its complex numbers become pairs.
Node source_node(Kind kind, std::size_t slot, DType dtype, Shape shape) {
  if (is_complex(dtype)) {
    dtype = dtype == DType::C64 ? DType::F32 : DType::F64;
    shape.emplace_back(2);
  }
  return {.kind = kind, .dtype = dtype, .shape = std::move(shape), .slot = static_cast<int>(slot)};
}

}  // namespace

Graph::Graph(std::string source_file) : source_file(std::move(source_file)), source_ops{""} {}

void Graph::locate(int line, std::string_view source_op) {
  const auto found = std::ranges::find(source_ops, source_op);
  location_ = {line, static_cast<int>(found - source_ops.begin())};
  if (found == source_ops.end()) source_ops.emplace_back(source_op);
}

std::string Graph::describe(Location location) const {
  const std::string& op = source_ops[location.op];
  return fmt::format("{}:{}{}{}", source_file, location.line, op.empty() ? "" : ": ", op);
}

std::string Graph::str(std::span<const Expr> shape) const {
  std::vector<std::string> names;
  names.reserve(symbols.size());
  for (const Symbol& symbol : symbols) names.push_back(symbol.name);
  return ir::str(shape, names);
}

Expr Graph::add_symbol(Symbol symbol) {
  symbols.push_back(std::move(symbol));
  return Expr::symbol(static_cast<int>(symbols.size()) - 1, symbols.back().range);
}

void Graph::require_equal(const Expr& a, const Expr& b, std::string_view problem) {
  if (a == b) return;
  if (provably_le(a + 1, b) || provably_le(b + 1, a))
    fail("{}: {} and {}", problem, str({&a, 1}), str({&b, 1}));
  require({a, b, true, std::string(problem), location_});
}

void Graph::require_le(const Expr& a, const Expr& b, std::string_view problem) {
  if (provably_le(a, b)) return;
  if (provably_le(b + 1, a)) fail("{}: {} exceeds {}", problem, str({&a, 1}), str({&b, 1}));
  require({a, b, false, std::string(problem), location_});
}

void Graph::require(Requirement wanted) {
  wanted.after = std::max({last_bound(wanted.left), last_bound(wanted.right), innermost_branch()});
  const auto known = [&](const Requirement& r) {
    return r.after == wanted.after && r.equal == wanted.equal && r.left == wanted.left &&
           r.right == wanted.right;
  };
  if (std::ranges::none_of(requirements, known)) requirements.push_back(std::move(wanted));
}

void Graph::require_same_shape(std::span<const Expr> a, std::span<const Expr> b, std::string_view problem) {
  const auto may_match = [](const Expr& x, const Expr& y) {
    return x == y || !(provably_le(x + 1, y) || provably_le(y + 1, x));
  };
  if (!std::ranges::equal(a, b, may_match)) fail("{}: {} and {}", problem, str(a), str(b));
  for (std::size_t i = 0; i < a.size(); ++i) require_equal(a[i], b[i], problem);
}

Value Graph::add_input(std::string name, DType dtype, Shape shape) {
  const Value value = intern(source_node(Kind::Input, inputs.size(), dtype, shape));
  inputs.push_back({std::move(name), dtype, std::move(shape), value});
  return value;
}

Value Graph::add_weight(Weight weight) {
  Node node =
      source_node(Kind::Weight, weights.size(), weight.dtype, {weight.shape.begin(), weight.shape.end()});
  weights.push_back(std::move(weight));
  return intern(std::move(node));
}

void Graph::add_result(std::string name, Value value, bool complex) {
  require_open(value->scope);
  Port port{std::move(name), value->dtype, value->shape, value};
  if (complex) {
    ensure(value->rank() > 0 && value->shape.back() == 2, "a complex value ends in an axis of two");
    if (value->dtype != DType::F32 && value->dtype != DType::F64)
      fail("there are no complex numbers of {}", name_of(value->dtype));
    port.dtype = value->dtype == DType::F64 ? DType::C128 : DType::C64;
    port.shape.pop_back();
  }
  results.push_back(std::move(port));
}

void Graph::overwrite(int input, Value value) {
  require_open(value->scope);
  const Value target = inputs.at(input).value;
  if (value->dtype != target->dtype)
    fail("cannot overwrite {} with {}", name_of(target->dtype), name_of(value->dtype));
  require_same_shape(target->shape, value->shape, "shapes differ");
  std::erase_if(overwrites, [&](const Overwrite& earlier) { return earlier.input == input; });
  overwrites.push_back({input, value});
}

Value Graph::literal(Tensor tensor) {
  Node node = source_node(Kind::Literal, literals.size(), tensor.dtype(),
                          {tensor.shape().begin(), tensor.shape().end()});
  literals.push_back(std::move(tensor));
  return intern(std::move(node));
}

Value Graph::intern(Node node) {
  if (node.rank() > kMostAxes) fail("a tensor of rank {} exceeds the limit of {}", node.rank(), kMostAxes);
  if (nodes_.size() == kMostNodes)
    fail("the function takes more than {} core ops, which is the limit", kMostNodes);
  node.scope = scope_for(node);
  const std::uint64_t hash = hash_of(node);
  for (auto [it, end] = interned_.equal_range(hash); it != end; ++it) {
    if (same(*it->second, node)) return it->second;
  }
  for (const Expr& size : node.shape) require_le(0, size, "a size is negative");
  node.id = static_cast<int>(nodes_.size());
  if (node.location.line == 0) node.location = location_;
  const Value value = &nodes_.emplace_back(std::move(node));
  interned_.emplace(hash, value);
  return value;
}

bool is_reshape(Value x) {
  if (x->kind != Kind::Reindex || x->padded || x->slot == kCopied) return false;
  const Shape& source = x->operands[0]->shape;
  return element_count(source) == element_count(x->shape) &&
         flatten(x->map, source) == flatten(axes_of(x->shape), x->shape);
}

Value strip_reshapes(Value x) {
  while (is_reshape(x)) x = x->operands[0];
  return x;
}

Graph rebuild(const Graph& old, const std::function<Value(Graph&, const Node&, Node)>& change,
              std::span<const Value> also_live) {
  Graph graph(old.source_file);
  graph.source_ops = old.source_ops;
  graph.symbols = old.symbols;
  graph.requirements = old.requirements;
  graph.inputs = old.inputs;
  graph.results = old.results;
  graph.overwrites = old.overwrites;
  graph.weights = old.weights;
  graph.literals = old.literals;

  const std::vector<bool> live = live_nodes(old, also_live);
  std::vector<Value> moved(live.size());
  const auto move_lookup = [&](const Atom& atom) -> std::optional<Expr> {
    if (atom.kind != Atom::Kind::Lookup) return std::nullopt;
    return Expr::lookup(moved[atom.id]->id, atom.a, atom.b);
  };
  for (Port& input : graph.inputs) input.value = graph.intern(*input.value);
  for (const Node& node : old.nodes()) {
    if (!live[node.id]) continue;
    Node copy = node;
    for (Value& operand : copy.operands) operand = moved[operand->id];
    if (std::ranges::any_of(node.operands, [](Value x) { return x->kind == Kind::Check; })) {
      for (Expr& position : copy.map) position = position.rewrite(move_lookup);
    }
    graph.locate(node.location);
    graph.scope_ = node.scope;
    moved[node.id] = change(graph, node, std::move(copy));
  }
  graph.scope_ = kAtEntry;
  for (Port& result : graph.results) result.value = moved[result.value->id];
  for (Graph::Overwrite& overwrite : graph.overwrites) overwrite.value = moved[overwrite.value->id];
  return graph;
}

}  // namespace tidemill::ir
