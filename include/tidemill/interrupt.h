#pragma once

#include <chrono>
#include <functional>

#include "tidemill/export.h"

namespace tidemill {

/// While it lives, calls and compilations on this thread run `check` about ten times a second, between tasks.
/// An exception from it abandons the work: overwritten inputs may be half updated, but the function stays
/// usable.
class TIDEMILL_API InterruptCheck {
 public:
  explicit InterruptCheck(std::function<void()> check);
  InterruptCheck(const InterruptCheck&) = delete;
  InterruptCheck& operator=(const InterruptCheck&) = delete;
  ~InterruptCheck();

  /// The innermost one of this thread, or null.
  static InterruptCheck* current();
  /// Runs the check if it is due.
  void poll();

 private:
  std::function<void()> check_;
  InterruptCheck* outer_;
  std::chrono::nanoseconds due_;
};

}  // namespace tidemill
