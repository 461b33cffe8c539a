#pragma once

#include <span>
#include <vector>

#include "schedule/schedule.h"

namespace tidemill::runtime {

/// Where each temporary buffer lies in one arena, for one set of sizes.
struct MemoryPlan {
  /// By buffer.
  std::vector<std::size_t> bytes;
  std::vector<std::size_t> offsets;
  std::size_t arena_bytes = 0;
};

MemoryPlan plan_memory(const schedule::Schedule& schedule, std::span<const std::int64_t> symbols);

}  // namespace tidemill::runtime
