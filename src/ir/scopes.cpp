// What a graph decides in mid-call: sizes that come from data, loops and branches.

#include <algorithm>
#include <ranges>
#include <utility>

#include "ir/graph.h"
#include "support/error.h"

namespace tidemill::ir {
namespace {

using Origin = Symbol::Origin;

template <class Visit>
void for_each_symbol(const Expr& expr, const Visit& visit) {
  if (expr.is_constant()) return;
  expr.for_each_atom([&](const Atom& atom) {
    if (atom.kind == Atom::Kind::Symbol) visit(atom.id);
  });
}

template <class Visit>
void for_each_symbol(const Node& node, const Visit& visit) {
  for (const Expr& size : node.shape) for_each_symbol(size, visit);
  for (const Expr& position : node.map) for_each_symbol(position, visit);
}

std::int64_t typical_value(const Graph& graph, const Expr& expr) {
  return expr.evaluate([&](const Atom& atom) { return graph.symbols[atom.id].typical; });
}

}  // namespace

bool Graph::binds_late() const {
  return std::ranges::any_of(symbols, [](const Symbol& symbol) { return symbol.origin != Origin::Input; });
}

int Graph::last_bound(const Expr& expr) const {
  int last = kAtEntry;
  for_each_symbol(expr, [&](int id) {
    if (symbols[id].origin != Origin::Input) last = std::max(last, id);
  });
  return last;
}

int Graph::scope_of(const Expr& expr) const {
  const int last = last_bound(expr);
  return last != kAtEntry && symbols[last].origin == Origin::Measured ? symbols[last].scope : last;
}

int Graph::innermost_branch() const {
  int scope = scope_;
  while (scope != kAtEntry && symbols[scope].origin != Origin::Branch) scope = symbols[scope].scope;
  return scope;
}

int Graph::scope_for(const Node& node) const {
  if (node.kind == Kind::Input || node.kind == Kind::Weight || node.kind == Kind::Literal) return kAtEntry;
  if (node.kind == Kind::Loop) return scope_;
  if (!binds_late()) return kAtEntry;
  int scope = kAtEntry;
  const auto enter = [&](int inner) {
    require_open(inner);
    scope = std::max(scope, inner);
  };
  for (const Value operand : node.operands) enter(operand->scope);
  for (const Expr& size : node.shape) enter(scope_of(size));
  for (const Expr& position : node.map) enter(scope_of(position));
  // What can fail must not run for a loop that makes no trips.
  if (node.kind == Kind::Check || node.kind == Kind::Measure || node.kind == Kind::Carried) return scope_;
  const bool is_fixed = node.kind == Kind::Splat && std::ranges::all_of(node.shape, &Expr::is_constant);
  return is_fixed ? kAtEntry : std::max(scope, innermost_branch());
}

void Graph::require_open(int scope) const {
  if (ended_.contains(scope)) fail("a value is used outside the loop or branch that computes it");
}

Expr Graph::measure(Value scalar, std::int64_t least, const Expr& most) {
  if (is_float(scalar->dtype) || element_count(scalar->shape) != 1)
    fail("a size must be one integer, not {}{}", name_of(scalar->dtype), str(scalar->shape));
  const Value x = cast(reshape(scalar, {}), DType::I64);
  const bool is_bounded = most.range().high < Range::kUnbounded;
  const Range range{least, std::max(least, most.range().high)};
  const auto symbol = [&](int id) {
    return Expr::symbol(id, range, most.is_constant() ? Expr(0) : most + 1);
  };
  for (const Value known : measures_) {
    if (known->operands[0] == x && known->map[0] == most && symbols[known->slot].range.low == least &&
        !ended_.contains(known->scope))
      return symbol(known->slot);
  }
  const auto id = static_cast<int>(symbols.size());
  const std::int64_t typical = is_bounded || !most.is_constant() ? typical_value(*this, most) : 1;
  symbols.push_back(
      {fmt::format("n{}", id), range, std::clamp(typical, range.low, range.high), Origin::Measured, scope_});
  measures_.push_back(
      intern({.kind = Kind::Measure, .dtype = DType::I64, .operands = {x}, .slot = id, .map = {most}}));
  return symbol(id);
}

void Graph::require_true(Value x, std::string_view problem) {
  x = cast(x, DType::Bool);
  if (x->kind == Kind::Splat && std::get<std::int64_t>(x->number) != 0) return;
  require({.left = measure(reduce(Op::Min, x, x->rank(), DType::Bool), 0, 1),
           .right = 1,
           .equal = true,
           .problem = std::string(problem),
           .location = location_,
           .hides_sizes = true});
}

Expr Graph::begin_loop(const Expr& limit) {
  constexpr int kDeepest = 64;
  int depth = 0;
  for (int scope = scope_; scope != kAtEntry; scope = symbols[scope].scope) ++depth;
  if (depth == kDeepest) fail("loops and branches nest more than {} deep", kDeepest);
  const auto id = static_cast<int>(symbols.size());
  const Range range{0, std::clamp<std::int64_t>(limit.range().high, 1, kMostTrips) - 1};
  symbols.push_back({fmt::format("t{}", id), range, 0, Origin::Loop, scope_});
  scope_ = id;
  limits_.push_back(limit);
  return Expr::symbol(id, range, limit.is_constant() ? Expr(0) : limit);
}

void Graph::begin_branch() {
  begin_loop(1);
  symbols.back().origin = Origin::Branch;
}

Value Graph::carried(DType dtype, Shape shape) {
  ensure(scope_ != kAtEntry, "a loop is open");
  return intern({.kind = Kind::Carried,
                 .dtype = dtype,
                 .shape = std::move(shape),
                 .slot = static_cast<int>(nodes_.size())});
}

void Graph::abandon_loop() {
  ensure(scope_ != kAtEntry, "a loop is open");
  ended_.insert(scope_);
  scope_ = symbols[scope_].scope;
  limits_.pop_back();
}

void Graph::outside_loop(const std::function<void()>& build) {
  const int inner = std::exchange(scope_, symbols.at(scope_).scope);
  build();
  scope_ = inner;
}

Value Graph::end_loop(std::span<const Carry> carries) {
  ensure(!carries.empty() && carries[0].carried->dtype == DType::Bool && carries[0].carried->rank() == 0,
         "a loop carries its condition first");
  Node node{.kind = Kind::Loop, .dtype = DType::Bool, .slot = scope_, .map = {limits_.back()}};
  for (const auto& [initial, carried, next] : carries) {
    ensure(carried->kind == Kind::Carried && carried->scope == scope_ && initial->scope != scope_,
           "a loop carries its own placeholders, from values outside it");
    for (const Value x : {initial, next}) {
      require_open(x->scope);
      if (x->dtype != carried->dtype || x->rank() != carried->rank()) {
        fail("a loop cannot change a value from {}{} to {}{}", name_of(initial->dtype), str(initial->shape),
             name_of(next->dtype), str(next->shape));
      }
    }
    node.operands.insert(node.operands.end(), {initial, carried, next});
  }
  abandon_loop();
  return intern(std::move(node));
}

Value Graph::final_value(Value loop, int carry, Shape shape) {
  return intern({.kind = Kind::Final,
                 .dtype = carries_of(*loop).at(carry).carried->dtype,
                 .shape = std::move(shape),
                 .operands = {loop},
                 .slot = carry});
}

std::vector<Carry> carries_of(const Node& loop) {
  std::vector<Carry> carries;
  for (auto x = loop.operands.begin(); x != loop.operands.end(); x += 3)
    carries.push_back({x[0], x[1], x[2]});
  return carries;
}

std::vector<bool> live_nodes(const Graph& graph, std::span<const Value> also) {
  std::vector<bool> live(graph.nodes().size());
  for (const Value value : also) live[value->id] = true;
  for (const Port& result : graph.results) live[result.value->id] = true;
  for (const Graph::Overwrite& overwrite : graph.overwrites) live[overwrite.value->id] = true;
  // A Measure is read through its symbol. A loop's counter stands for the loop.
  const bool binds_late = graph.binds_late();
  std::vector<bool> needed(graph.symbols.size());
  const auto need = [&](int id) { needed[id] = true; };
  std::vector<bool> required(needed.size());
  std::vector<bool> asserts(needed.size());
  for (const Requirement& requirement : graph.requirements) {
    for (const Expr& side : {requirement.left, requirement.right})
      for_each_symbol(side, [&](int id) { required[id] = true; });
    // An assertion keeps the loops around it.
    for (int id = requirement.after; requirement.hides_sizes && id != kAtEntry; id = graph.symbols[id].scope)
      asserts[id] = true;
  }
  for (const Node& node : std::views::reverse(graph.nodes())) {
    const bool runs = node.scope == kAtEntry || needed[node.scope];
    if (node.kind == Kind::Measure) live[node.id] = needed[node.slot] || (runs && required[node.slot]);
    if (node.kind == Kind::Loop && runs && asserts[node.slot]) live[node.id] = true;
    if (!live[node.id]) continue;
    for (const Value operand : node.operands) live[operand->id] = true;
    if (node.kind == Kind::Loop) need(node.slot);
    if (binds_late) for_each_symbol(node, need);
  }
  return live;
}

std::map<int, std::vector<Value>> live_nodes_by_scope(const Graph& graph) {
  const std::vector<bool> live = live_nodes(graph);
  std::map<int, std::vector<Value>> scopes{{kAtEntry, {}}};
  for (const Node& node : graph.nodes()) {
    if (live[node.id]) scopes[node.scope].push_back(&node);
  }
  return scopes;
}

}  // namespace tidemill::ir
