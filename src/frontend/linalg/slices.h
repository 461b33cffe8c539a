#pragma once

#include "frontend/interpreter/datum.h"

/// What the tensor and flow dialects share. A call fails if any of it reaches outside its tensor.
namespace tidemill::frontend::linalg {

struct Box {
  Shape offsets;
  Shape sizes;
  Shape strides;
};

Array read_box(Array x, const Box& box);
/// `piece` has as many elements as the box.
Array write_box(Array x, const Box& box, Array piece);
/// Inside a structured op, the indices vary over its loops, and so does the result.
Array read_element(Array x, const std::vector<Array>& indices);
Array write_element(Array x, const std::vector<Array>& indices, Array value);

}  // namespace tidemill::frontend::linalg
