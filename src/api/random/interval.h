#pragma once

#include <span>

#include "ir/graph.h"

namespace tidemill::random {

/// Every value of an integer or bool type, as far as a Range reaches.
ir::Range range_of(DType dtype);

/// Bounds on the elements of an integer or bool node that has operands, given theirs by node id.
ir::Range bound(const ir::Node& node, std::span<const ir::Range> ranges,
                std::span<const std::int64_t> symbols);

}  // namespace tidemill::random
