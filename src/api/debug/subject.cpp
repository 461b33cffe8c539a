#include "api/debug/subject.h"

#include <fmt/ranges.h>

#include <map>

#include "api/signature.h"
#include "api/weights_conversion.h"
#include "ir/bind.h"
#include "reference/evaluate.h"
#include "runtime/executable.h"
#include "support/error.h"

namespace tidemill::debug {
namespace {

/// Its only results are the probes. Each follows its value at once, which need not then be kept.
ir::Graph with_probes(const ir::Graph& graph, std::span<const ir::NamedValue> values, const Probe& probe) {
  std::vector<ir::Value> nodes;
  std::map<int, std::vector<ir::Value>> probes;
  for (const ir::NamedValue& named : values) probes[nodes.emplace_back(named.value)->id];
  const auto add_probe = [&](ir::Graph& rebuilt, const ir::Node& old, ir::Node node) {
    const ir::Value x = rebuilt.intern(std::move(node));
    if (probes.contains(old.id)) probes[old.id] = probe(rebuilt, x);
    return x;
  };
  ir::Graph probed = ir::rebuild(graph, add_probe, nodes);
  probed.results.clear();
  probed.overwrites.clear();
  for (const ir::Value node : nodes) {
    for (const ir::Value result : probes[node->id]) probed.add_result("", result);
  }
  return probed;
}

}  // namespace

double Subject::elements(ir::Value x) const {
  double count = 1;
  for (const std::int64_t size : ir::evaluate(x->shape, symbols)) count *= static_cast<double>(size);
  return count;
}

SourceValue Subject::describe(const ir::NamedValue& named) const {
  const ir::Value x = named.value;
  const bool is_known = graph.last_bound(ir::element_count(x->shape)) == ir::kAtEntry;
  const std::string shape =
      is_known ? fmt::format("[{}]", fmt::join(ir::evaluate(x->shape, symbols), ",")) : graph.str(x->shape);
  return {named.name, graph.describe(named.location), std::string(name_of(x->dtype)) + shape};
}

std::vector<Tensor> Subject::read(std::span<const ir::NamedValue> values, const Probe& probe,
                                  std::optional<Precision> precision) const {
  if (values.empty()) return {};
  const ir::Graph probed = with_stored_types(with_probes(graph, values, probe), weights);
  for (const ir::Value node : live_weights(probed)) {
    if (!weights[node->slot].storage())
      fail("{}: it is not loaded, since no result depends on it",
           place_of(probed, probed.weights[node->slot]));
  }
  if (!precision) return reference::evaluate(probed, inputs, weights);
  CompileOptions chosen = options;
  chosen.precision = *precision;
  runtime::Executable executable(probed, chosen);
  executable.set_weights(weights);
  return executable.run(inputs);
}

std::vector<ValueRange> Subject::ranges(std::span<const ir::NamedValue> values, Precision precision) const {
  const auto extremes = [](ir::Graph& probed, ir::Value x) {
    const ir::Value wide =
        probed.cast(x, is_narrow_float(x->dtype) || x->dtype == DType::F32 ? DType::F32 : DType::F64);
    return std::vector{probed.reduce(ir::Op::Min, wide, x->rank(), wide->dtype),
                       probed.reduce(ir::Op::Max, wide, x->rank(), wide->dtype)};
  };
  const std::vector<Tensor> found = read(values, extremes, precision);
  std::vector<ValueRange> ranges;
  for (std::size_t i = 0; i < values.size(); ++i)
    ranges.push_back({describe(values[i]), found[2 * i].get(0), found[(2 * i) + 1].get(0)});
  return ranges;
}

}  // namespace tidemill::debug
