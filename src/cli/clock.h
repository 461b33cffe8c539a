#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

namespace tidemill::cli {

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

/// Calls `tick` after each period, until the thread is destroyed.
inline std::jthread every(std::chrono::milliseconds period, std::function<void()> tick) {
  return std::jthread([period, tick = std::move(tick)](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any alarm;
    while (!alarm.wait_for(lock, stop, period, [&] { return stop.stop_requested(); })) tick();
  });
}

}  // namespace tidemill::cli
