#pragma once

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

  /// Hands out tasks 0 to count - 1 in order. No two running tasks of one call have the same `worker`,
  /// which is below size(). A single task runs on the caller. The first exception, which may come from the
  /// caller's InterruptCheck, ends the handing out and is rethrown.
  void run(std::int64_t count, const std::function<void(std::int64_t task, int worker)>& body);

 private:
  int size_;
  Arena arena_;
};

}  // namespace tidemill
