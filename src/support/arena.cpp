#include "support/arena.h"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>
#include <pthread.h>

#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <set>

#ifdef TIDEMILL_UNDER_TSAN
#include <sanitizer/tsan_interface.h>
#endif

namespace tidemill {
namespace {

/// Tells TSan of an order that TBB, whose code it cannot see, has ensured.
struct Handover {
#ifdef TIDEMILL_UNDER_TSAN
  void release() { __tsan_release(this); }
  void acquire() { __tsan_acquire(this); }
#else
  void release() {}
  void acquire() {}
#endif
};

}  // namespace

struct Arena::Threads {
  tbb::task_arena arena;
  /// Without it, TBB starts no more threads than there are processors.
  std::optional<tbb::global_control> oversubscription;
};

/// Every arena of the process, and whether TBB may be used.
class Arena::Process {
 public:
  /// Never destroyed, since arenas in static variables may outlive it.
  static Process& get() {
    static Process& process = *new Process;
    return process;
  }

  std::unique_ptr<Threads> open(int threads) {
    const std::scoped_lock lock(mutex_);
    if (users_ < 0) return nullptr;
    auto opened = std::make_unique<Threads>(tbb::task_arena(threads));
    if (threads > tbb::info::default_concurrency())
      opened->oversubscription.emplace(tbb::global_control::max_allowed_parallelism, threads);
    open_.insert(opened.get());
    return opened;
  }

  void close(std::unique_ptr<Threads>& threads) {
    const std::scoped_lock lock(mutex_);
    if (users_ < 0) {
      std::ignore = threads.release();
      return;
    }
    open_.erase(threads.get());
    threads.reset();
  }

  /// Keeps TBB from being shut down.
  class Use {
   public:
    Use() : is_granted_(get().users_++ >= 0) {}
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;
    ~Use() { --get().users_; }
    explicit operator bool() const { return is_granted_; }

   private:
    bool is_granted_;
  };

 private:
  /// Added to the count of users while TBB must not be touched.
  static constexpr std::int64_t kClosed = -(std::int64_t{1} << 32);

  Process() {
    pthread_atfork([] { get().before_fork(); }, [] { get().after_fork_in_parent(); },
                   [] { get().after_fork_in_child(); });
  }

  void before_fork() {
    mutex_.lock();
    is_shut_down_ = users_.fetch_add(kClosed) == 0 && shut_down();
  }

  void after_fork_in_parent() {
    users_ -= kClosed;
    mutex_.unlock();
  }

  void after_fork_in_child() {
    users_ = is_shut_down_ ? 0 : kClosed;
    mutex_.unlock();
  }

  bool shut_down() {
    tbb::task_scheduler_handle scheduler{tbb::attach()};
    for (Threads* threads : open_) threads->arena.terminate();
    return tbb::finalize(scheduler, std::nothrow);
  }

  std::mutex mutex_;
  std::set<Threads*> open_;
  std::atomic<std::int64_t> users_ = 0;
  bool is_shut_down_ = false;
};

Arena::Arena(int threads) : threads_(Process::get().open(threads)) {}

Arena::~Arena() { Process::get().close(threads_); }

void Arena::run(const std::function<void(const Recruit&)>& work) {
  const Process::Use use;
  if (!use) return work([] {});
  tbb::task_group group;
  Handover start;
  Handover end;
  Recruit recruit;
  const auto take_part = [&] {
    start.acquire();
    work(recruit);
    end.release();
  };
  recruit = [&] {
    start.release();
    group.run(take_part);
  };
  // If the arena is full, even the first part runs on another thread.
  start.release();
  threads_->arena.execute([&] { group.run_and_wait(take_part); });
  end.acquire();
}

}  // namespace tidemill
