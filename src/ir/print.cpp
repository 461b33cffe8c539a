#include "ir/print.h"

#include <fmt/ranges.h>

namespace tidemill::ir {
namespace {

/// The kind, and whatever else of the node that kind uses besides its operands and its map.
std::string head_of(const Graph& graph, const Node& node) {
  const std::string number = std::visit([](auto x) { return fmt::to_string(x); }, node.number);
  std::string op(info(node.op).name);
  switch (node.kind) {
    case Kind::Input: return "input " + graph.inputs[node.slot].name;
    case Kind::Weight: return "weight " + graph.weights[node.slot].key;
    case Kind::Literal: return "literal";
    case Kind::Splat: return "splat " + number;
    case Kind::Position: return "position";
    case Kind::Elementwise: return op;
    case Kind::Reindex:
      return node.padded ? "reindex fill=" + number : node.slot == kCopied ? "reindex copied" : "reindex";
    case Kind::Concat: return fmt::format("concat axis={}", node.slot);
    case Kind::Reduce: return fmt::format("reduce {} axes={}", op, node.slot);
    case Kind::Scatter: return node.op == kOverwrite ? "scatter" : "scatter " + op;
    case Kind::Table: return "table";
    case Kind::Scan: return "scan " + op;
    case Kind::Sort: return "sort first=" + op;
    case Kind::Contract: return "contract";
    case Kind::Attention:
      return (node.slot == kReplacesScores ? "attention replacing masked=" : "attention masked=") + number;
    case Kind::Check: return "check";
    case Kind::Measure: return "measure " + graph.symbols[node.slot].name;
    case Kind::Carried: return "carried";
    case Kind::Loop: return "loop " + graph.symbols[node.slot].name;
    case Kind::Final: return fmt::format("final carry={}", node.slot);
  }
  return "";
}

}  // namespace

std::string print(const Graph& graph) {
  const std::vector<bool> live = live_nodes(graph);
  std::string text;
  for (const Node& node : graph.nodes()) {
    if (!live[node.id]) continue;
    std::string line = fmt::format("%{}: {}{} = {}", node.id, name_of(node.dtype), graph.str(node.shape),
                                   head_of(graph, node));
    for (const Value operand : node.operands) line += fmt::format(" %{}", operand->id);
    if (!node.map.empty()) line += " at " + graph.str(node.map);
    if (node.scope != kAtEntry) line += " in " + graph.symbols[node.scope].name;
    text +=
        fmt::format("{:70}  # line {}, {}\n", line, node.location.line, graph.source_ops[node.location.op]);
  }
  for (const Port& port : graph.results) text += fmt::format("{} = %{}\n", port.name, port.value->id);
  for (const auto& [input, value] : graph.overwrites)
    text += fmt::format("{} is overwritten with %{}\n", graph.inputs[input].name, value->id);
  return text;
}

}  // namespace tidemill::ir
