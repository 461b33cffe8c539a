#pragma once

#include <cstdint>
#include <functional>
#include <memory>

namespace tidemill {

class ThreadPool {
 public:
  /// The process's pool of that size. 0 means every processor that the process may use.
  static std::shared_ptr<ThreadPool> shared(int threads);

  explicit ThreadPool(int threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  int size() const { return size_; }

  /// Hands out tasks 0 to count - 1 in order. No two running tasks of one call have the same `worker`,
  /// which is below size(). A single task runs on the caller. The first exception is rethrown.
  void run(std::int64_t count, const std::function<void(std::int64_t task, int worker)>& body);

 private:
  struct Arena;
  int size_;
  std::unique_ptr<Arena> arena_;
};

}  // namespace tidemill
