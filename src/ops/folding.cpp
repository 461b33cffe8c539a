#include "ops/folding.h"

#include <algorithm>
#include <map>

namespace tidemill::ops {
namespace {

using ir::Kind;
using ir::Op;
using ir::Value;
using Folded = std::optional<Expr>;

// Real shape arithmetic is far smaller. The limits keep other programs from exhausting time or the stack.
constexpr std::int64_t kMaxElements = 4096;
constexpr int kMaxDepth = 256;
constexpr int kMaxAtoms = 256;

/// Truth values are 0 and 1, so that ranges decide whatever comparisons they can.
Expr is_less(const Expr& a, const Expr& b) { return min(max(b - a, 0), 1); }
Expr differs(const Expr& a, const Expr& b) { return is_less(a, b) + is_less(b, a); }

/// Sizes are taken to fit 32 bits, as the programs that compute them in that width take them to.
bool fits(const Expr& value, DType dtype) {
  if (size_of(dtype) >= sizeof(std::int32_t)) return true;
  const std::int64_t count = std::int64_t{1} << (8 * size_of(dtype));
  const std::int64_t lowest = is_signed_integer(dtype) ? -count / 2 : 0;
  return provably_le(lowest, value) && provably_le(value, lowest + count - 1);
}

Folded fold_op(const ir::Node& node, const std::vector<Expr>& x) {
  const bool logical = node.dtype == DType::Bool;
  switch (node.op) {
    case Op::Cast:
      if (logical) return differs(x[0], 0);
      return fits(x[0], node.dtype) ? Folded(x[0]) : std::nullopt;
    case Op::Neg: return -x[0];
    case Op::Abs: return max(x[0], -x[0]);
    case Op::Not: return logical ? 1 - x[0] : -1 - x[0];
    case Op::Add: return x[0] + x[1];
    case Op::Sub: return x[0] - x[1];
    case Op::Mul: return x[0] * x[1];
    case Op::Div:
    case Op::Rem:
      // Expressions round down and these ops toward zero, so each sign is taken apart.
      if (!provably_le(1, x[1])) return std::nullopt;
      if (node.op == Op::Div) return max(x[0], 0) / x[1] - max(-x[0], 0) / x[1];
      return max(x[0], 0) % x[1] - max(-x[0], 0) % x[1];
    case Op::Min: return min(x[0], x[1]);
    case Op::Max: return max(x[0], x[1]);
    case Op::And: return logical ? Folded(x[0] * x[1]) : std::nullopt;
    case Op::Or: return logical ? Folded(max(x[0], x[1])) : std::nullopt;
    case Op::Xor: return logical ? Folded(differs(x[0], x[1])) : std::nullopt;
    case Op::Equal: return 1 - differs(x[0], x[1]);
    case Op::NotEqual: return differs(x[0], x[1]);
    case Op::Less: return is_less(x[0], x[1]);
    case Op::LessEqual: return 1 - is_less(x[1], x[0]);
    case Op::Select: return x[0] * x[1] + (1 - x[0]) * x[2];
    default: return std::nullopt;
  }
}

bool is_small(Value x) {
  const Expr count = element_count(x->shape);
  return count.is_constant() && count.constant() <= kMaxElements;
}

bool is_simple(const Expr& expr) {
  int atoms = 0;
  expr.for_each_atom([&](const ir::Atom&) { ++atoms; });
  return atoms <= kMaxAtoms;
}

class Folder {
 public:
  explicit Folder(const ir::Graph& graph) : graph_(graph) {}

  Folded element(Value x, const Expr& offset) {
    if (!offset.is_constant() || is_float(x->dtype) || !is_small(x) || depth_ == kMaxDepth)
      return std::nullopt;
    if (offset.constant() < 0 || offset.constant() >= element_count(x->shape).constant()) return std::nullopt;
    const auto [known, is_new] = known_.try_emplace({x->id, offset.constant()});
    if (is_new) {
      ++depth_;
      const Folded folded = compute(*x, offset.constant());
      --depth_;
      if (folded && is_simple(*folded)) known->second = folded;
    }
    return known->second;
  }

