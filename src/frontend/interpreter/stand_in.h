#pragma once

#include "frontend/interpreter/interpreter.h"

namespace tidemill::frontend {

/// Lowers a function for every size if it can. Where its inputs lack a rank, or only known sizes get it
/// through, it gives a stand-in: see Lowered::why_per_call.
Lowered lower_or_defer(const SymbolTable& symbols, const RuleTable& rules, const Function& entry);

}  // namespace tidemill::frontend
