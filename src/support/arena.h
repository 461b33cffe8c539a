#pragma once

#include <functional>
#include <memory>

namespace tidemill {

/// A share of TBB's threads that is safe across fork().
///
/// A forked child has none of its parent's threads, but TBB believes otherwise and may find its locks taken.
/// So TBB is shut down before each fork, and starts again on both sides when it is next needed. That is
/// impossible while another living thread has used it. Then the child never touches TBB, and works on one
/// thread.
class Arena {
 public:
  /// Lets one more thread run the work, if one is free.
  using Recruit = std::function<void()>;

  explicit Arena(int threads);
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena();

  /// Runs `work` once, and once more for each recruitment unless there are no threads. Rethrows the first
  /// exception.
  void run(const std::function<void(const Recruit&)>& work);

 private:
  class Process;
  struct Threads;
  std::unique_ptr<Threads> threads_;
};

}  // namespace tidemill
