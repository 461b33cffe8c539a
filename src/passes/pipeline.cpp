#include "passes/pipeline.h"

#include "passes/passes.h"

namespace tidemill::passes {

// The graph's builders have already merged equal nodes, and fusion is the scheduler's work.
ir::Graph optimize(const ir::Graph& graph, Precision precision, const Observer& observe) {
  std::optional<ir::Graph> result;
  const auto run = [&](std::string_view name, ir::Graph (*pass)(const ir::Graph&)) {
    result = pass(result ? *result : graph);
    if (observe) observe(name, *result);
  };
  if (graph.symbols.size() > 1) run("merge_equal_sizes", merge_equal_sizes);
  run("merge_updates", merge_updates);
  // Attention is recognised early, while its softmax and its products are still whole.
  if (precision != Precision::Exact) run("recognize_attention", recognize_attention);
  run("expand_products", expand_products);
  if (precision == Precision::Wide) run("widen_halves", widen_halves);
  run("follow_layouts", follow_layouts);
  // Only products that sum in f32 are left to split.
  run("split_sums", split_sums);
  return std::move(*result);
}

}  // namespace tidemill::passes
