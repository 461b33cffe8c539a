#include "passes/pipeline.h"

#include "passes/passes.h"

namespace tidemill::passes {

// The graph's builders have already merged equal nodes, and fusion is the scheduler's work.
ir::Graph optimize(const ir::Graph& graph, Precision precision) {
  // Attention is recognised first, while its softmax and its products are still whole.
  ir::Graph result =
      precision == Precision::Exact ? expand_products(graph) : expand_products(recognize_attention(graph));
  if (precision == Precision::Wide) result = widen_halves(result);
  // Only products that sum in f32 are left to split.
  return split_sums(result);
}

}  // namespace tidemill::passes
