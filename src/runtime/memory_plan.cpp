#include "runtime/memory_plan.h"

#include <algorithm>
#include <map>

#include "support/error.h"

namespace tidemill::runtime {
namespace {

using schedule::Buffer;

/// Takes the smallest gap that fits, which keeps large gaps for large buffers.
class Arena {
 public:
  std::size_t take(std::size_t bytes) {
    std::size_t best = 0;
    std::size_t best_gap = SIZE_MAX;
    std::size_t free_from = 0;
    for (const auto& [begin, end] : taken_) {
      const std::size_t gap = begin - free_from;
      if (gap >= bytes && gap < best_gap) std::tie(best, best_gap) = std::pair(free_from, gap);
      free_from = end;
    }
    if (best_gap == SIZE_MAX) best = free_from;
    if (bytes > SIZE_MAX / 2 - best) fail("the program needs more memory than can be addressed");
    taken_[best] = best + bytes;
    peak_ = std::max(peak_, best + bytes);
    return best;
  }

  void release(std::size_t offset) { taken_.erase(offset); }
  std::size_t peak() const { return peak_; }

 private:
  std::map<std::size_t, std::size_t> taken_;
  std::size_t peak_ = 0;
};

}  // namespace

MemoryPlan plan_memory(const schedule::Schedule& schedule, std::span<const std::int64_t> symbols) {
  const std::vector<Buffer>& buffers = schedule.buffers;
  MemoryPlan plan{std::vector<std::size_t>(buffers.size()), std::vector<std::size_t>(buffers.size())};
  // Within a step, buffers are taken before any is released.
  std::vector<std::tuple<int, bool, std::size_t>> events;
  for (std::size_t id = 0; id < buffers.size(); ++id) {
    if (buffers[id].kind == Buffer::Kind::Late) continue;
    // In a branch that is not taken, a size may be negative.
    plan.bytes[id] = std::max<std::int64_t>(buffers[id].bytes.evaluate(symbols), 0);
    if (buffers[id].kind != Buffer::Kind::Temporary) continue;
    events.emplace_back(buffers[id].first_step, false, id);
    events.emplace_back(buffers[id].last_step, true, id);
  }
  std::ranges::sort(events);
  constexpr std::size_t kCacheLine = 64;
  Arena arena;
  for (const auto& [step, releases, id] : events) {
    if (releases) {
      arena.release(plan.offsets[id]);
    } else {
      plan.offsets[id] = arena.take((plan.bytes[id] / kCacheLine + 1) * kCacheLine);
    }
  }
  plan.arena_bytes = arena.peak();
  return plan;
}

}  // namespace tidemill::runtime
