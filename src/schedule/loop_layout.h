#pragma once

#include "schedule/fuser.h"
#include "schedule/schedule.h"

namespace tidemill::schedule {

/// The step that fills the buffer of `target` with `x`, which has its shape.
LoopStep fill_step(const FusionContext& context, ir::Value x, ir::Value target);
/// The step that writes a Scatter's updates over its base.
LoopStep update_step(const FusionContext& context, ir::Value scatter);

/// How many of a nest's loads would be gathers if a vector's lanes ran along the axis.
int gathers_along(const Nest& nest, const Expr& axis, const GraphFacts& facts);
/// A finer measure: how often the loads jump or divide.
int breaks_along(const Nest& nest, const Expr& axis, const GraphFacts& facts);

/// Replaces a run of axes by one, with the given id, and returns its extent.
Expr merge_axes(Nest& nest, std::span<const Expr> axes, int id);

}  // namespace tidemill::schedule
