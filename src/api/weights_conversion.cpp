#include "api/weights_conversion.h"

#include "api/problems.h"
#include "api/signature.h"
#include "tensor/floats.h"

namespace tidemill {
namespace {

std::vector<DType> stored_types(const ir::Graph& graph, std::span<const Tensor> weights) {
  std::vector<DType> types;
  for (std::size_t slot = 0; slot < graph.weights.size(); ++slot) {
    const bool is_given = slot < weights.size() && weights[slot].storage();
    types.push_back(is_given ? weights[slot].dtype() : graph.weights[slot].dtype);
  }
  return types;
}

}  // namespace

ir::Graph with_stored_types(const ir::Graph& graph, std::span<const Tensor> weights) {
  const std::vector<DType> types = stored_types(graph, weights);
  ir::Graph converted = ir::rebuild(graph, [&](ir::Graph& rebuilt, const ir::Node& old, ir::Node node) {
    if (old.kind != ir::Kind::Weight || types[old.slot] == graph.weights[old.slot].dtype)
      return rebuilt.intern(std::move(node));
    node.dtype = types[old.slot];
    return rebuilt.cast(rebuilt.intern(std::move(node)), old.dtype);
  });
  for (std::size_t slot = 0; slot < types.size(); ++slot) converted.weights[slot].dtype = types[slot];
  return converted;
}

bool have_same_types(const ir::Graph& graph, std::span<const Tensor> a, std::span<const Tensor> b) {
  return stored_types(graph, a) == stored_types(graph, b);
}

void require_no_overflow(const ir::Graph& graph, std::span<const Tensor> weights, int threads) {
  const std::vector<DType> types = stored_types(graph, weights);
  std::vector<std::optional<std::int64_t>> overflows(types.size());
  // Backwards, so that if the weights exceed memory, those that a call needs first are still in it.
  for (std::size_t slot = types.size(); slot-- > 0;) {
    const DType declared = graph.weights[slot].dtype;
    if (types[slot] != declared) overflows[slot] = find_overflow(weights[slot], declared, threads);
  }
  Problems problems;
  for (std::size_t slot = 0; slot < types.size(); ++slot) {
    if (!overflows[slot]) continue;
    const ir::Weight& weight = graph.weights[slot];
    problems.add(fmt::format("{}: element {} is {:g} in {}, which overflows the {} that the program takes",
                             place_of(graph, weight), *overflows[slot], weights[slot].get(*overflows[slot]),
                             name_of(types[slot]), name_of(weight.dtype)));
  }
  problems.throw_if_any();
}

}  // namespace tidemill
