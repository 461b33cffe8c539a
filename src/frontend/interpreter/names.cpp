#include "frontend/interpreter/names.h"

#include <fmt/format.h>

#include "frontend/interpreter/variable.h"

namespace tidemill::frontend {
namespace {

bool is_plain_tensor(const Datum& datum) {
  return datum.get_if<Array>() || datum.get_if<Complex>() || datum.get_if<Quantized>();
}

ir::NamedValue named_value(std::string name, const Datum& tensor, ir::Location location) {
  return {std::move(name), stored_form(tensor).value(), location, tensor.get_if<Complex>() != nullptr};
}

}  // namespace

void note_results(ir::Graph& graph, const mlir::Module& module, const mlir::Operation& op,
                  std::span<const Datum> values, bool is_in_callee) {
  const mlir::ValueId end = op.first_result + static_cast<int>(op.result_types.size());
  for (mlir::ValueId id = op.first_result; id < end; ++id) {
    if (!is_plain_tensor(values[id]) && !values[id].get_if<std::shared_ptr<Variable>>()) continue;
    const auto& [first, group] = *std::prev(module.value_names.upper_bound(id));
    const bool is_alone = id == first && (id + 1 == end || module.value_names.contains(id + 1));
    std::string name = is_alone ? std::string(group) : fmt::format("{}#{}", group, id - first);
    graph.names.push_back(named_value(std::move(name), by_value(values[id]), graph.location()));
    graph.names.back().is_in_callee = is_in_callee;
  }
}

Datum note_trace(const Call& call) {
  const std::string key = unescape(call.op().attribute("key").string());
  for (const Datum& operand : call.operands()) {
    if (is_plain_tensor(operand))
      call.graph().traces.push_back(named_value(key, operand, call.graph().location()));
  }
  return List();
}

}  // namespace tidemill::frontend
