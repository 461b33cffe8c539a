#pragma once

#include <functional>

#include "ops/attention.h"

/// What backward ops are made of.
namespace tidemill::ops {

/// The gradient by `x`, given that by `formula(x)`. The formula may use views without padding, gathers, sums,
/// selection and piecewise rational arithmetic. Where a minimum or a maximum ties, nothing flows.
Array pull_back(Array gradient, Array x, const std::function<Array(Array)>& formula);

/// The gradient of a broadcast from this shape.
Array sum_to_shape(Array gradient, const Shape& shape);

struct AttentionGradients {
  Array queries;
  Array keys;
  Array values;
  Array scores;
};

/// From the gradient by the attention's result, that result, and its log_denominators().
AttentionGradients attention_gradients(const Attention& attention, Array gradient, Array result,
                                       Array logarithms);

}  // namespace tidemill::ops
