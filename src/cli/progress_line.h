#pragma once

#include <atomic>
#include <string>
#include <thread>

#include "clock.h"

namespace tidemill::cli {

/// While it lives, shows on a terminal what is going on, once that has taken a second. It leaves no trace.
class ProgressLine {
 public:
  explicit ProgressLine(std::string activity);
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine();

  /// From 0 to 1.
  void set_share(double share) { share_ = share; }

 private:
  void draw();

  std::string activity_;
  Stopwatch stopwatch_;
  std::atomic<double> share_ = 0;
  bool is_shown_ = false;
  std::jthread ticker_;
};

template <class Work>
auto while_showing(const char* activity, Work work) {
  const ProgressLine line(activity);
  return work();
}

}  // namespace tidemill::cli
