#include "schedule/epilogues.h"

#include <map>

namespace tidemill::schedule {
namespace {

using ir::Value;

/// The product and the longest run of its users that has a single value leaving it.
std::vector<Value> grow(Value product, const GraphFacts& facts, const std::vector<Value>& claimed) {
  constexpr std::size_t kLongest = 64;
  std::vector<Value> members{product};
  std::size_t kept = 1;
  std::map<int, Value> waiting;
  while (members.size() < kLongest && !facts.escapes[members.back()->id]) {
    for (const Value user : facts.users[members.back()->id]) waiting.emplace(user->id, user);
    const Value next = waiting.extract(waiting.begin()).mapped();
    if (claimed[next->id] || next->scope != product->scope ||
        (next->kind != ir::Kind::Elementwise && !facts.reshapes[next->id]))
      break;
    members.push_back(next);
    // Ending on a widening cast would only store more bytes.
    const bool stores_more = is_widening(next) && !facts.escapes[next->id];
    if (waiting.empty() && !facts.reshapes[next->id] && !stores_more) kept = members.size();
  }
  members.resize(kept);
  return members;
}

}  // namespace

Epilogues::Epilogues(const GraphFacts& facts) : product(facts.users.size()), last(facts.users.size()) {
  for (const Value node : facts.order) {
    if (!is_product(node)) continue;
    const std::vector<Value> members = grow(node, facts, product);
    for (const Value member : members) product[member->id] = node;
    last[members.back()->id] = true;
  }
}

}  // namespace tidemill::schedule
