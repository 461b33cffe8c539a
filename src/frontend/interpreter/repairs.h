#pragma once

#include "frontend/interpreter/interpreter.h"

/// Defects that have only one possible meaning. Each is reported when it is repaired.
namespace tidemill::frontend {

/// Whether a call passes a mask [batch, 1, queries, keys] for a parameter that is declared [queries, keys],
/// and that serves only as the mask of attention over [batch, heads, ...].
bool passes_batched_mask(const Call& call, const Function& callee, int position);

/// Such a mask as [batch * heads, queries, keys], for attention that has merged the two axes.
Array spread_batched_mask(Interpreter& interpreter, Array mask, const Expr& merged_batch);

/// An attention mask, with any -inf that a cast to a type without infinities would have turned into NaN.
Array restore_mask_infinities(Interpreter& interpreter, Array mask);

}  // namespace tidemill::frontend
