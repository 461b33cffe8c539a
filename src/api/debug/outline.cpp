#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "api/debug/subject.h"
#include "api/signature.h"

namespace tidemill::debug {
namespace {

using ir::NamedValue;

bool is_stored_source(ir::Value x) { return x->kind == ir::Kind::Input || x->kind == ir::Kind::Weight; }

/// Whether it has the very elements of its operand, or one number throughout.
bool holds_nothing_new(const Subject& subject, ir::Value x) {
  if (x->kind == ir::Kind::Splat) return true;
  if (x->kind == ir::Kind::Reindex)
    return x->operands.size() == 1 && subject.elements(x) >= subject.elements(x->operands[0]) && !x->padded;
  if (!x->is(ir::Op::Cast)) return false;
  const DType from = x->operands[0]->dtype;
  return from == x->dtype || (is_float(from) && size_of(from) < size_of(x->dtype));
}

/// By node, the first name that it was given.
std::map<int, NamedValue> first_names(const ir::Graph& graph) {
  std::map<int, NamedValue> names;
  for (const ir::Port& port : graph.inputs)
    names[port.value->id] = {"input " + port.name, port.value, {port.value->location.line}};
  for (const ir::Value node : live_weights(graph)) {
    const ir::Weight& weight = graph.weights[node->slot];
    names[node->id] = {"weight " + describe(weight).name(), node, {weight.location.line}};
  }
  std::set<int> scopes;
  for (const NamedValue& named : graph.names) {
    names.try_emplace(named.value->id, named);
    scopes.insert(named.value->scope);
  }
  // A loop with no named value in it is one op of the source, such as an LSTM.
  for (const ir::Node& node : graph.nodes()) {
    if (node.kind == ir::Kind::Carried && scopes.contains(node.scope))
      names.try_emplace(node.id, NamedValue{"a variable of the loop", &node, node.location});
  }
  return names;
}

/// By the id of each Carried and Final node.
std::map<int, ir::Carry> carries_by_node(const ir::Graph& graph) {
  std::map<int, ir::Carry> carries;
  for (const ir::Node& node : graph.nodes()) {
    if (node.kind == ir::Kind::Final) carries[node.id] = ir::carries_of(*node.operands[0])[node.slot];
    if (node.kind != ir::Kind::Loop) continue;
    for (const ir::Carry& carry : ir::carries_of(node)) carries[carry.carried->id] = carry;
  }
  return carries;
}

/// Walks back from `first` to the nearest values that have a position. With `is_own`, its own does not count.
Outline::Origins origins_of(ir::Value first, bool is_own, const std::map<int, int>& positions,
                            const std::map<int, ir::Carry>& carries) {
  std::vector<ir::Value> start{first};
  Outline::Origins origins;
  std::set<int> seen;
  for (std::size_t next = 0; next < start.size(); ++next) {
    const ir::Value x = start[next];
    if (!seen.insert(x->id).second) continue;
    if (const auto found = positions.find(x->id); found != positions.end() && (!is_own || x != first)) {
      origins.operands.push_back(found->second);
      continue;
    }
    const auto* number = x->kind == ir::Kind::Splat || x->padded ? std::get_if<double>(&x->number) : nullptr;
    origins.has_infinite_constant |= number != nullptr && std::isinf(*number);
    if (const auto carry = carries.find(x->id); carry != carries.end())
      start.insert(start.end(), {carry->second.initial, carry->second.next});
    // What lies behind an integer or a condition hands on no NaN.
    for (const ir::Value operand : x->operands) {
      if (is_float(operand->dtype)) start.push_back(operand);
    }
  }
  std::ranges::sort(origins.operands);
  return origins;
}

}  // namespace

Outline::Outline(const Subject& subject) {
  constexpr double kLarge = 1 << 20;
  const ir::Graph& graph = subject.graph;
  const std::vector<bool> live = ir::live_nodes(graph);
  const std::map<int, NamedValue> names = first_names(subject.graph);
  std::vector<bool> varies(live.size());
  std::map<int, int> positions;
  for (const ir::Node& node : graph.nodes()) {
    varies[node.id] = node.kind == ir::Kind::Input || node.kind == ir::Kind::Carried ||
                      std::ranges::any_of(node.operands, [&](ir::Value x) { return varies[x->id]; });
    if (!live[node.id] || !is_float(node.dtype) || !names.contains(node.id)) continue;
    if (holds_nothing_new(subject, &node)) continue;
    if (!varies[node.id] && !is_stored_source(&node) && subject.elements(&node) > kLarge) continue;
    positions[node.id] = static_cast<int>(values.size());
    values.push_back(names.at(node.id));
  }
  const std::map<int, ir::Carry> carries = carries_by_node(graph);
  for (const NamedValue& named : values) {
    origins.push_back(origins_of(named.value, true, positions, carries));
    origins.back().has_infinite_constant |= named.value->kind == ir::Kind::Literal;
  }
  for (const ir::Port& port : graph.results) outputs.push_back({port.name, port.value, port.value->location});
  for (const auto& [input, value] : graph.overwrites)
    outputs.push_back({graph.inputs[input].name, value, value->location});
  for (const NamedValue& output : outputs)
    output_origins.push_back(origins_of(output.value, false, positions, carries));
}

std::vector<Outline::Origins> Outline::trace_origins(std::span<const Reading> readings) const {
  constexpr int kNone = -1;
  std::vector<int> latest(values.size(), kNone);
  std::vector<Origins> traced;
  const auto trace = [&](Origins each) {
    for (int& operand : each.operands) operand = latest[operand];
    std::erase(each.operands, kNone);
    traced.push_back(std::move(each));
  };
  for (const Reading& reading : readings) {
    trace(origins[reading.value]);
    latest[reading.value] = static_cast<int>(traced.size()) - 1;
  }
  std::ranges::for_each(output_origins, trace);
  return traced;
}

}  // namespace tidemill::debug
