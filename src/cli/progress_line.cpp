#include "progress_line.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdio>
#include <utility>

namespace tidemill::cli {
namespace {

constexpr std::chrono::milliseconds kRefresh(250);
constexpr const char* kClearLine = "\r\033[K";

}  // namespace

ProgressLine::ProgressLine(std::string activity) : activity_(std::move(activity)) {
  if (isatty(STDERR_FILENO) != 0) ticker_ = every(kRefresh, [this] { draw(); });
}

ProgressLine::~ProgressLine() {
  ticker_ = {};
  if (is_shown_) std::fputs(kClearLine, stderr);
}

void ProgressLine::draw() {
  const double elapsed = stopwatch_.seconds();
  if (elapsed < 1) return;
  std::string line = fmt::format("{}{}: {:.0f} s", kClearLine, activity_, elapsed);
  if (const double share = share_; share > 0) {
    line += fmt::format(", {:.0f}%, about {:.0f} s left", 100 * share, elapsed * (1 - share) / share);
  }
  std::fputs(line.c_str(), stderr);
  is_shown_ = true;
}

}  // namespace tidemill::cli
