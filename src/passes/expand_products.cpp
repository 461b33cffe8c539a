#include "passes/passes.h"

#include <algorithm>
#include <limits>

#include "ir/views.h"

namespace tidemill::passes {
namespace {

using ir::Graph;
using ir::Index;
using ir::Op;
using ir::Shape;
using ir::Value;

bool is_f64(Value x) { return x->rank() > 0 && x->dtype == DType::F64; }

/// The value behind views, gathers and casts, and where each element lies in it.
std::pair<Value, ir::Expr> as_stored(Value x) {
  constexpr int kMostViews = 16;
  Index index = ir::axes_of(x->shape);
  for (int i = 0; i < kMostViews && ((x->kind == ir::Kind::Reindex && !x->padded) || x->is(Op::Cast)); ++i) {
    if (x->kind == ir::Kind::Reindex) index = composed(x->map, index);
    x = x->operands[0];
  }
  return {x, ir::flatten(index, x->shape)};
}

/// Whether packing would cost more than it saves, because nothing that is packed would be used again.
bool is_thin(const ir::Node& node) {
  constexpr int kTiny = 4;
  const Value b = node.operands[1];
  const int rank = node.rank();
  const ir::Expr& rows = node.shape[rank - 2];
  const ir::Expr& depth = b->shape.back();
  constexpr int kLong = 256;
  const bool is_large = ir::provably_le(kLong, rows) && ir::provably_le(kLong, node.shape.back());
  if (ir::provably_le(depth, is_large ? 1 : kTiny)) return true;
  if (rows != 1) return false;
  const auto [source, offset] = as_stored(b);
  // A weight is packed once for all calls.
  if (source->kind == ir::Kind::Weight || source->kind == ir::Kind::Literal) return false;
  for (int axis = 0; axis < rank - 2; ++axis) {
    if (node.shape[axis] != 1 && !offset.uses_axis(axis)) return false;
  }
  // A matrix in f32 is multiplied where it lies, and so are weights that lie along a long sum. What is left
  // are the windows of a depthwise convolution.
  if (source->dtype == DType::F32 &&
      ir::provably_le(ir::element_count(b->shape), ir::element_count(source->shape)))
    return false;
  constexpr int kShort = 31;
  const bool streams =
      !ir::provably_le(depth, kShort) && !(offset - ir::Expr::axis(rank - 1, depth)).uses_axis(rank - 1);
  return !streams && node.shape.back() != 1;
}

/// `x` over one more axis, on which it does not depend.
Value spread(Graph& graph, Value x, int position, const ir::Expr& size) {
  Shape shape = x->shape;
  shape.insert(shape.begin() + position, size);
  Index map = ir::axes_of(shape);
  map.erase(map.begin() + position);
  return graph.reindex(x, std::move(shape), std::move(map));
}

Value product(Graph& graph, Value a, Value b, DType dtype) {
  const int rows = a->rank() - 2;
  const Value left = spread(graph, a, rows + 1, b->shape[rows]);
  const bool in_f64 = dtype == DType::F64 || is_f64(a) || is_f64(b);
  const Value terms = graph.elementwise(Op::Mul, {left, spread(graph, b, rows, a->shape[rows])},
                                        in_f64 ? DType::F64 : DType::F32);
  return graph.reduce(Op::Add, terms, 1, dtype);
}

/// `wide` is the type of the scores: f32 or f64.
Value attention(Graph& graph, const ir::Node& node, DType wide) {
  const auto apply = [&](Op op, std::vector<Value> operands) {
    return graph.elementwise(op, std::move(operands), wide);
  };
  const auto multiply = [&](Value a, Value b, DType dtype) {
    return wide == DType::F64 ? product(graph, a, b, dtype) : graph.contract(a, b, dtype);
  };
  const auto along_rows = [&](Value x, const ir::Expr& size) { return spread(graph, x, x->rank(), size); };
  const std::vector<Value>& operands = node.operands;
  Value scores = multiply(operands[0], operands[1], wide);
  const ir::Expr keys = scores->shape.back();
  scores = apply(Op::Mul, {scores, graph.reindex(operands[3], scores->shape, {})});
  if (node.slot == ir::kReplacesScores) {
    const Value replaces = graph.elementwise(Op::Equal, {operands[4], operands[4]}, DType::Bool);
    scores = apply(Op::Select, {replaces, operands[4], scores});
  } else if (operands.size() > 4) {
    scores = apply(Op::Add, {scores, operands[4]});
  }
  const Value peak = graph.reduce(Op::Max, scores, 1, wide);
  const Value powers = apply(Op::Exp, {apply(Op::Sub, {scores, along_rows(peak, keys)})});
  const Value weights = apply(Op::Div, {powers, along_rows(graph.reduce(Op::Add, powers, 1, wide), keys)});
  const Value lowest = graph.splat(wide, -std::numeric_limits<double>::infinity(), peak->shape);
  const Value masked = graph.elementwise(Op::Equal, {peak, lowest}, DType::Bool);
  const Value kept =
      apply(Op::Select, {along_rows(masked, keys), graph.splat(wide, node.number, scores->shape), weights});
  return multiply(kept, graph.transposed(operands[2]), node.dtype);
}

}  // namespace

Graph expand_attention(const Graph& graph, bool (*has_kernel)(const ir::Node&)) {
  return ir::rebuild(graph, [&](Graph& rebuilt, const ir::Node&, ir::Node node) {
    if (node.kind == ir::Kind::Attention && !has_kernel(node)) return attention(rebuilt, node, DType::F32);
    return rebuilt.intern(std::move(node));
  });
}

Graph expand_products(const Graph& graph) {
  return ir::rebuild(graph, [](Graph& rebuilt, const ir::Node&, ir::Node node) {
    const bool in_f64 = node.dtype == DType::F64 || std::ranges::any_of(node.operands, is_f64);
    if (node.kind == ir::Kind::Contract && (in_f64 || is_thin(node)))
      return product(rebuilt, node.operands[0], node.operands[1], node.dtype);
    if (in_f64 && node.kind == ir::Kind::Attention) return attention(rebuilt, node, DType::F64);
    return rebuilt.intern(std::move(node));
  });
}

}  // namespace tidemill::passes
