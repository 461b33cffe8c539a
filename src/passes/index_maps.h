#pragma once

#include "ir/graph.h"

namespace tidemill::passes {

/// Where `map` leads from the position `index`.
inline ir::Index composed(ir::Index map, const ir::Index& index) {
  for (ir::Expr& position : map) position = position.at(index);
  return map;
}

/// A Reindex that is composed into whatever reads it.
inline bool is_view(ir::Value x) {
  return x->kind == ir::Kind::Reindex && !x->padded && x->operands.size() == 1 && x->slot != ir::kCopied;
}

inline ir::Value behind_views(ir::Value x) {
  while (is_view(x)) x = x->operands[0];
  return x;
}

/// The first value behind views of `x`, or `stop` if that comes sooner, and where `index` leads in it.
inline std::pair<ir::Value, ir::Index> through_views(ir::Value x, ir::Index index, ir::Value stop = nullptr) {
  for (; x != stop && is_view(x); x = x->operands[0]) index = composed(x->map, index);
  return {x, std::move(index)};
}

}  // namespace tidemill::passes
