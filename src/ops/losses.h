#pragma once

#include "ops/array.h"

namespace tidemill::ops {

/// The labels that a classifier's log-probabilities [samples, classes] are judged against.
struct Labels {
  Array classes;  ///< [samples]
  Array weights;  ///< [classes], or absent.
  /// Samples of this class count for nothing.
  std::int64_t ignored;
};

/// Each sample's weight.
Array sample_weights(const Labels& labels, DType dtype);
/// Each sample's weighted negative log-likelihood.
Array negative_log_likelihood(Array log_probabilities, const Labels& labels);
/// The gradient by log-probabilities of this shape, given the gradient by each sample's loss.
Array negative_log_likelihood_gradient(Array gradient, const Shape& shape, const Labels& labels);

}  // namespace tidemill::ops
