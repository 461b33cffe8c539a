#include "tidemill/interrupt.h"

#include <ctime>
#include <utility>

namespace tidemill {
namespace {

constexpr std::chrono::milliseconds kCheckPeriod(100);

thread_local InterruptCheck* innermost_check = nullptr;

/// It is read before every task, and costs a fifth of the precise clock.
std::chrono::nanoseconds coarse_time() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

}  // namespace

InterruptCheck::InterruptCheck(std::function<void()> check)
    : check_(std::move(check)),
      outer_(std::exchange(innermost_check, this)),
      due_(coarse_time() + kCheckPeriod) {}

InterruptCheck::~InterruptCheck() { innermost_check = outer_; }

InterruptCheck* InterruptCheck::current() { return innermost_check; }

void InterruptCheck::poll() {
  const std::chrono::nanoseconds now = coarse_time();
  if (now < due_) return;
  due_ = now + kCheckPeriod;
  check_();
}

}  // namespace tidemill
