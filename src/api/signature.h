#pragma once

#include "ir/graph.h"
#include "tidemill/signature.h"

namespace tidemill {

Signature signature_of(const ir::Graph& graph);
WeightInfo describe(const ir::Weight& weight);
/// As in "model.mlir:3: weight model::bias".
std::string place_of(const ir::Graph& graph, const ir::Weight& weight);

/// The Weight nodes on which a result or an overwritten input depends.
std::vector<ir::Value> live_weights(const ir::Graph& graph);
std::vector<std::int64_t> typical_symbols(const ir::Graph& graph);
bool is_overwritten(const ir::Graph& graph, int input);

}  // namespace tidemill
