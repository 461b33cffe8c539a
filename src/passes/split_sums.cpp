#include "passes/passes.h"

#include <algorithm>

namespace tidemill::passes {
namespace {

using ir::Expr;
using ir::Index;
using ir::Op;
using ir::Shape;
using ir::Value;

/// [..., length] becomes [parts, ..., part]. The parts come first, so that neighbouring results stay
/// neighbours.
std::pair<Shape, Index> cut_map(Shape shape, const Expr& parts, const Expr& part) {
  shape.back() = part;
  shape.insert(shape.begin(), parts);
  const Index axes = ir::axes_of(shape);
  Index map(axes.begin() + 1, axes.end());
  map.back() = map.back() + axes[0] * part;
  return {shape, map};
}

Value combine_parts(ir::Graph& graph, Op op, Value partial, DType dtype) {
  Shape shape = partial->shape;
  std::ranges::rotate(shape, shape.begin() + 1);
  Index map = ir::axes_of(shape);
  std::ranges::rotate(map, map.end() - 1);
  return graph.reduce(op, graph.reindex(partial, shape, map), 1, dtype);
}

/// `reduce` is given a function that cuts an operand's last axis into parts. What is left over is a part of
/// its own, since padding would slow all the others.
using Reducer = std::function<Value(const std::function<Value(Value)>& cut)>;
Value reduce_parts(ir::Graph& graph, const Expr& length, const Expr& part, const Reducer& reduce) {
  const auto some = [&](const Expr& start, const Expr& parts, const Expr& each) {
    return reduce([&](Value x) {
      auto [shape, map] = cut_map(x->shape, parts, each);
      map.back() = map.back() + start;
      return graph.reindex(x, std::move(shape), std::move(map));
    });
  };
  std::vector<Value> pieces{some(0, length / part, part)};
  if (length % part != 0) pieces.push_back(some(length / part * part, 1, length % part));
  return graph.concat(pieces, 0);
}

Value split_reduction(ir::Graph& graph, const ir::Node& node) {
  constexpr std::int64_t kFewResults = 15;
  constexpr std::int64_t kLong = 1 << 17;
  constexpr std::int64_t kParts = 256;
  const Value x = node.operands[0];
  const Expr length = ir::element_count(std::span(x->shape).last(node.slot));
  if (!is_float(node.dtype) || !ir::provably_le(ir::element_count(node.shape), kFewResults) ||
      length.range().high < kLong)
    return nullptr;
  Shape flat = node.shape;
  flat.push_back(length);
  // Parts of whole vectors have no slow ends.
  const Expr part = ir::max(ir::ceil_div(length, kParts * 64), 1) * 64;
  const DType wide = x->dtype == DType::F64 || node.dtype == DType::F64 ? DType::F64 : DType::F32;
  const Value partial = reduce_parts(graph, length, part, [&](const auto& cut) {
    return graph.reduce(node.op, cut(graph.reshape(x, flat)), 1, wide);
  });
  return combine_parts(graph, node.op, partial, node.dtype);
}

Value split_product(ir::Graph& graph, const ir::Node& node) {
  constexpr std::int64_t kShortSide = 128;
  constexpr std::int64_t kLong = 1 << 14;
  constexpr std::int64_t kMostParts = 128;
  const Expr& depth = node.operands[0]->shape.back();
  const Expr rows = ir::element_count(std::span(node.shape).first(node.rank() - 1));
  if (!ir::provably_le(kLong, depth) || !ir::provably_le(rows, kShortSide) ||
      !ir::provably_le(node.shape.back(), kShortSide))
    return nullptr;
  const Expr part = ir::ceil_div(depth, kMostParts * 1024) * 1024;
  const Value partial = reduce_parts(graph, depth, part, [&](const auto& cut) {
    const Value a = cut(node.operands[0]);
    return graph.contract(a, cut(node.operands[1]), DType::F32);
  });
  return combine_parts(graph, Op::Add, partial, node.dtype);
}

}  // namespace

ir::Graph split_sums(const ir::Graph& graph) {
  return ir::rebuild(graph, [](ir::Graph& rebuilt, const ir::Node&, ir::Node node) {
    const Value split = node.kind == ir::Kind::Reduce     ? split_reduction(rebuilt, node)
                        : node.kind == ir::Kind::Contract ? split_product(rebuilt, node)
                                                          : nullptr;
    return split ? split : rebuilt.intern(std::move(node));
  });
}

}  // namespace tidemill::passes
