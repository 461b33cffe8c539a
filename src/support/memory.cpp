#include "support/memory.h"

#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <utility>

#include "support/control_group.h"
#include "support/error.h"
#include "support/guard_pages.h"
#include "support/kernel_file.h"

namespace tidemill {
namespace {

constexpr std::size_t kCacheLine = 64;
constexpr std::size_t kHugePage = std::size_t{2} << 20;
/// Asking the kernel what is free reads several files, which is negligible only beside a block this large.
constexpr std::size_t kCheckedSize = std::size_t{64} << 20;

constexpr std::size_t kUnknown = std::numeric_limits<std::size_t>::max() / 2;

/// What is left of a limit that `ulimit` sets. `usage` is the field of the process's status that it counts.
std::size_t room_under(int resource, std::string_view usage) {
  rlimit limit{};
  if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return kUnknown;
  const auto used = static_cast<rlim_t>(read_kernel_field("/proc/self/status", usage).value_or(0)) * 1024;
  return limit.rlim_cur - std::min(used, limit.rlim_cur);
}

std::size_t round_up(std::size_t value, std::size_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

[[noreturn]] void fail_to_allocate(std::size_t bytes) {
  fail("out of memory: {:.0f} MB more are needed, and {:.0f} MB are available",
       static_cast<double>(bytes) / 1e6, static_cast<double>(available_memory()) / 1e6);
}

std::shared_ptr<void> allocate_small(std::size_t bytes) {
  const std::size_t size = round_up(std::max<std::size_t>(bytes, 1), kCacheLine);
  void* block = std::aligned_alloc(kCacheLine, size);
  if (block == nullptr) fail_to_allocate(bytes);
  return {std::memset(block, 0, size), std::free};
}

std::shared_ptr<void> allocate_large(std::size_t bytes) {
  const std::size_t size = round_up(bytes, kHugePage);
  // The spare page leaves room to align the block. It is never touched, so it costs no memory.
  const std::size_t mapped = size + kHugePage;
  void* base = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (base == MAP_FAILED) fail_to_allocate(bytes);
  void* block = base;
  std::size_t room = mapped;
  std::align(kHugePage, size, block, room);
  madvise(block, size, MADV_HUGEPAGE);
  return {block, [base, mapped](void*) { munmap(base, mapped); }};
}

}  // namespace

std::shared_ptr<void> allocate(std::size_t bytes) {
  // Linux would grant the block, and kill the process once it was written.
  if (bytes >= kCheckedSize && bytes > available_memory()) fail_to_allocate(bytes);
  if (const GuardPages side = guard_pages(); side != GuardPages::None) {
    // A kernel may read the first element of an empty tensor and discard it.
    std::shared_ptr<void> block = allocate_guarded(std::max(bytes, sizeof(double)), kCacheLine, side);
    if (!block) fail_to_allocate(bytes);
    return block;
  }
  return bytes < kHugePage ? allocate_small(bytes) : allocate_large(bytes);
}

std::shared_ptr<void> allocate_working(std::size_t bytes) {
  constexpr std::size_t kLeast = std::size_t{64} << 10;
  if (bytes < kLeast || bytes >= kHugePage || guard_pages() != GuardPages::None) return allocate(bytes);
  thread_local std::weak_ptr<void> latest;
  thread_local std::size_t used = 0;
  std::shared_ptr<void> page = latest.lock();
  if (!page || used + bytes > kHugePage) {
    latest = page = allocate_large(kHugePage);
    used = 0;
  }
  return {page,
          static_cast<std::byte*>(page.get()) + std::exchange(used, used + round_up(bytes, kCacheLine))};
}

std::size_t available_memory() {
  const auto kilobytes = read_kernel_field("/proc/meminfo", "MemAvailable:");
  return std::min({kilobytes ? static_cast<std::size_t>(*kilobytes) * 1024 : kUnknown,
                   control_group_free_memory().value_or(kUnknown), room_under(RLIMIT_AS, "VmSize:"),
                   room_under(RLIMIT_DATA, "VmData:"), room_under(RLIMIT_RSS, "RssAnon:")});
}

}  // namespace tidemill
