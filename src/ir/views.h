#pragma once

#include "ir/graph.h"

namespace tidemill::ir {

/// Where `map` leads from the position `index`.
inline Index composed(Index map, const Index& index) {
  for (Expr& position : map) position = position.at(index);
  return map;
}

/// A Reindex that is composed into whatever reads it.
inline bool is_view(Value x) {
  return x->kind == Kind::Reindex && !x->padded && x->operands.size() == 1 && x->slot != kCopied;
}

inline Value behind_views(Value x) {
  while (is_view(x)) x = x->operands[0];
  return x;
}

/// The first value behind views of `x`, or `stop` if that comes sooner, and where `index` leads in it.
inline std::pair<Value, Index> through_views(Value x, Index index, Value stop = nullptr) {
  for (; x != stop && is_view(x); x = x->operands[0]) index = composed(x->map, index);
  return {x, std::move(index)};
}

}  // namespace tidemill::ir
