#include <algorithm>
#include <limits>

#include "ir/views.h"
#include "passes/passes.h"

namespace tidemill::passes {
namespace {

using ir::Expr;
using ir::Kind;
using ir::Op;
using ir::Shape;
using ir::Value;

/// The parts of softmax(scale * q . k + mask), which are all values of the graph being read.
struct Probabilities {
  Shape shape;
  Value scores = nullptr;  ///< The Contract of q and k.
  Value scale = nullptr;   ///< Has one element, or is a splat.
  bool scale_divides = false;
  Value mask = nullptr;
  /// Unless null, the mask is not added, but is chosen over the scores where this is `mask_when`.
  Value condition = nullptr;
  bool mask_when = true;
};

bool may_be_held_in_f32(DType dtype) { return dtype == DType::F32 || is_half(dtype); }

bool same_matrices(Value a, Value b) {
  return a->rank() >= 2 && b->rank() >= 2 &&
         std::equal(a->shape.end() - 2, a->shape.end(), b->shape.end() - 2);
}

/// The one number that `x` repeats, as a splat or a tensor of one element. Null if it has several.
Value lone_number(Value x) {
  x = behind_views(x);
  return x->kind == Kind::Splat || element_count(x->shape) == 1 ? x : nullptr;
}

/// Matches backward from the second product. Whatever it passes over must have no other use, or the scores
/// would have to be computed anyway.
class Matcher {
 public:
  explicit Matcher(const ir::Graph& graph) : uses_(graph.nodes().size()) {
    const std::vector<bool> live = live_nodes(graph);
    for (const ir::Node& node : graph.nodes()) {
      if (!live[node.id]) continue;
      for (const Value operand : node.operands) ++uses_[operand->id];
    }
    for (const ir::Port& result : graph.results) ++uses_[result.value->id];
    for (const ir::Graph::Overwrite& overwrite : graph.overwrites) ++uses_[overwrite.value->id];
  }

  std::optional<Probabilities> match(const ir::Node& product) const {
    if (product.kind != Kind::Contract || product.dtype == DType::F64) return std::nullopt;
    const Value logits = softmax_input(skip_conversions(product.operands[0]));
    if (!logits) return std::nullopt;
    Probabilities found{logits->shape};
    // A softmax reads its input twice.
    const Value x = skip_conversions(logits, 2);
    if (!x || !(x->is(Op::Add) || x->is(Op::Select))) return match_scores(x, found);
    if (x->is(Op::Select)) found.condition = x->operands[0];
    const auto sides = std::span(x->operands).last(2);
    for (const int side : {0, 1}) {
      found.mask = sides[1 - side];
      found.mask_when = side == 1;
      if (found.mask->dtype == DType::F64) continue;
      if (auto whole = match_scores(skip_conversions(sides[side]), found)) return whole;
    }
    return std::nullopt;
  }

 private:
  bool is_private(Value x, int uses = 1) const {
    return uses_[x->id] == uses && may_be_held_in_f32(x->dtype);
  }

  /// Passes over casts, and reshapes that only regroup the batch. Null if a value on the way is shared.
  Value skip_conversions(Value x, int uses = 1) const {
    for (; is_private(x, uses); x = x->operands[0], uses = 1) {
      if (!x->is(Op::Cast) && !(is_reshape(x) && same_matrices(x, x->operands[0]))) return x;
    }
    return nullptr;
  }

  /// Whether `spread` holds, all along each row, that row of `x` reduced by `op`, or else its reciprocal.
  bool is_row_reduction(Value spread, Op op, Value x, bool inverted = false) const {
    ir::Index index = axes_of(spread->shape);
    for (; is_private(spread); spread = spread->operands.back()) {
      if (inverted && spread->is(Op::Div) && spread->operands[0]->kind == Kind::Splat &&
          spread->operands[0]->number == ir::Number(1.0)) {
        inverted = false;
        continue;
      }
      if (!is_view(spread)) break;
      index = composed(spread->map, index);
    }
    return !inverted && is_private(spread) && spread->kind == Kind::Reduce && spread->op == op &&
           spread->slot == 1 && spread->operands[0] == x && index == axes_of(spread->shape);
  }

