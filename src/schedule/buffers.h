#pragma once

#include "schedule/graph_facts.h"
#include "schedule/schedule.h"

namespace tidemill::schedule {

/// Gives the steps, which name buffers by node id, their final buffers. A scatter takes over its base's
/// buffer where nothing reads the old contents later, and steps that depend on weights alone run once.
Schedule assign_buffers(const GraphFacts& facts, std::vector<Step> steps);

}  // namespace tidemill::schedule
