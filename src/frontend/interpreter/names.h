#pragma once

#include "frontend/interpreter/call.h"

namespace tidemill::frontend {

// These leave the source's names in the graph, for debugging. They make nothing live.

/// `values` is by ValueId.
void note_results(ir::Graph& graph, const mlir::Module& module, const mlir::Operation& op,
                  std::span<const Datum> values, bool is_in_callee);

/// The rule for a trace op.
Datum note_trace(const Call& call);

}  // namespace tidemill::frontend