 private:
  Folded compute(const ir::Node& node, std::int64_t offset) {
    switch (node.kind) {
      case Kind::Splat: return std::get<std::int64_t>(node.number);
      case Kind::Literal: return std::get<std::int64_t>(element_of(graph_.literals[node.slot], offset));
      case Kind::Position: return mapped(node, node.map[0], offset);
      case Kind::Elementwise: return elementwise(node, offset);
      case Kind::Reindex:
        if (node.padded) return std::nullopt;
        return element(node.operands[0],
                       mapped(node, flatten(node.map, node.operands[0]->shape), offset).value_or(-1));
      case Kind::Concat: return concatenated(node, offset);
      case Kind::Reduce: return reduced(node, offset);
      case Kind::Check: return checked(node, offset);
      default: return std::nullopt;
    }
  }

  /// An expression over a node's axes and lookups, at one of its elements.
  Folded mapped(const ir::Node& node, const Expr& expr, std::int64_t offset) {
    bool known = true;
    const Expr value = expr.at(unflatten(offset, node.shape)).rewrite([&](const ir::Atom& atom) -> Folded {
      if (atom.kind != ir::Atom::Kind::Lookup) return std::nullopt;
      const Folded found = element(&graph_.nodes()[atom.id], atom.a);
      known = known && found;
      return found;
    });
    return known ? Folded(value) : std::nullopt;
  }

  Folded elementwise(const ir::Node& node, std::int64_t offset) {
    std::vector<Expr> operands;
    for (const Value operand : node.operands) {
      const Folded folded = element(operand, offset);
      if (!folded) return std::nullopt;
      operands.push_back(*folded);
    }
    return fold_op(node, operands);
  }

  Folded concatenated(const ir::Node& node, std::int64_t offset) {
    Index index = unflatten(offset, node.shape);
    Expr& along = index[node.slot];
    for (const Value piece : node.operands) {
      if (provably_le(along + 1, piece->shape[node.slot]))
        return element(piece, flatten(index, piece->shape));
      along = along - piece->shape[node.slot];
    }
    return std::nullopt;
  }

  Folded reduced(const ir::Node& node, std::int64_t offset) {
    const Value x = node.operands[0];
    if (!is_small(x)) return std::nullopt;
    const std::int64_t count = element_count(std::span(x->shape).last(node.slot)).constant();
    Folded total = element(x, offset * count);
    for (std::int64_t i = 1; i < count && total; ++i) {
      const Folded next = element(x, offset * count + i);
      total = next && is_simple(*total) ? fold_op(node, {*total, *next}) : std::nullopt;
    }
    return total;
  }

  /// Only what is sure to pass its check folds.
  Folded checked(const ir::Node& node, std::int64_t offset) {
    const Folded value = element(node.operands[0], offset);
    if (!value) return std::nullopt;
    const bool passes = node.map.empty() ? provably_le(1, *value)
                                         : provably_le(0, *value) && provably_le(*value + 1, node.map[0]);
    return passes ? value : std::nullopt;
  }

  const ir::Graph& graph_;
  std::map<std::pair<int, std::int64_t>, Folded> known_;
  int depth_ = 0;
};

}  // namespace

std::optional<std::vector<Expr>> fold_integers(Array x) {
  if (!is_small(x.value())) return std::nullopt;
  Folder folder(x.graph());
  std::vector<Expr> elements(element_count(x.shape()).constant());
  for (std::int64_t i = 0; i < std::ssize(elements); ++i) {
    const Folded element = folder.element(x.value(), i);
    if (!element) return std::nullopt;
    elements[i] = *element;
  }
  return elements;
}

}  // namespace tidemill::ops
