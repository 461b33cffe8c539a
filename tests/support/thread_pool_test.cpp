#include "support/thread_pool.h"

#include <atomic>
#include <thread>

#include "helpers.h"
#include "tidemill/interrupt.h"

namespace tidemill::test {
namespace {

TEST(ThreadPool, RunsEachTaskOnceAndNeverSharesAWorker) {
  for (const int threads : {1, 2, 5}) {
    ThreadPool pool(threads);
    for (const int count : {0, 1, 2, 1000}) {
      std::vector<std::atomic<int>> runs(count);
      std::vector<std::atomic<int>> busy(threads);
      pool.run(count, [&](std::int64_t task, int worker) {
        EXPECT_EQ(busy.at(worker)++, 0);
        ++runs.at(task);
        --busy.at(worker);
      });
      for (const auto& times : runs) EXPECT_EQ(times, 1);
    }
  }
}

TEST(ThreadPool, RethrowsAndStaysUsable) {
  ThreadPool pool(3);
  const auto fail_once = [](std::int64_t task, int) {
    if (task == 17) throw Error("task 17");
  };
  EXPECT_THAT([&] { pool.run(100, fail_once); }, FailsWith("task 17"));
  pool.run(17, fail_once);
}

TEST(ThreadPool, AnInterruptCheckEndsEndlessWorkFromTheCallersThread) {
  for (const int threads : {1, 3}) {
    ThreadPool pool(threads);
    const InterruptCheck check([caller = std::this_thread::get_id()] {
      throw Error(std::this_thread::get_id() == caller ? "enough" : "on another thread");
    });
    EXPECT_THAT([&] { pool.run(std::int64_t{1} << 62, [](std::int64_t, int) {}); }, FailsWith("enough"));
  }
  EXPECT_EQ(InterruptCheck::current(), nullptr);
}

TEST(ThreadPool, ServesConcurrentAndNestedCallers) {
  ThreadPool pool(2);
  std::atomic<int> total = 0;
  const auto call = [&] {
    pool.run(10, [&](std::int64_t, int) { pool.run(10, [&](std::int64_t, int) { ++total; }); });
  };
  {
    const std::jthread first(call);
    const std::jthread second(call);
    call();
  }
  EXPECT_EQ(total, 300);
}

TEST(ThreadPool, IsSharedBySize) {
  const auto pool = ThreadPool::shared(0);
  EXPECT_EQ(pool, ThreadPool::shared(pool->size()));
  EXPECT_THAT([] { ThreadPool::shared(-1); }, FailsWith("-1 threads"));
}

}  // namespace
}  // namespace tidemill::test
