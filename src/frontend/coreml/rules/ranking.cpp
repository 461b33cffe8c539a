// Ops that depend on the order of elements, or pick the best of them.

#include <limits>

#include "frontend/coreml/rules.h"
#include "ops/control.h"
#include "ops/indexing.h"
#include "ops/reductions.h"
#include "ops/sorting.h"
#include "ops/views.h"

namespace tidemill::frontend::coreml {
namespace {

using ir::Op;

/// The positions of the first `count` elements in the op's order.
Array order(const Call& c, const Expr& count) {
  return argsort(c.tensor("x"), c.integer("axis", -1), !c.flag("ascending"), count);
}

Results argsort(const Call& c) {
  return {convert(order(c, c.tensor("x").size(c.integer("axis", -1))), DType::I32)};
}

Results topk(const Call& c) {
  const Array x = c.tensor("x");
  const std::int64_t axis = c.integer("axis", -1);
  const Expr k = c.has("k") ? c.sizes("k", 1)[0] : 1;
  const Array places = order(c, k == -1 ? x.size(axis) : k);
  const DType index_type = c.dtype("output_indices_dtype", "int32");
  c.ignore("sort");
  if (!c.flag("return_indices", true)) return {take_along(x, axis, places)};
  return {take_along(x, axis, places), convert(places, index_type)};
}

Results cumsum(const Call& c) {
  const std::int64_t axis = c.integer("axis", 0);
  const auto oriented = [&](Array x) { return c.flag("reverse") ? flip(x, {axis}) : x; };
  Array x = oriented(c.tensor("x"));
  if (c.flag("exclusive"))
    x = rounded(where(equal(positions_along(x, axis), 0), 0, roll(x, axis, 1)), x.dtype());
  return {oriented(scan(Op::Add, x, axis, x.dtype()))};
}

Results classify(const Call& c) {
  const auto& labels = c.one<Labels>("classes");
  const Array probabilities =
      reshape(convert(c.tensor("probabilities"), DType::F32), {std::ssize(labels.names)});
  return {Verdict{arg_extreme(Op::Max, probabilities, 0, false), labels, true},
          Verdict{probabilities, labels, false}};
}

/// Rows [n, count] of x[n, B, k].
Array take_rows(Array x, Array rows) {
  return gather(x, select_slices(x, 1, rows, ops::Negative::Refused, 1));
}

/// The intersection over the union of boxes [..., 4], each its centre and then its size.
Array overlap(Array a, Array b) {
  const auto edge = [](Array box, int axis, double side) {
    return select(box, -1, axis) + side * select(box, -1, axis + 2);
  };
  const auto shared = [&](int axis) {
    return maximum(
        minimum(edge(a, axis, 0.5), edge(b, axis, 0.5)) - maximum(edge(a, axis, -0.5), edge(b, axis, -0.5)),
        0);
  };
  const auto area = [](Array box) { return select(box, -1, 2) * select(box, -1, 3); };
  const Array both = shared(0) * shared(1);
  return both / (area(a) + area(b) - both);
}

/// The boxes [n, max_boxes] that survive, best first, and then -1. Each trip keeps the best box that is left.
Array surviving_boxes(const Call& c, Array boxes, Array scores) {
  constexpr double kNever = -std::numeric_limits<double>::infinity();
  const Array best_score = reduce(Op::Max, scores, {{2}, false}, DType::F32);
  const Array classes = arg_extreme(Op::Max, scores, 2, false);
  const Array number = positions_along(best_score, 1);
  const auto any = [](Array flags, const ops::Axes& axes) {
    return reduce(Op::Max, flags, {axes}, DType::Bool);
  };
  // As in Core ML, the best box of all is kept even if it is below the threshold.
  const Array candidates = greater_equal(best_score, c.real("score_threshold", kNever)) |
                           equal(number, arg_extreme(Op::Max, best_score, 1, true));
  const Expr most = c.positive("max_boxes");
  const double threshold = c.real("iou_threshold");
  const bool per_class = c.flag("per_class_suppression");
  const Array none = ops::full(c.graph(), DType::I64, -1.0, {boxes.size(0), most});
  return ops::loop(
      c.graph(), most, {}, {candidates, none}, [&](const Expr& trip, const ops::Arrays& carried) {
        const Array left = carried[0];
        const Array floored = maximum(best_score, std::numeric_limits<float>::lowest());
        const Array best = arg_extreme(Op::Max, where(left, floored, kNever), 1, true);
        Array suppressed = greater(overlap(boxes, take_rows(boxes, best)), threshold);
        if (per_class) suppressed = suppressed & equal(classes, take_along(classes, 1, best));
        const Array rest = left & ~suppressed & not_equal(number, best);
        return ops::Trip{{rest, replace_slice(carried[1], 1, {trip, 1}, where(any(left, {1}), best, -1))},
                         any(rest, {0, 1})};
      })[1];
}

/// Since iOS 17 the boxes run along the last axis, and their count is no result.
Results non_maximum_suppression(const Call& c) {
  const bool is_new = c.opset() >= 17;
  const auto oriented = [&](Array x) { return is_new ? transpose(x, 1, 2) : x; };
  const Array boxes = oriented(c.tensor("boxes")), scores = oriented(c.tensor("scores"));
  if (boxes.rank() != 3 || scores.rank() != 3 || boxes.size(2) != 4)
    fail("boxes {} and scores {} have the wrong shapes", c.tensor("boxes").shape_string(),
         c.tensor("scores").shape_string());
  c.graph().require_equal(boxes.size(1), scores.size(1), "boxes and scores differ in number");
  const Array kept = surviving_boxes(c, boxes, scores);
  const Array is_box = greater_equal(kept, 0);
  const auto take = [&](Array x) {
    return oriented(rounded(where(unsqueeze(is_box, {2}), take_rows(x, maximum(kept, 0)), 0), x.dtype()));
  };
  Results results{take(boxes), take(scores), convert(kept, DType::I32)};
  if (!is_new) results.emplace_back(sum(convert(is_box, DType::I32), {{1}, false}));
  return results;
}

}  // namespace

Rules ranking_rules() {
  return {{"argsort", argsort},
          {"topk", topk},
          {"cumsum", cumsum},
          {"classify", classify},
          {"non_maximum_suppression", non_maximum_suppression}};
}

}  // namespace tidemill::frontend::coreml
