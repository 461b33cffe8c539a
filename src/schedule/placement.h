#pragma once

#include <vector>

#include "schedule/epilogues.h"

namespace tidemill::schedule {

/// Decides which nodes are held in memory, by id. Every other node is computed where it is read.
///
/// It walks from the results to the inputs, carrying the indices at which each kernel reads each node.
/// So it knows how often a node would be computed, and stores one only where that is more than once for
/// each element. The corner of a giant table is stored; the table is not.
std::vector<bool> place(const GraphFacts& facts, const Epilogues& epilogues);

}  // namespace tidemill::schedule
