#include "schedule/product_class.h"

#include <algorithm>

namespace tidemill::schedule {
namespace {

using ir::Kind;
using ir::Value;

/// Whether every use of each node reaches a narrow float through elementwise ops and views alone.
std::vector<bool> narrowed_nodes(const GraphFacts& facts) {
  std::vector<bool> narrowed(facts.users.size());
  const auto narrows = [&](Value user) {
    return (user->kind == Kind::Elementwise || user->kind == Kind::Reindex) && narrowed[user->id];
  };
  for (auto node = facts.order.rbegin(); node != facts.order.rend(); ++node) {
    const int id = (*node)->id;
    narrowed[id] = is_narrow_float((*node)->dtype) ||
                   (!facts.escapes[id] && std::ranges::all_of(facts.users[id], narrows));
  }
  return narrowed;
}

}  // namespace

DType type_before_widening(Value x) {
  while (x->kind == Kind::Reindex || is_widening(x)) {
    // Padding may bring in a value that the narrower type lacks.
    if (x->padded && x->number != ir::Number(0.0)) break;
    x = x->operands[0];
  }
  return x->dtype;
}

std::vector<ProductClass> classify_products(const GraphFacts& facts, Precision precision) {
  const std::vector<bool> narrowed = narrowed_nodes(facts);
  std::vector<ProductClass> classes(narrowed.size(), ProductClass::F32);
  for (const Value node : facts.order) {
    if (!is_product(node)) continue;
    const auto matrices = std::span(node->operands).first(node->kind == Kind::Attention ? 3 : 2);
    const auto all_are = [&](auto predicate) {
      return std::ranges::all_of(matrices, predicate, type_before_widening);
    };
    const bool f16 = narrowed[node->id] && all_are([](DType type) { return type == DType::F16; });
    if (all_are([](DType type) { return type == DType::BF16 || is_fp8(type); })) {
      classes[node->id] = ProductClass::BF16;
    } else if (precision == Precision::Fast || (precision == Precision::Default && f16)) {
      classes[node->id] = ProductClass::ScaledInt16;
    }
  }
  return classes;
}

}  // namespace tidemill::schedule
