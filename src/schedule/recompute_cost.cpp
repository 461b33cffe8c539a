#include "schedule/recompute_cost.h"

#include <algorithm>

namespace tidemill::schedule {
namespace {

using ir::Kind;
using ir::Value;

constexpr int kCostly = 1000;
constexpr std::size_t kMostReads = 8;

int own_cost(Value x) {
  constexpr int kRoundToFp8 = 10;
  constexpr int kBranch = 6;
  switch (x->kind) {
    case Kind::Elementwise:
      if (x->op != ir::Op::Cast) return ir::info(x->op).cost + (is_fp8(x->dtype) ? kRoundToFp8 : 0);
      return is_widening(x) ? 0 : is_fp8(x->dtype) ? kRoundToFp8 : 2;
    case Kind::Reindex: return x->padded ? kBranch : 0;
    case Kind::Concat: return 1;
    case Kind::Table: return 2;
    case Kind::Reduce: return kCostly;
    default: return 0;
  }
}

}  // namespace

RecomputeCosts::RecomputeCosts(const GraphFacts& facts, const Epilogues& epilogues)
    : facts_(facts), epilogues_(epilogues), costs_(facts.users.size()) {
  for (const Value node : facts.order) costs_[node->id] = cost_of(node);
}

/// Masks and tables: far larger than all that they are made from.
bool RecomputeCosts::is_generated(Value x) const {
  constexpr double kFarLarger = 4;
  return std::ranges::all_of(costs_[x->id].reads, [&](Value read) {
    return facts_.elements[read->id] * kFarLarger <= facts_.elements[x->id];
  });
}

bool RecomputeCosts::is_cheap(Value x, double times) const {
  constexpr int kGeneratedBudget = 48;
  // A store and a load through the outer caches take about as long as this many instructions.
  constexpr int kTripThroughMemory = 16;
  const RecomputeCost& cost = costs_[x->id];
  if (cost.instructions == 0) return true;
  // Wide padding for a long kernel is no mask: each of its windows would test the edges again.
  if (is_generated(x) && !x->padded) return cost.instructions <= kGeneratedBudget;
  const auto large_reads = std::ranges::count_if(
      cost.reads, [&](Value read) { return facts_.elements[read->id] >= facts_.elements[x->id]; });
  return large_reads <= 1 && cost.instructions * times <= kTripThroughMemory;
}

bool RecomputeCosts::is_cheap_in_cache(Value x, double times) const {
  // Enough for a softmax's exponential.
  constexpr int kBudget = 40;
  return costs_[x->id].instructions * (times - 1) <= kBudget;
}

RecomputeCost RecomputeCosts::cost_as_operand(Value x, Value user) const {
  const double spread = facts_.elements[user->id] / facts_.elements[x->id];
  const auto users = static_cast<double>(facts_.users[x->id].size());
  const bool likely_stored =
      (spread > 1 && !is_cheap(x, spread)) || (users > 1 && !is_generated(x) && !is_cheap(x, users));
  return likely_stored ? RecomputeCost{0, {x}} : costs_[x->id];
}

RecomputeCost RecomputeCosts::cost_of(Value x) const {
  if (is_source(x) || is_opaque(x) || epilogues_.last[x->id] || x->kind == Kind::Scatter ||
      x->kind == Kind::Check)
    return {0, {x}};
  RecomputeCost total{own_cost(x), {}};
  for (auto operand = x->operands.begin(); operand != x->operands.end(); ++operand) {
    if (std::find(x->operands.begin(), operand, *operand) != operand) continue;
    const RecomputeCost cost = cost_as_operand(*operand, x);
    total.instructions = std::min(total.instructions + cost.instructions, kCostly);
    for (const Value read : cost.reads) {
      if (std::ranges::find(total.reads, read) == total.reads.end()) total.reads.push_back(read);
    }
    if (total.reads.size() > kMostReads) {
      total.reads.resize(kMostReads);
      total.instructions = kCostly;
      break;
    }
  }
  return total;
}

}  // namespace tidemill::schedule
