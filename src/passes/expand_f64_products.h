#pragma once

#include "ir/graph.h"

namespace tidemill::passes {

/// Writes products and attention in f64 as elementwise work and reductions: the product kernels sum in f32.
ir::Graph expand_f64_products(const ir::Graph& graph);

}  // namespace tidemill::passes
