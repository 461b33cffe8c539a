#include "api/random/fill.h"

#include "api/random/float_scales.h"
#include "api/random/index_ranges.h"
#include "api/random/values.h"
#include "api/signature.h"
#include "ir/bind.h"

namespace tidemill::random {
namespace {

struct Gap {
  ir::Value node;
  Tensor* tensor;
  DType dtype;
  std::vector<std::int64_t> shape;
  bool is_written;
};

/// `seed` keeps weights and inputs unrelated.
void fill(const ir::Graph& graph, std::span<const std::int64_t> symbols, const KnownTensors& known,
          std::span<const Gap> gaps, std::uint64_t seed) {
  const IndexRanges index_ranges = choose_index_ranges(graph, symbols, known);
  const FloatScales scales(graph, symbols);
  std::vector<FloatRequest> requests;
  std::vector<Tensor*> destinations;
  for (const Gap& gap : gaps) {
    if (is_float(gap.node->dtype)) {
      requests.push_back({gap.dtype, gap.shape, scales.choose(gap.node), gap.is_written});
      destinations.push_back(gap.tensor);
      continue;
    }
    const auto indexes = index_ranges.find(gap.node);
    *gap.tensor =
        make_integers(gap.dtype, gap.shape, indexes != index_ranges.end() ? indexes->second : ir::Range{1, 1},
                      ir::mix_hash(seed, gap.node->slot));
  }
  const std::vector<Tensor> floats = make_floats(requests, seed);
  for (std::size_t i = 0; i < floats.size(); ++i) *destinations[i] = floats[i];
}

}  // namespace

void fill_weights(const ir::Graph& graph, std::span<Tensor> weights) {
  std::vector<Gap> gaps;
  for (const ir::Value node : live_weights(graph)) {
    const ir::Weight& weight = graph.weights[node->slot];
    Tensor& tensor = weights[node->slot];
    if (!tensor.storage()) gaps.push_back({node, &tensor, weight.dtype, weight.shape, false});
  }
  fill(graph, typical_symbols(graph), {.weights = weights}, gaps, 1);
}

void fill_inputs(const ir::Graph& graph, std::span<const std::int64_t> symbols,
                 std::span<const Tensor> weights, std::span<Tensor> inputs) {
  std::vector<Gap> gaps;
  for (const ir::Port& port : graph.inputs) {
    const int slot = port.value->slot;
    if (inputs[slot].storage()) continue;
    gaps.push_back({port.value, &inputs[slot], port.dtype, ir::evaluate(port.shape, symbols),
                    is_overwritten(graph, slot)});
  }
  fill(graph, symbols, {.inputs = inputs, .weights = weights}, gaps, 2);
}

}  // namespace tidemill::random
