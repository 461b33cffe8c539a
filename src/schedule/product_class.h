#pragma once

#include "schedule/graph_facts.h"
#include "schedule/schedule.h"

namespace tidemill::schedule {

/// The type of a product's operand, before any widening casts.
DType type_before_widening(ir::Value x);

/// The class of each product and attention node, by id, as the numerics contract defines it.
std::vector<ProductClass> classify_products(const GraphFacts& facts, Precision precision);

}  // namespace tidemill::schedule
