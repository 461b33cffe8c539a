#include "passes/pipeline.h"

#include "passes/passes.h"

namespace tidemill::passes {

// The graph's builders have already merged equal nodes, and fusion is the scheduler's work.
ir::Graph optimize(const ir::Graph& graph, Precision precision) {
  // Attention is recognised first, while its softmax and its products are still whole.
  ir::Graph result = precision == Precision::Exact ? expand_f64_products(graph)
                                                   : expand_f64_products(recognize_attention(graph));
  if (precision == Precision::Wide) result = widen_halves(result);
  return split_reductions(result);
}

}  // namespace tidemill::passes
