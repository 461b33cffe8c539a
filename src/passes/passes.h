#pragma once

#include "ir/graph.h"

/// The passes, one file each. pipeline.cpp says which run, and in what order.
namespace tidemill::passes {

/// Writes with one symbol the sizes that every call must make equal, such as the lengths of a text and of its
/// mask. Quotients of the two then fold, and equal layers have equal kernels.
ir::Graph merge_equal_sizes(const ir::Graph& graph);

/// Writes `part = x[i]; part[j] = y; x[i] = part` as `x[i][j] = y`, which copies no part. Exporters spell an
/// update of one layer's cache that way.
ir::Graph merge_updates(const ir::Graph& graph);

/// Turns product, [scale], [added or selected mask], softmax, product into one Attention node, so that the
/// scores never exist in memory. Casts to 16 bits between the products are dropped, which changes rounding.
ir::Graph recognize_attention(const ir::Graph& graph);

/// Holds every computed f16 or bf16 value in f32, through casts too. Inputs, constants, results and
/// overwritten inputs keep their types.
ir::Graph widen_halves(const ir::Graph& graph);

/// Writes as elementwise work and reductions the products that are too thin to pack, and all products and
/// attention in f64.
ir::Graph expand_products(const ir::Graph& graph);

/// Writes as two products and a softmax the attention that a device has no kernel for.
ir::Graph expand_attention(const ir::Graph& graph, bool (*has_kernel)(const ir::Node&));

/// Computes what follows a product with its axes in the order in which the product's result lies. The
/// permutations between convolutions then cancel, and their images stay channels-last.
ir::Graph follow_layouts(const ir::Graph& graph);

/// Cuts a long reduction or product with few results into parts that can fill the cores, and sums those. The
/// parts are fixed, so results do not depend on the thread count.
ir::Graph split_sums(const ir::Graph& graph);

}  // namespace tidemill::passes
