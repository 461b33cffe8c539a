#include "ops/gradients.h"

#include <algorithm>
#include <map>
#include <set>

#include "ops/arithmetic.h"
#include "ops/products.h"
#include "ops/reductions.h"
#include "ops/views.h"
#include "support/error.h"

namespace tidemill::ops {
namespace {

using ir::Kind;
using ir::Op;

/// `position` as a lookup in a table that is no larger than the axes that it uses.
Expr as_lookup(ir::Graph& graph, const Expr& position, const Shape& shape, const Expr& limit) {
  Shape used = shape;
  for (int axis = 0; axis < std::ssize(used); ++axis) {
    if (!position.uses_axis(axis)) used[axis] = 1;
  }
  return graph.lookup(graph.position(position, used), broadcast_index(used, axes_of(shape)), limit, false);
}

Array through_reindex(const ir::Node& node, Array gradient) {
  const Shape& source = node.operands[0]->shape;
  if (ir::is_reshape(&node)) return reshape(gradient, source);
  ensure(!node.padded, "no gradient goes through padding");
  const bool looks_up = node.operands.size() > 1;
  if (source.size() <= node.shape.size() && node.map == broadcast_index(source, axes_of(node.shape)) &&
      std::ranges::equal(source, std::span(node.shape).last(source.size()),
                         [](const Expr& from, const Expr& to) { return from == 1 || from == to; })) {
    return sum_to_shape(gradient, source);
  }
  ir::Graph& graph = gradient.graph();
  Index map = node.map;
  // Only a map that looks something up may send two elements to one place.
  if (!looks_up) map.back() = as_lookup(graph, map.back(), node.shape, source.back());
  return gradient.with(
      graph.scatter(graph.splat(gradient.dtype(), 0.0, source), gradient.value(), map, Op::Add));
}

/// Absent where nothing flows.
Array through_elementwise(const ir::Node& node, int operand, Array gradient) {
  const Array own = gradient.with(node.operands[operand]);
  const Array other = gradient.with(node.operands[node.operands.size() == 2 ? 1 - operand : 0]);
  switch (node.op) {
    case Op::Cast:
    case Op::Add: return gradient;
    case Op::Neg: return -gradient;
    case Op::Sub: return operand == 0 ? gradient : -gradient;
    case Op::Abs: return gradient * sign(own);
    case Op::Mul: return gradient * other;
    case Op::Div: return operand == 0 ? gradient / other : -gradient * other / square(own);
    case Op::Rem: return operand == 0 ? gradient : -gradient * trunc(other / own);
    case Op::Min: return where(less(own, other), gradient, 0);
    case Op::Max: return where(greater(own, other), gradient, 0);
    case Op::Select: return operand == 1 ? where(other, gradient, 0) : where(other, 0, gradient);
    case Op::Floor:
    case Op::RoundEven: return {};
    default: fail("{} has no gradient", info(node.op).name);
  }
}

Array through(const ir::Node& node, int operand, Array gradient) {
  if (node.kind == Kind::Reindex) return through_reindex(node, gradient);
  if (node.kind == Kind::Elementwise) return through_elementwise(node, operand, gradient);
  ensure(node.kind == Kind::Reduce && node.op == Op::Add,
         "a gradient goes through views, arithmetic and sums");
  return broadcast_to(unsqueeze(gradient, axis_range(-node.slot, 0)), node.operands[0]->shape);
}

}  // namespace

Array pull_back(Array gradient, Array x, const std::function<Array(Array)>& formula) {
  ir::Graph& graph = x.graph();
  const DType dtype = working_type(x.dtype());
  // A copy, which the formula can neither fold away as a constant nor meet among its other operands.
  const ir::Value variable =
      graph.elementwise(Op::Add, {x.value(), graph.splat(dtype, -0.0, x.shape())}, dtype);
  const Array result = formula(x.with(variable));
  if (gradient.rank() != result.rank())
    fail("the gradient is {}, but the result is {}", gradient.shape_string(), result.shape_string());

  std::set<ir::Value> varies{variable};
  for (int id = variable->id + 1; id <= result.value()->id; ++id) {
    const ir::Node& node = graph.nodes()[id];
    if (is_float(node.dtype) &&
        std::ranges::any_of(node.operands, [&](ir::Value v) { return varies.contains(v); }))
      varies.insert(&node);
  }
  // By id, so that the last has heard from all its users.
  std::map<int, Array> pending{{result.value()->id, broadcast_to(convert(gradient, dtype), result.shape())}};
  while (!pending.empty()) {
    const auto next = pending.extract(std::prev(pending.end()));
    if (next.key() == variable->id) return next.mapped();
    const ir::Node& node = graph.nodes()[next.key()];
    for (int i = 0; i < std::ssize(node.operands); ++i) {
      const Array share = varies.contains(node.operands[i]) ? through(node, i, next.mapped()) : Array();
      if (!share) continue;
      Array& total = pending[node.operands[i]->id];
      total = total ? total + share : share;
    }
  }
  return full(graph, dtype, 0.0, x.shape());
}

Array sum_to_shape(Array gradient, const Shape& shape) {
  const int extra = gradient.rank() - static_cast<int>(shape.size());
  if (extra < 0) fail("cannot sum {} to {}", gradient.shape_string(), gradient.graph().str(shape));
  Axes axes = axis_range(0, gradient.rank());
  std::erase_if(axes, [&](std::int64_t axis) { return axis >= extra && shape[axis - extra] != 1; });
  return reshape(
      reduce(gradient.dtype() == DType::Bool ? Op::Max : Op::Add, gradient, {axes}, gradient.dtype()), shape);
}

AttentionGradients attention_gradients(const Attention& attention, Array gradient, Array result,
                                       Array logarithms) {
  const DType dtype = working_type(gradient.dtype());
  const Array shares = exp(masked_scores(attention) - unsqueeze(logarithms, {-1}));
  const Array by_scores =
      shares * (contract(gradient, attention.values, dtype) - sum(gradient * result, {{-1}}));
  const Array scale = scale_of(attention);
  return {matmul(by_scores, attention.keys, dtype) * scale,
          matmul(transpose(by_scores, -1, -2), attention.queries, dtype) * scale,
          matmul(transpose(shares, -1, -2), gradient, dtype), by_scores};
}

}  // namespace tidemill::ops
