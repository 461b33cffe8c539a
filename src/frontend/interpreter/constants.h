#pragma once

#include "frontend/interpreter/interpreter.h"

namespace tidemill::frontend {

/// The value of a constant's attribute: a number, inline elements, or a reference to a weight. Elements that
/// the exporter left out become a weight too, under `name`.
Datum constant(Interpreter& interpreter, const mlir::Attribute& value, std::string_view name);

/// The rule for an op whose attribute `value` is its result.
Datum constant_op(const Call& call);

}  // namespace tidemill::frontend
