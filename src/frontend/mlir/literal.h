#pragma once

#include "frontend/mlir/syntax.h"
#include "tidemill/tensor.h"

namespace tidemill::frontend::mlir {

/// The elements of a `dense` or `dense_resource` attribute. Its type must have a static shape. Where
/// the text gives one element for all, so does the tensor: it has rank 0.
Tensor read_elements(const Attribute& attribute, const Module& module);

/// Whether the exporter left an attribute's elements out.
bool is_elided(const Attribute& attribute);

}  // namespace tidemill::frontend::mlir
