#pragma once

#include <condition_variable>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

namespace tidemill::runtime {

/// Brings mapped weights in from disk shortly before the steps that read them, on a thread of its own.
class ReadAhead {
 public:
  struct Need {
    std::size_t step;
    std::span<const std::byte> bytes;
  };

  /// `needs` is in order of step.
  explicit ReadAhead(std::vector<Need> needs);
  void reached(std::size_t step);

 private:
  void work(const std::stop_token& stop);

  std::vector<Need> needs_;
  std::mutex mutex_;
  std::condition_variable_any advanced_;
  std::size_t step_ = 0;
  std::jthread thread_;
};

}  // namespace tidemill::runtime
