#include "memory_watch.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "clock.h"

namespace tidemill::cli {
namespace {

/// Seldom enough that the timed calls do not feel it.
constexpr std::chrono::milliseconds kPeriod(20);

/// The RssAnon of /proc/self/status, from a file that is cheaper to make.
std::size_t anonymous_bytes() {
  std::size_t total = 0;
  std::size_t resident = 0;
  std::size_t file_backed = 0;
  std::ifstream("/proc/self/statm") >> total >> resident >> file_backed;
  return (resident - file_backed) * static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
}

}  // namespace

MemoryWatch::MemoryWatch() : ticker_(every(kPeriod, [this] { sample(); })) {}

std::size_t MemoryWatch::sample() {
  const std::scoped_lock lock(mutex_);
  peak_ = std::max(peak_, anonymous_bytes());
  return peak_;
}

}  // namespace tidemill::cli
