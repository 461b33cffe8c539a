#include "support/guard_pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <span>
#include <string_view>

namespace tidemill {
namespace {

std::atomic<GuardPages>& guarded_side() {
  static std::atomic<GuardPages> side = [] {
    const char* setting = std::getenv("TIDEMILL_GUARD_PAGES");
    if (setting == nullptr) return GuardPages::None;
    return std::string_view(setting) == "before" ? GuardPages::Before : GuardPages::After;
  }();
  return side;
}

}  // namespace

GuardPages guard_pages() { return guarded_side(); }
void set_guard_pages(GuardPages side) { guarded_side() = side; }

std::shared_ptr<void> allocate_guarded(std::size_t bytes, std::size_t alignment, GuardPages side) {
  // A NaN in any float type, so that reading it shows too.
  constexpr std::byte kFiller{0xFF};
  const auto page = static_cast<std::size_t>(getpagesize());
  const std::size_t usable = (bytes + page - 1) / page * page;
  void* const base = mmap(nullptr, usable + (2 * page), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (base == MAP_FAILED) return nullptr;
  const std::span pages(static_cast<std::byte*>(base) + page, usable);
  mprotect(pages.data(), usable, PROT_READ | PROT_WRITE);
  const std::size_t start = side == GuardPages::Before ? 0 : (usable - bytes) / alignment * alignment;
  const std::array margins{pages.first(start), pages.subspan(start + bytes)};
  for (const auto margin : margins) std::ranges::fill(margin, kFiller);
  return {pages.data() + start, [=](void*) {
            for (const auto margin : margins) {
              if (std::ranges::count(margin, kFiller) == std::ssize(margin)) continue;
              std::fputs("internal error: a write went outside its buffer\n", stderr);
              std::abort();
            }
            munmap(base, usable + (2 * page));
          }};
}

}  // namespace tidemill
