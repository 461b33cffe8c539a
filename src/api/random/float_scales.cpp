#include "api/random/float_scales.h"

#include <algorithm>
#include <cmath>
#include <ranges>

namespace tidemill::random {
namespace {

using ir::Kind;
using ir::Op;
using ir::Value;

/// A tenth of the mean keeps every value of a palette, which ends near five deviations, above zero.
constexpr double kGainSpread = 0.1;
constexpr double kBiasDeviation = 0.05;

/// The value behind any views and casts.
Value origin(Value x) {
  while (x->kind == Kind::Reindex || x->is(Op::Cast)) x = x->operands[0];
  return x;
}

/// Programs that take their weights as arguments do not say which those are. In a product, it is the
/// argument that meets something computed, or else the right-hand one.
bool is_coefficients(const ir::Node& product, int side) {
  const Kind other = origin(product.operands[1 - side])->kind;
  if (origin(product.operands[side])->kind == Kind::Weight) return true;
  if (other == Kind::Input) return side == 1;
  return other != Kind::Weight && other != Kind::Literal;
}

bool is_multiple_of(Value exponent, double step) {
  const Value constant = origin(exponent);
  const double* number = std::get_if<double>(&constant->number);
  return constant->kind == Kind::Splat && number != nullptr && std::fmod(*number, step) == 0;
}

/// The operand that must be positive for the node to be finite.
Value sign_sensitive_operand(const ir::Node& node) {
  if (node.is(Op::Sqrt) || node.is(Op::Log)) return node.operands[0];
  if (node.is(Op::Pow) && !is_multiple_of(node.operands[1], 1)) return node.operands[0];
  return node.is(Op::Div) || node.is(Op::Rem) ? node.operands[1] : nullptr;
}

/// Whether the node is positive if its float operands are, and may well not be otherwise.
bool passes_signs(const ir::Node& node) {
  // Going on through the products of a network would make all its layers positive, and their sums explode.
  const auto is_source = [](Value x) { return origin(x)->operands.empty(); };
  if (node.kind == Kind::Contract) return std::ranges::all_of(node.operands, is_source);
  if (node.kind != Kind::Elementwise) return node.kind != Kind::Attention;
  if (node.op == Op::Mul) return origin(node.operands[0]) != origin(node.operands[1]);
  if (node.op == Op::Pow) return !is_multiple_of(node.operands[1], 2);
  return node.op == Op::Cast || node.op == Op::Add || node.op == Op::Div || node.op == Op::Min ||
         node.op == Op::Select;
}

bool is_vector(Value x) {
  return std::ranges::count_if(x->shape, [](const ir::Expr& size) { return size != 1; }) <= 1;
}

}  // namespace

FloatScales::FloatScales(const ir::Graph& graph, std::span<const std::int64_t> symbols)
    : uses_(graph.nodes().size()) {
  const std::vector<bool> live = ir::live_nodes(graph);
  for (const ir::Node& node : std::views::reverse(graph.nodes())) {
    if (!live[node.id] || !is_float(node.dtype)) continue;
    note_role(node, symbols);
    note_signs(node);
  }
}

void FloatScales::note_role(const ir::Node& node, std::span<const std::int64_t> symbols) {
  const Uses own = uses_[node.id];
  const bool is_view = node.kind == Kind::Reindex || node.kind == Kind::Concat || node.is(Op::Cast);
  for (int i = 0; i < std::ssize(node.operands); ++i) {
    Uses& uses = uses_[node.operands[i]->id];
    uses.is_factor |= is_view ? own.is_factor : node.is(Op::Mul);
    uses.is_summand |= is_view ? own.is_summand : node.is(Op::Add) || node.is(Op::Sub);
    if (is_view) uses.fan_in = std::max(uses.fan_in, own.fan_in);
    if (node.kind == Kind::Contract && is_coefficients(node, i)) {
      uses.fan_in = std::max(uses.fan_in, node.operands[i]->shape.back().evaluate(symbols));
    }
  }
}

void FloatScales::note_signs(const ir::Node& node) {
  if (const Value operand = sign_sensitive_operand(node)) uses_[operand->id].must_be_positive = true;
  if (!uses_[node.id].must_be_positive || !passes_signs(node)) return;
  for (const Value operand : node.operands) uses_[operand->id].must_be_positive = true;
}

Normal FloatScales::choose(Value source) const {
  const Uses& uses = uses_[source->id];
  // A power of two, so that tensors of similar fan-in share a pool.
  const double scale = std::exp2(-std::ceil(std::log2(std::max<std::int64_t>(uses.fan_in, 1)) / 2));
  if (uses.must_be_positive || (is_vector(source) && uses.is_factor && uses.fan_in == 0)) {
    return {scale, scale * kGainSpread};
  }
  const bool is_bias = is_vector(source) && uses.is_summand && source->kind == Kind::Weight;
  return {0, is_bias ? kBiasDeviation : scale};
}

}  // namespace tidemill::random
