// Losses and their gradients.

#include "ops/losses.h"

#include <algorithm>
#include <numbers>

#include "frontend/torch/operands.h"
#include "frontend/torch/rules.h"
#include "ops/activations.h"
#include "ops/control.h"
#include "ops/ctc.h"
#include "ops/indexing.h"
#include "ops/sorting.h"

namespace tidemill::frontend::torch {
namespace {

enum class Reduction : std::uint8_t { None, Mean, Sum };

Reduction reduction_at(const Call& c, int i) {
  if (c.integer(i) < 0 || c.integer(i) > 2) fail("the reduction {} is not known", c.integer(i));
  return static_cast<Reduction>(c.integer(i));
}

Array reduced_loss(const Call& c, int reduction_operand, Array losses) {
  const Reduction how = reduction_at(c, reduction_operand);
  if (how != Reduction::None)
    losses = (how == Reduction::Mean ? ops::mean : ops::sum)(losses, all_axes(losses, false));
  return rounded(losses, promote_first(c, 1, Promotion::ToFloat).dtype);
}

/// `formula(c, input, target)` gives each element's loss.
template <int reduction_operand, auto formula>
Datum elementwise_loss(const Call& c) {
  const Array x = promote_first(c, 1, Promotion::ToFloat)[0];
  return reduced_loss(c, reduction_operand, formula(c, x, beside(c, 1, x)));
}

/// `slope(c, input - target)` is the derivative of each element's loss.
template <auto slope>
Datum elementwise_loss_backward(const Call& c) {
  const Array slopes = slope(c, float_tensor(c, 1) - float_tensor(c, 2));
  const Expr count = reduction_at(c, 3) == Reduction::Mean ? element_count(slopes.shape()) : 1;
  return like_input(c, c.tensor(0) * slopes / count_beside(count, slopes));
}

Array times_optional(Array x, const Call& c, int i) { return c.has(i) ? x * c.tensor(i) : x; }

Array huber(Array gap, double delta) {
  return where(less(abs(gap), delta), 0.5 * square(gap), delta * (abs(gap) - 0.5 * delta));
}

Array smooth_l1(const Call& c, Array x, Array y) {
  return c.real(3) == 0 ? abs(x - y) : huber(x - y, c.real(3)) / c.real(3);
}

/// PyTorch keeps the logarithms above -100.
Array binary_cross_entropy(const Call& c, Array p, Array y) {
  return times_optional((y - 1) * maximum(log1p(-p), -100) - y * maximum(log(p), -100), c, 2);
}

Array binary_cross_entropy_of_logits(const Call& c, Array x, Array y) {
  const Array surprise = softplus(-x);
  return times_optional((1 - y) * x + (c.has(3) ? surprise * ((c.tensor(3) - 1) * y + 1) : surprise), c, 2);
}

Array divergence(const Call& c, Array x, Array y) {
  return c.flag(3) ? exp(y) * (y - x) : where(equal(y, 0), 0, y * log(y)) - y * x;
}

Array poisson(const Call& c, Array x, Array y) {
  const Array loss = c.flag(2) ? exp(x) - y * x : x - y * log(x + c.real(4));
  return c.flag(3) ? loss + where(less_equal(y, 1), 0, y * log(y) - y + 0.5 * log(2 * std::numbers::pi * y))
                   : loss;
}

Array hinge(const Call& c, Array x, Array y) {
  return where(not_equal(y, 1), maximum(c.real(2) - x, 0), 0) + where(not_equal(y, -1), x, 0);
}

Array cosine_embedding(const Call& c, Array a, Array b) {
  const Over last{{-1}, false};
  const Array cosine =
      sum(a * b, last) / sqrt((sum(square(a), last) + 1e-12) * (sum(square(b), last) + 1e-12));
  return where(equal(c.tensor(2), 1), 1 - cosine,
               where(equal(c.tensor(2), -1), maximum(cosine - c.real(3), 0), 0));
}

Array triplet(const Call& c, Array anchor, Array positive) {
  const auto distance = [&](Array a, Array b) {
    return vector_norm(a - b + c.real(5), c.real(4), {{-1}, false});
  };
  const Array negative = beside(c, 2, anchor);
  const Array apart = distance(anchor, negative);
  return maximum(c.real(3) + distance(anchor, positive) -
                     (c.flag(6) ? minimum(apart, distance(positive, negative)) : apart),
                 0);
}

Datum multi_margin(const Call& c) {
  const Array x = c.tensor(0).rank() == 2 ? float_tensor(c, 0) : reshape(float_tensor(c, 0), {1, -1});
  const Array target = reshape(c.tensor(1), {x.size(0), 1});
  const Array margins = pow(maximum(c.real(3) - take_along(x, 1, target) + x, 0), beside(c, 2, x));
  Array losses = mean(where(equal(positions_along(x, 1), target), 0, margins), {{1}, false});
  if (c.has(4)) losses = losses * take_along(c.tensor(4), 0, flattened(target));
  return reduced_loss(c, 5, reshape(losses, c.tensor(1).shape()));
}

/// A sample's classes end at the first negative one.
Datum multilabel_margin(const Call& c) {
  const Array x = with_an_axis(float_tensor(c, 0));
  const Array target = with_an_axis(c.tensor(1));
  const Array is_listed = greater_equal(scan(Op::Min, target, -1, DType::I64), 0);
  const Array is_target =
      reduce(Op::Max, one_hot(where(is_listed, target, -1), x.size(-1), -1), {{-2}, false}, DType::Bool);
  const Array margins =
      maximum(1 - unsqueeze(take_along(x, -1, where(is_listed, target, 0)), {-1}) + unsqueeze(x, {-2}), 0);
  const Array total =
      sum(where(unsqueeze(is_listed, {-1}) & ~unsqueeze(is_target, {-2}), margins, 0), {{-2, -1}, false});
  const Array loss = reduced_loss(c, 2, total / count_beside(x.size(-1), x));
  if (c.op().result_types.size() == 1) return loss;
  return List{loss, reshape(like_input(c, is_target), c.tensor(1).shape())};
}

/// Scores [batch, classes, places...] as [batch, places..., classes]. The batch axis is optional.
Array classes_last(Array x) {
  Axes order = ops::axis_range(0, x.rank());
  if (x.rank() > 1) std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return permute(x, order);
}

struct Classification {
  Array log_probabilities;  ///< [samples, classes]
  ops::Labels labels;
  Reduction reduction;
};

/// Reads the operands `target, weight, reduction, ignore_index` from position `i`.
Classification read_classification(const Call& c, Array scores, int i) {
  const Array x = classes_last(scores);
  const Array rows = x.rank() == 1 ? unsqueeze(x, {0}) : merge_axes(x, 0, -2);
  const Array weights = c.optional_tensor(i + 1);
  if (weights)
    c.graph().require_equal(weights.size(0), x.size(-1), "the weights and the classes differ in number");
  return {rows, {reshape(c.tensor(i), {rows.size(0)}), weights, c.integer(i + 3)}, reduction_at(c, i + 2)};
}

/// The loss and the total weight. `smoothing` of each target is spread over all the classes.
List classify(const Call& c, Array log_probabilities, double smoothing) {
  const auto [x, labels, reduction] = read_classification(c, log_probabilities, 1);
  const Over samples{{0}, false};
  Array losses = negative_log_likelihood(x, labels);
  if (smoothing > 0) {
    const Array uniform = -mean(times_optional(x, c, 2), {{1}, false});
    losses =
        (1 - smoothing) * losses +
        smoothing * where(equal(labels.classes, count_beside(labels.ignored, labels.classes)), 0, uniform);
  }
  const Array total_weight = sum(sample_weights(labels, x.dtype()), samples);
  // PyTorch does not add the weights up for a batch that it does not reduce.
  if (reduction == Reduction::None && log_probabilities.rank() > 1)
    return {reshape(like_input(c, losses), c.tensor(1).shape()),
            ops::full(c.graph(), c.tensor(0).dtype(), 0.0)};
  const Array total = sum(losses, samples);
  return {like_input(c, reduction == Reduction::Mean ? total / total_weight : total),
          like_input(c, total_weight)};
}

/// The target is classes, or their probabilities.
Datum cross_entropy(const Call& c) {
  const Array scores = log_softmax(float_tensor(c, 0), c.tensor(0).rank() > 1);
  const double smoothing = c.real_or(5, 0);
  if (!is_float(c.tensor(1).dtype())) return classify(c, scores, smoothing)[0];
  const Array x = classes_last(scores);
  const Array target = classes_last(c.tensor(1)) * (1 - smoothing) + smoothing / count_beside(x.size(-1), x);
  return reduced_loss(c, 3, -sum(times_optional(x * target, c, 2), {{-1}, false}));
}

Datum classification_backward(const Call& c) {
  const auto [x, labels, reduction] = read_classification(c, float_tensor(c, 1), 2);
  const Array gradient = flattened(reduction == Reduction::Mean ? c.tensor(0) / c.tensor(6) : c.tensor(0));
  const Array rows = rounded(negative_log_likelihood_gradient(gradient, x.shape(), labels), x.dtype());
  return c.as("aten.movedim.int",
              {reshape(rows, classes_last(c.tensor(1)).shape()), Expr(-1), Expr(c.tensor(1).rank() > 1)});
}

/// Operand `i`, a list of integers or a tensor of them, as a vector and its greatest element.
std::pair<Array, Expr> lengths_at(const Call& c, int i) {
  if (!c[i].get_if<List>()) {
    const Array lengths = convert(flattened(c.tensor(i)), DType::I64);
    return {lengths, ops::measure(maximum(reduce(Op::Max, lengths, {{0}}, DType::I64), 0), 0, kMaxSize)};
  }
  Expr longest = 0;
  for (const Expr& length : c.sizes(i)) longest = max(longest, length);
  return {stored_form(c.as("aten.tensor", {c[i], Expr(4), None(), false})), longest};
}

/// Reads the operands `log_probs, targets, input_lengths, target_lengths` from position `i`.
ops::Transcripts read_transcripts(const Call& c, int i, int blank_at) {
  const Array scores = float_tensor(c, i);
  const auto [lengths, longest] = lengths_at(c, i + 3);
  return {scores.rank() == 2 ? unsqueeze(scores, {1}) : scores,
          c.tensor(i + 1),
          lengths_at(c, i + 2).first,
          lengths,
          longest,
          c.integer(blank_at)};
}

Datum reduced_ctc_loss(const Call& c) {
  const ops::Transcripts transcripts = read_transcripts(c, 0, 4);
  Array losses = ctc_loss(transcripts).losses;
  if (c.flag(6)) losses = where(is_infinite(losses), 0, losses);
  if (reduction_at(c, 5) == Reduction::Mean)
    losses = losses / convert(maximum(transcripts.lengths, 1), losses.dtype());
  return reduced_loss(c, 5, c.tensor(0).rank() == 2 ? reshape(losses, {}) : losses);
}

Datum ctc_loss_and_prefixes(const Call& c) {
  const auto [losses, prefixes] = ctc_loss(read_transcripts(c, 0, 4));
  return List{like_input(c, losses), like_input(c, transpose(prefixes, 0, 1))};
}

/// As in PyTorch, it is the gradient by the scores that a log-softmax made the log-probabilities from.
Datum ctc_loss_backward(const Call& c) {
  const ops::Transcripts transcripts = read_transcripts(c, 1, 7);
  const Array scores = transcripts.log_probabilities;
  const Array losses = float_tensor(c, 5);
  Array counts = less(positions_along(scores, 0), unsqueeze(transcripts.durations, {1}));
  if (c.flag(8)) counts = counts & ~unsqueeze(is_infinite(losses), {1});
  // An impossible transcript makes all of its gradient NaN.
  const Array factors = unsqueeze(c.tensor(0) + 0 * losses, {-1});
  return like_input(c, where(counts, (exp(scores) - class_posteriors(transcripts, losses)) * factors, 0));
}

}  // namespace

Rules loss_rules() {
  return {
      {"aten.nll_loss_forward aten.nll_loss2d_forward", 5,
       [](const Call& c) { return classify(c, float_tensor(c, 0), 0); }},
      {"aten.nll_loss aten.nll_loss2d aten.nll_loss_nd", 5,
       [](const Call& c) { return classify(c, float_tensor(c, 0), 0)[0]; }},
      {"aten.cross_entropy_loss", {5, 6}, cross_entropy},
      {"aten.multi_margin_loss", 6, multi_margin},
      {"aten.multilabel_margin_loss aten.multilabel_margin_loss_forward", 3, multilabel_margin},

      {"aten.mse_loss", 3, elementwise_loss<2, [](const Call&, Array x, Array y) { return square(x - y); }>},
      {"aten.l1_loss", 3, elementwise_loss<2, [](const Call&, Array x, Array y) { return abs(x - y); }>},
      {"aten.smooth_l1_loss", 4, elementwise_loss<2, smooth_l1>},
      {"aten.huber_loss", 4,
       elementwise_loss<2, [](const Call& c, Array x, Array y) { return huber(x - y, c.real(3)); }>},
      {"aten.binary_cross_entropy", 4, elementwise_loss<3, binary_cross_entropy>},
      {"aten.binary_cross_entropy_with_logits", 5, elementwise_loss<4, binary_cross_entropy_of_logits>},
      {"aten.kl_div", 4, elementwise_loss<2, divergence>},
      {"aten.poisson_nll_loss", 6, elementwise_loss<5, poisson>},
      {"aten.soft_margin_loss", 3,
       elementwise_loss<2, [](const Call&, Array x, Array y) { return softplus(-y * x); }>},
      {"aten.hinge_embedding_loss", 4, elementwise_loss<3, hinge>},
      {"aten.margin_ranking_loss", 5,
       elementwise_loss<4, [](const Call& c, Array a,
                              Array b) { return maximum(c.real(3) - beside(c, 2, a) * (a - b), 0); }>},
      {"aten.cosine_embedding_loss", 5, elementwise_loss<4, cosine_embedding>},
      {"aten.triplet_margin_loss", 8, elementwise_loss<7, triplet>},

      {"aten.ctc_loss.IntList aten.ctc_loss.Tensor", 7, reduced_ctc_loss},
      {"aten._ctc_loss aten._ctc_loss.Tensor", 6, ctc_loss_and_prefixes},

      {"aten._ctc_loss_backward aten._ctc_loss_backward.Tensor", 9, ctc_loss_backward},
      {"aten.soft_margin_loss_backward", 4, elementwise_loss_backward<[](const Call& c, Array) {
         return -c.tensor(2) * sigmoid(-c.tensor(2) * c.tensor(1));
       }>},
      {"aten.nll_loss_backward aten.nll_loss2d_backward", 7, classification_backward},
      {"aten.mse_loss_backward", 4,
       elementwise_loss_backward<[](const Call&, Array gap) { return 2 * gap; }>},
      {"aten.huber_loss_backward", 5,
       elementwise_loss_backward<[](const Call& c, Array gap) { return clamp(gap, -c.real(4), c.real(4)); }>},
      {"aten.smooth_l1_loss_backward", 5, elementwise_loss_backward<[](const Call& c, Array gap) {
         return where(less(abs(gap), c.real(4)), gap / c.real(4), sign(gap));
       }>},
      {"aten.binary_cross_entropy_backward", 5,
       [](const Call& c) {
         const Array p = float_tensor(c, 1);
         const Expr count = reduction_at(c, 4) == Reduction::Mean ? element_count(p.shape()) : 1;
         return like_input(
             c, times_optional(c.tensor(0) * (p - c.tensor(2)) / maximum((1 - p) * p, 1e-12), c, 3) /
                    count_beside(count, p));
       }},
  };
}

}  // namespace tidemill::frontend::torch
