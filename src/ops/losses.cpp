#include "ops/losses.h"

#include "ops/arithmetic.h"
#include "ops/indexing.h"
#include "ops/views.h"

namespace tidemill::ops {
namespace {

Array counts(const Labels& labels) {
  return not_equal(convert(labels.classes, DType::I64),
                   full(labels.classes.graph(), DType::I64, labels.ignored));
}

/// The ignored class is usually out of range, so it must not be looked up.
Array safe_classes(const Labels& labels) { return where(counts(labels), labels.classes, 0); }

Array at_classes(Array table, const Labels& labels) {
  return gather(table, select_slices(table, 0, safe_classes(labels), Negative::Refused));
}

Array weighted(Array x, const Labels& labels) {
  return where(counts(labels), labels.weights ? x * at_classes(reshape(labels.weights, {-1}), labels) : x, 0);
}

}  // namespace

Array sample_weights(const Labels& labels, DType dtype) {
  return weighted(full(labels.classes.graph(), dtype, 1.0), labels);
}

Array negative_log_likelihood(Array log_probabilities, const Labels& labels) {
  const Selection chosen = select_slices(log_probabilities, 1, safe_classes(labels), Negative::Refused, 1);
  return weighted(-gather(log_probabilities, chosen), labels);
}

Array negative_log_likelihood_gradient(Array gradient, const Shape& shape, const Labels& labels) {
  const Array every_class =
      positions(gradient.graph(), DType::I64, Expr::axis(0, shape.back()), {shape.back()});
  // Looking each class up in the list of classes changes nothing, but checks its range.
  const Array chosen = equal(every_class, unsqueeze(at_classes(every_class, labels), {-1}));
  return where(broadcast_to(chosen, shape), unsqueeze(weighted(-gradient, labels), {-1}), 0);
}

}  // namespace tidemill::ops
