#include "support/thread_pool.h"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include <algorithm>
#include <atomic>

#include <map>
#include <mutex>
#include <optional>

#include "support/control_group.h"
#include "support/error.h"

namespace tidemill {
namespace {

constexpr int kMaxThreads = 1024;

int usable_processors() {
  const int count = tbb::info::default_concurrency();
  return std::clamp(std::min(count, control_group_processors().value_or(count)), 1, kMaxThreads);
}

int pool_size(int threads) {
  if (threads < 0 || threads > kMaxThreads)
    fail("cannot use {} threads: the limit is {}", threads, kMaxThreads);
  static const int usable = usable_processors();
  return threads == 0 ? usable : threads;
}

}  // namespace

std::shared_ptr<ThreadPool> ThreadPool::shared(int threads) {
  static std::mutex mutex;
  static std::map<int, std::weak_ptr<ThreadPool>> pools;
  const int size = pool_size(threads);
  const std::scoped_lock lock(mutex);
  std::shared_ptr<ThreadPool> pool = pools[size].lock();
  if (!pool) pools[size] = pool = std::make_shared<ThreadPool>(size);
  return pool;
}

struct ThreadPool::Arena {
  tbb::task_arena threads;
  /// Without it, TBB starts no more threads than there are processors.
  std::optional<tbb::global_control> oversubscription;
};

ThreadPool::ThreadPool(int threads)
    : size_(pool_size(threads)), arena_(std::make_unique<Arena>(tbb::task_arena(size_))) {
  if (size_ > tbb::info::default_concurrency())
    arena_->oversubscription.emplace(tbb::global_control::max_allowed_parallelism, size_);
}

ThreadPool::~ThreadPool() = default;

void ThreadPool::run(std::int64_t count, const std::function<void(std::int64_t, int)>& body) {
  if (count <= 1 || size_ == 1) {
    for (std::int64_t task = 0; task < count; ++task) body(task, 0);
    return;
  }
  std::atomic<std::int64_t> next = 0;
  std::atomic<int> workers = 0;
  tbb::task_group group;
  // Each worker recruits two more. One that no thread picks up in time finds nothing left to do, so a busy
  // processor delays no one.
  const std::function<void()> work = [&] {
    const int worker = workers++;
    for (int recruit = 2 * worker + 1;
         recruit <= 2 * worker + 2 && recruit < std::min<std::int64_t>(size_, count); ++recruit) {
      group.run(std::cref(work));
    }
    for (std::int64_t task = next++; task < count; task = next++) body(task, worker);
  };
  arena_->threads.execute([&] { group.run_and_wait(work); });
}

}  // namespace tidemill
