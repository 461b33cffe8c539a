#pragma once

#include <vector>

#include "schedule/graph_facts.h"

namespace tidemill::schedule {

/// Reorders the nodes outside all loops, so that whatever can fail comes before any input is updated in
/// place, unless it depends on that update. Few updates then need to be made undoable.
void put_refusals_first(const GraphFacts& facts, std::vector<ir::Value>& nodes);

}  // namespace tidemill::schedule
