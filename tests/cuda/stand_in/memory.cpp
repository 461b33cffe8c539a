#include "memory.h"

#include <cstdlib>
#include <cstring>
#include <map>

namespace tidemill::stand_in {
namespace {

struct Heap {
  std::map<std::uint64_t, Allocation> allocations;
  std::uint64_t next = kGlobalWindow;
  std::uint64_t used = 0;
};

Heap& heap() {
  static Heap& heap = *new Heap;
  return heap;
}

}  // namespace

std::int64_t setting(const char* name, std::int64_t otherwise) {
  const char* text = std::getenv(fmt::format("STAND_IN_{}", name).c_str());
  return text ? std::stoll(text) : otherwise;
}

bool skips_work() {
  static const bool skips = setting("SKIPS_WORK", 0) != 0;
  return skips;
}

std::uint64_t total_memory() { return setting("MEGABYTES", skips_work() ? 80'000 : 8'000) * 1'000'000; }
std::uint64_t free_memory() { return total_memory() - std::min(total_memory(), heap().used); }

std::uint64_t allocate(std::uint64_t bytes) {
  auto* contents = static_cast<std::byte*>(bytes <= free_memory() ? std::calloc(bytes, 1) : nullptr);
  if (!contents) return 0;
  if (!skips_work()) std::memset(contents, 0xFF, bytes);
  // Addresses are never used again, and lie far apart. They have only the alignment that is promised.
  constexpr std::uint64_t kGap = 1 << 24;
  const std::uint64_t start = heap().next + kGap + 256;
  heap().next += (bytes / kGap + 2) * kGap;
  heap().used += bytes;
  heap().allocations[start] = {start, bytes, contents};
  return start;
}

void release(std::uint64_t address) {
  const auto node = heap().allocations.extract(address);
  require(!node.empty(), "{:#x} was not allocated", address);
  heap().used -= node.mapped().bytes;
  std::free(node.mapped().contents);
}

const Allocation& allocation_at(std::uint64_t address, std::uint64_t bytes) {
  const auto next = heap().allocations.upper_bound(address);
  require(next != heap().allocations.begin() && std::prev(next)->second.holds(address, bytes),
          "the {} bytes at {:#x} are outside every allocation", bytes, address);
  return std::prev(next)->second;
}

std::byte* contents_at(std::uint64_t address, std::uint64_t bytes) {
  const Allocation& allocation = allocation_at(address, bytes);
  return allocation.contents + (address - allocation.start);
}

}  // namespace tidemill::stand_in
