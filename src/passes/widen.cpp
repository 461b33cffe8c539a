#include <algorithm>

#include "passes/passes.h"

namespace tidemill::passes {
namespace {

using ir::Kind;
using ir::Value;

Value convert(ir::Graph& graph, Value x, DType dtype) { return x->dtype == dtype ? x : graph.cast(x, dtype); }

/// Whether `x` is an overwritten input, or what scatters have made of one. Widening it would copy the whole
/// input, where the scatters could have worked in place.
bool is_updated_in_place(const ir::Graph& graph, Value x) {
  for (x = strip_reshapes(x); x->kind == Kind::Scatter;) x = strip_reshapes(x->operands[0]);
  return x->kind == Kind::Input &&
         std::ranges::count(graph.overwrites, x->slot, &ir::Graph::Overwrite::input) > 0;
}

Value widen(ir::Graph& graph, const ir::Node& old, ir::Node node) {
  if (old.is(ir::Op::Cast)) {
    const Value x = node.operands[0];
    if (!is_half(old.dtype)) return convert(graph, x, old.dtype);
    return x->dtype == old.dtype ? x : convert(graph, x, DType::F32);
  }
  if (old.is(ir::Op::Bitcast)) {
    node.operands[0] = convert(graph, node.operands[0], old.operands[0]->dtype);
    return graph.intern(std::move(node));
  }
  if (old.kind == Kind::Loop) {
    // The operands come in threes, around what is carried.
    for (std::size_t i = 0; i < node.operands.size(); ++i)
      node.operands[i] = convert(graph, node.operands[i], node.operands[i - i % 3 + 1]->dtype);
  }
  const bool is_leaf = node.operands.empty() && old.kind != Kind::Carried;
  if (!is_half(old.dtype) || is_leaf) return graph.intern(std::move(node));

  node.dtype = DType::F32;
  if (old.kind == Kind::Reindex || old.kind == Kind::Table) {
    node.dtype = node.operands[0]->dtype;
  } else if (old.kind == Kind::Concat) {
    const auto keeps_type = [&](Value piece) { return piece->dtype == old.dtype; };
    if (std::ranges::all_of(node.operands, keeps_type)) node.dtype = old.dtype;
    for (Value& piece : node.operands) piece = convert(graph, piece, node.dtype);
  } else if (old.kind == Kind::Scatter) {
    if (is_updated_in_place(graph, node.operands[0])) node.dtype = old.dtype;
    for (Value& operand : std::span(node.operands).first(2)) operand = convert(graph, operand, node.dtype);
  }
  return graph.intern(std::move(node));
}

}  // namespace

ir::Graph widen_halves(const ir::Graph& graph) {
  ir::Graph wide = rebuild(graph, widen);
  const auto restore = [&](Value& value, Value original) {
    wide.locate(original->location);
    value = convert(wide, value, original->dtype);
  };
  for (std::size_t i = 0; i < wide.results.size(); ++i)
    restore(wide.results[i].value, graph.results[i].value);
  for (std::size_t i = 0; i < wide.overwrites.size(); ++i)
    restore(wide.overwrites[i].value, graph.overwrites[i].value);
  return wide;
}

}  // namespace tidemill::passes
