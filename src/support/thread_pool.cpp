#include "support/thread_pool.h"

#include <pthreadpool.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <map>
#include <mutex>
#include <thread>

#include "support/control_group.h"
#include "support/error.h"

namespace tidemill {
namespace {

constexpr int kMaxThreads = 1024;

/// A task that waited for its own pool would wait forever.
thread_local bool inside_task = false;

int usable_processors() {
  cpu_set_t allowed;
  const int count = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                        ? CPU_COUNT(&allowed)
                        : static_cast<int>(std::thread::hardware_concurrency());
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

ThreadPool::ThreadPool(int threads) : size_(pool_size(threads)), pool_(pthreadpool_create(size_)) {
  if (pool_ == nullptr) fail("cannot start {} threads", size_);
}

ThreadPool::~ThreadPool() { pthreadpool_destroy(pool_); }

void ThreadPool::run(std::int64_t count, const std::function<void(std::int64_t, int)>& body) {
  if (count <= 1 || size_ == 1 || inside_task) {
    for (std::int64_t task = 0; task < count; ++task) body(task, 0);
    return;
  }
  std::atomic<std::int64_t> next = 0;
  std::atomic_flag failed;
  std::exception_ptr failure;
  // pthreadpool gives no thread index, so its items are our workers. It makes concurrent callers take turns.
  const auto work = [&](std::size_t worker) {
    inside_task = true;
    try {
      for (std::int64_t task = next++; task < count; task = next++) body(task, static_cast<int>(worker));
    } catch (...) {
      next = count;
      if (!failed.test_and_set()) failure = std::current_exception();
    }
    inside_task = false;
  };
  pthreadpool_parallelize_1d(pool_, work, size_);
  if (failure) std::rethrow_exception(failure);
}

}  // namespace tidemill
