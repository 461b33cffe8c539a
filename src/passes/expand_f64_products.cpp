#include "passes/passes.h"

#include <algorithm>
#include <limits>

namespace tidemill::passes {
namespace {

using ir::Graph;
using ir::Index;
using ir::Op;
using ir::Shape;
using ir::Value;

/// `x` over one more axis, on which it does not depend.
Value spread(Graph& graph, Value x, int position, const ir::Expr& size) {
  Shape shape = x->shape;
  shape.insert(shape.begin() + position, size);
  Index map = ir::axes_of(shape);
  map.erase(map.begin() + position);
  return graph.reindex(x, std::move(shape), std::move(map));
}

Value transposed(Graph& graph, Value x) {
  Shape shape = x->shape;
  std::swap(shape.back(), shape.end()[-2]);
  Index map = ir::axes_of(shape);
  std::swap(map.back(), map.end()[-2]);
  return graph.reindex(x, std::move(shape), std::move(map));
}

Value product(Graph& graph, Value a, Value b, DType dtype) {
  const int rows = a->rank() - 2;
  const Value left = spread(graph, a, rows + 1, b->shape[rows]);
  const Value terms = graph.elementwise(Op::Mul, {left, spread(graph, b, rows, a->shape[rows])}, DType::F64);
  return graph.reduce(Op::Add, terms, 1, dtype);
}

Value attention(Graph& graph, const ir::Node& node) {
  const auto apply = [&](Op op, std::vector<Value> operands) {
    return graph.elementwise(op, std::move(operands), DType::F64);
  };
  const auto along_rows = [&](Value x, const ir::Expr& size) { return spread(graph, x, x->rank(), size); };
  const std::vector<Value>& operands = node.operands;
  Value scores = product(graph, operands[0], operands[1], DType::F64);
  const ir::Expr keys = scores->shape.back();
  scores = apply(Op::Mul, {scores, graph.reindex(operands[3], scores->shape, {})});
  if (operands.size() > 4) scores = apply(Op::Add, {scores, operands[4]});
  const Value peak = graph.reduce(Op::Max, scores, 1, DType::F64);
  const Value powers = apply(Op::Exp, {apply(Op::Sub, {scores, along_rows(peak, keys)})});
  const Value weights =
      apply(Op::Div, {powers, along_rows(graph.reduce(Op::Add, powers, 1, DType::F64), keys)});
  const Value lowest = graph.splat(DType::F64, -std::numeric_limits<double>::infinity(), peak->shape);
  const Value masked = graph.elementwise(Op::Equal, {peak, lowest}, DType::Bool);
  const Value kept = apply(
      Op::Select, {along_rows(masked, keys), graph.splat(DType::F64, node.number, scores->shape), weights});
  return product(graph, kept, transposed(graph, operands[2]), node.dtype);
}

}  // namespace

Graph expand_f64_products(const Graph& graph) {
  return ir::rebuild(graph, [](Graph& rebuilt, const ir::Node&, ir::Node node) {
    const bool in_f64 = node.dtype == DType::F64 || std::ranges::any_of(node.operands, [](Value x) {
                          return x->rank() > 0 && x->dtype == DType::F64;
                        });
    if (in_f64 && node.kind == ir::Kind::Contract)
      return product(rebuilt, node.operands[0], node.operands[1], node.dtype);
    if (in_f64 && node.kind == ir::Kind::Attention) return attention(rebuilt, node);
    return rebuilt.intern(std::move(node));
  });
}

}  // namespace tidemill::passes
