#include "passes/pipeline.h"

#include "passes/passes.h"

namespace tidemill::passes {
namespace {

ir::Graph drop_dead_nodes(const ir::Graph& graph) {
  return rebuild(
      graph, [](ir::Graph& live, const ir::Node&, ir::Node copy) { return live.intern(std::move(copy)); });
}

}  // namespace

// The graph's builders have already merged equal nodes, and fusion is the scheduler's work.
ir::Graph optimize(const ir::Graph& graph, Precision precision) {
  if (precision == Precision::Exact) return drop_dead_nodes(graph);
  ir::Graph result = recognize_attention(graph);
  if (precision == Precision::Wide) result = widen_halves(result);
  return drop_dead_nodes(result);
}

}  // namespace tidemill::passes
