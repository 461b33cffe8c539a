#include "support/thread_pool.h"

#include <oneapi/tbb/info.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <vector>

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
  // A thread that waits for its own tasks may take another caller's, which its check must not end.
  const auto take = [&](std::int64_t task, int worker) {
    if (callers_check != nullptr && callers_check == InterruptCheck::current()) callers_check->poll();
    body(task, worker);
  };
  if (count <= 1 || size_ == 1) {
    for (std::int64_t task = 0; task < count; ++task) take(task, 0);
    return;
  }

  struct alignas(64) Share {
    std::atomic<std::int64_t> next;
    std::int64_t end;
    std::atomic<bool> has_owner;
  };
  const auto workers = static_cast<int>(std::min<std::int64_t>(size_, count));
  std::vector<Share> shares(workers);
  for (int worker = 0; worker < workers; ++worker) {
    shares[worker].next.store(first_task(count, worker), std::memory_order_relaxed);
    shares[worker].end = first_task(count, worker + 1);
  }
  std::atomic<int> arrivals = 0;
  // Each worker recruits two more. One that no thread picks up in time finds nothing left to do, so a busy
  // processor delays no one.
  const auto work = [&](const Arena::Recruit& recruit) {
    const int arrival = arrivals++;
    thread_local int usual = arrival;
    int worker = arrival == 0 ? 0 : usual % workers;
    while (shares[worker].has_owner.exchange(true)) worker = (worker + 1) % workers;
    if (workers == size_) usual = worker;
    for (const int helper : {2 * arrival + 1, 2 * arrival + 2}) {
      if (helper < workers) recruit();
    }
    try {
      for (int i = 0; i < workers; ++i) {
        Share& share = shares[(worker + i) % workers];
        // Only reading a finished share leaves its line in every worker's cache.
        if (share.next >= share.end) continue;
        for (std::int64_t task = share.next++; task < share.end; task = share.next++) take(task, worker);
      }
    } catch (...) {
      for (Share& share : shares) share.next = share.end;
      throw;
    }
  };
  arena_.run(std::cref(work));
}

}  // namespace tidemill
