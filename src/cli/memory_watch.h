#pragma once

#include <cstddef>
#include <mutex>
#include <thread>

namespace tidemill::cli {

/// Follows the process's anonymous memory. The kernel's own high-water mark will not do: it includes the
/// pages of mapped files, which cost nothing to drop.
class MemoryWatch {
 public:
  MemoryWatch();

  /// Looks once more, and returns the most bytes that were seen.
  std::size_t sample();

 private:
  std::mutex mutex_;
  std::size_t peak_ = 0;
  std::jthread ticker_;
};

}  // namespace tidemill::cli
