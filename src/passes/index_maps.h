#pragma once

#include "ir/expr.h"

namespace tidemill::passes {

/// Where `map` leads from the position `index`.
inline ir::Index composed(ir::Index map, const ir::Index& index) {
  for (ir::Expr& position : map) position = position.at(index);
  return map;
}

}  // namespace tidemill::passes
