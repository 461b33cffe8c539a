#pragma once

#include <functional>

#include "tidemill/view.h"

namespace tidemill {

using TensorCall = std::function<std::vector<Tensor>(std::span<const Tensor>)>;

/// Gives `run` each input as a dense tensor, and updates those that it overwrote. A GPU's are passed as they
/// lie.
std::vector<Tensor> call_with_views(std::span<const Parameter> parameters, std::span<const View> inputs,
                                    const TensorCall& run);

}  // namespace tidemill
