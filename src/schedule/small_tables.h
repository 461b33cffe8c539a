#pragma once

#include "schedule/graph_facts.h"

namespace tidemill::schedule {

/// The palettised and sparse weights that are small enough to be expanded once and kept. Expanding them at
/// each call would take several times as long as a thin product with them.
std::vector<ir::Value> small_expanded_weights(const GraphFacts& facts);

}  // namespace tidemill::schedule
