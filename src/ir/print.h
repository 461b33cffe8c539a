#pragma once

#include <string>

#include "ir/graph.h"

namespace tidemill::ir {

/// The live nodes, one to a line with its source line, and then the results. It is for people to read.
std::string print(const Graph& graph);

}  // namespace tidemill::ir
