#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>

#include "support/arena.h"

namespace tidemill {

class ThreadPool {
 public:
  /// The process's pool of that size. 0 means every processor that the process may use.
  static std::shared_ptr<ThreadPool> shared(int threads);

  explicit ThreadPool(int threads);

  int size() const { return size_; }

  /// Runs tasks 0 to count - 1. Each worker starts on its own share of them, in order, and then helps with
  /// the others'. So it mostly meets the data that it left in its cache in the last run. No two running tasks
  /// of one call have the same `worker`, which is below size(). A single task runs on the caller. The first
  /// exception, which may come from the caller's InterruptCheck, ends the handing out and is rethrown.
  void run(std::int64_t count, const std::function<void(std::int64_t task, int worker)>& body);

  /// Where that worker's share begins, and the one before it ends.
  std::int64_t first_task(std::int64_t count, int worker) const {
    const std::int64_t shares = std::clamp<std::int64_t>(count, 1, size_);
    return count / shares * worker + std::min<std::int64_t>(count % shares, worker);
  }

 private:
  int size_;
  Arena arena_;
};

}  // namespace tidemill
