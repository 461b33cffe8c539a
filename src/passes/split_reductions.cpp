#include "passes/passes.h"

#include <algorithm>
#include <limits>

namespace tidemill::passes {
namespace {

using ir::Expr;
using ir::Index;
using ir::Op;
using ir::Shape;
using ir::Value;

constexpr std::int64_t kFewResults = 15;
constexpr std::int64_t kLong = 1 << 17;
constexpr std::int64_t kParts = 256;

double identity_of(Op op) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  return op == Op::Add ? 0 : op == Op::Mul ? 1 : op == Op::Min ? kInfinity : -kInfinity;
}

/// The parts come first, so that neighbouring results stay neighbours in the first reduction.
Value split(ir::Graph& graph, const ir::Node& node, const Expr& length) {
  Shape shape = node.shape;
  shape.push_back(length);
  const Value flat = graph.reshape(node.operands[0], shape);
  shape.back() = ir::ceil_div(length, kParts);
  shape.insert(shape.begin(), kParts);
  const Index axes = ir::axes_of(shape);
  Index map(axes.begin() + 1, axes.end());
  map.back() = map.back() + axes[0] * shape.back();
  const Value parts = graph.reindex_padded(flat, shape, map, identity_of(node.op));
  const Value partial = graph.reduce(
      node.op, parts, 1, flat->dtype == DType::F64 || node.dtype == DType::F64 ? DType::F64 : DType::F32);

  shape = node.shape;
  shape.emplace_back(kParts);
  map = ir::axes_of(shape);
  std::ranges::rotate(map, map.end() - 1);
  return graph.reduce(node.op, graph.reindex(partial, shape, map), 1, node.dtype);
}

}  // namespace

ir::Graph split_reductions(const ir::Graph& graph) {
  return ir::rebuild(graph, [](ir::Graph& rebuilt, const ir::Node&, ir::Node node) {
    if (node.kind == ir::Kind::Reduce && is_float(node.dtype) &&
        ir::provably_le(ir::element_count(node.shape), kFewResults)) {
      const Expr length = ir::element_count(std::span(node.operands[0]->shape).last(node.slot));
      if (length.range().high >= kLong) return split(rebuilt, node, length);
    }
    return rebuilt.intern(std::move(node));
  });
}

}  // namespace tidemill::passes
