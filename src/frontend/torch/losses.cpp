#include "ops/losses.h"

#include "frontend/torch/rules.h"
#include "frontend/torch/types.h"
#include "ops/reductions.h"
#include "ops/views.h"
#include "support/error.h"

namespace tidemill::frontend::torch {
namespace {

enum class Reduction : std::uint8_t { None, Mean, Sum };

struct Classification {
  Array log_probabilities;  ///< [samples, classes]
  ops::Labels labels;
  Reduction reduction;
};

/// Reads the operands `self, target, weight, reduction, ignore_index` from position `i`.
Classification read_classification(const Call& c, int i) {
  const Array x = float_tensor(c, i);
  const Array target = c.tensor(i + 1);
  if (x.rank() < 1 || x.rank() > 2 || target.rank() > 1) {
    fail("cannot classify {} by {}", x.shape_string(), target.shape_string());
  }
  const Array rows = x.rank() == 1 ? unsqueeze(x, {0}) : x;
  const Array weights = c.optional_tensor(i + 2);
  if (weights)
    c.graph().require_equal(weights.size(0), x.size(-1), "the weights and the classes differ in number");
  const std::int64_t reduction = c.integer(i + 3);
  if (reduction < 0 || reduction > 2) fail("the reduction {} is not known", reduction);
  return {
      rows, {reshape(target, {rows.size(0)}), weights, c.integer(i + 4)}, static_cast<Reduction>(reduction)};
}

Datum nll_loss_forward(const Call& c) {
  const auto [x, labels, reduction] = read_classification(c, 0);
  const ops::Over samples{{0}, false};
  const Array losses = negative_log_likelihood(x, labels);
  const Array total_weight = sum(sample_weights(labels, x.dtype()), samples);
  // PyTorch does not add the weights up for a batch that it does not reduce.
  if (reduction == Reduction::None && c.tensor(0).rank() == 2)
    return List{rounded(losses, x.dtype()), ops::full(c.graph(), x.dtype(), 0.0)};
  const Array total = sum(losses, samples);
  return List{rounded(reduction == Reduction::Mean ? total / total_weight : total, x.dtype()),
              rounded(total_weight, x.dtype())};
}

Datum nll_loss_backward(const Call& c) {
  const auto [x, labels, reduction] = read_classification(c, 1);
  const Array gradient = reduction == Reduction::Mean ? c.tensor(0) / c.tensor(6) : c.tensor(0);
  return reshape(rounded(negative_log_likelihood_gradient(gradient, x.shape(), labels), x.dtype()),
                 c.tensor(1).shape());
}

}  // namespace

Rules loss_rules() {
  return {
      {"aten.nll_loss_forward", 5, nll_loss_forward},
      {"aten.nll_loss_backward", 7, nll_loss_backward},
  };
}

}  // namespace tidemill::frontend::torch