  /// The x of exp(x - max(x)) / sum(exp(x - max(x))), along the last axis. Null for anything else.
  Value softmax_input(Value quotient) const {
    if (!quotient || !(quotient->is(Op::Div) || quotient->is(Op::Mul))) return nullptr;
    const Value weights = quotient->operands[0];
    if (!weights->is(Op::Exp) || !is_private(weights, 2) ||
        !is_row_reduction(quotient->operands[1], Op::Add, weights, quotient->is(Op::Mul))) {
      return nullptr;
    }
    const Value shifted = weights->operands[0];
    if (!shifted->is(Op::Sub) || !is_private(shifted)) return nullptr;
    const Value x = shifted->operands[0];
    return is_row_reduction(shifted->operands[1], Op::Max, x) ? x : nullptr;
  }

  std::optional<Probabilities> match_scores(Value x, Probabilities found) const {
    if (x && (x->is(Op::Mul) || x->is(Op::Div))) {
      const int side = x->is(Op::Mul) && lone_number(x->operands[0]) ? 0 : 1;
      found.scale = lone_number(x->operands[side]);
      found.scale_divides = x->is(Op::Div);
      x = found.scale && found.scale->dtype != DType::F64 ? skip_conversions(x->operands[1 - side]) : nullptr;
    }
    if (!x || x->kind != Kind::Contract) return std::nullopt;
    found.scores = x;
    return found;
  }

  std::vector<int> uses_;
};

Value build_scale(ir::Graph& graph, Value number, bool divides) {
  const Value one = graph.splat(DType::F32, 1.0);
  if (!number) return one;
  const Value scalar =
      number->kind == Kind::Splat ? graph.splat(number->dtype, number->number) : graph.reshape(number, {});
  return divides ? graph.elementwise(Op::Div, {one, scalar}, DType::F32) : scalar;
}

/// NaN stands for a score that is kept. A NaN that replaces one becomes infinity, which spoils its row as
/// well.
Value replacing_mask(ir::Graph& graph, Value condition, bool mask_when, Value mask) {
  const auto all = [&](double number) { return graph.splat(DType::F32, number, mask->shape); };
  const auto choose = [&](Value when, Value a, Value b) {
    return graph.elementwise(Op::Select, {when, a, b}, DType::F32);
  };
  const Value is_number = graph.elementwise(Op::Equal, {mask, mask}, DType::Bool);
  const Value replaced = choose(is_number, mask, all(std::numeric_limits<double>::infinity()));
  const Value kept = all(std::numeric_limits<double>::quiet_NaN());
  return mask_when ? choose(condition, replaced, kept) : choose(condition, kept, replaced);
}

/// `moved` gives the new graph's value for each of the old one's.
Value build_attention(ir::Graph& graph, const Probabilities& found, const ir::Node& product,
                      const std::vector<Value>& moved) {
  const auto in_new_graph = [&](Value x) { return x ? moved[x->id] : nullptr; };
  // The softmax's batch axes are the program's own, where the products' may have been merged.
  const auto rebatched = [&](Value x) {
    Shape shape = found.shape;
    std::copy(x->shape.end() - 2, x->shape.end(), shape.end() - 2);
    return graph.reshape(in_new_graph(x), std::move(shape));
  };
  const Value q = rebatched(found.scores->operands[0]);
  const Value k = rebatched(found.scores->operands[1]);
  const Value v = graph.transposed(rebatched(product.operands[1]));
  const Value scale = build_scale(graph, in_new_graph(found.scale), found.scale_divides);
  Value mask = found.mask ? rebatched(found.mask) : nullptr;
  if (mask && found.condition)
    mask = replacing_mask(graph, rebatched(found.condition), found.mask_when, mask);
  const double masked_row = std::numeric_limits<double>::quiet_NaN();
  return graph.reshape(
      graph.attention(q, k, v, scale, mask, product.dtype, masked_row, found.condition != nullptr),
      product.shape);
}

}  // namespace

ir::Graph recognize_attention(const ir::Graph& graph) {
  const Matcher matcher(graph);
  std::vector<Value> moved(graph.nodes().size());
  return rebuild(graph, [&](ir::Graph& result, const ir::Node& node, ir::Node copy) {
    const std::optional<Probabilities> found = matcher.match(node);
    return moved[node.id] =
               found ? build_attention(result, *found, node, moved) : result.intern(std::move(copy));
  });
}

}  // namespace tidemill::passes
