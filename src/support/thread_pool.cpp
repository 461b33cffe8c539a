#include "support/thread_pool.h"

#include <oneapi/tbb/info.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>

#include "support/control_group.h"
#include "support/error.h"
#include "tidemill/interrupt.h"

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

ThreadPool::ThreadPool(int threads) : size_(pool_size(threads)), arena_(size_) {}

void ThreadPool::run(std::int64_t count, const std::function<void(std::int64_t, int)>& body) {
  InterruptCheck* const callers_check = InterruptCheck::current();
  std::atomic<std::int64_t> next = 0;
  const auto take_tasks = [&](int worker) {
    // A thread that waits for its own tasks may take another caller's, which its check must not end.
    const bool polls = callers_check != nullptr && callers_check == InterruptCheck::current();
    try {
      for (std::int64_t task = next++; task < count; task = next++) {
        if (polls) callers_check->poll();
        body(task, worker);
      }
    } catch (...) {
      next = count;
      throw;
    }
  };
  if (count <= 1 || size_ == 1) return take_tasks(0);

  std::atomic<int> workers = 0;
  // Each worker recruits two more. One that no thread picks up in time finds nothing left to do, so a busy
  // processor delays no one.
  const auto work = [&](const Arena::Recruit& recruit) {
    const int worker = workers++;
    for (const int helper : {2 * worker + 1, 2 * worker + 2}) {
      if (helper < std::min<std::int64_t>(size_, count)) recruit();
    }
    take_tasks(worker);
  };
  arena_.run(std::cref(work));
}

}  // namespace tidemill
