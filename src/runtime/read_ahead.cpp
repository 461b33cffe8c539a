#include "runtime/read_ahead.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>

namespace tidemill::runtime {

ReadAhead::ReadAhead(std::vector<Need> needs)
    : needs_(std::move(needs)), thread_([this](const std::stop_token& stop) { work(stop); }) {}

void ReadAhead::reached(std::size_t step) {
  const std::scoped_lock lock(mutex_);
  step_ = step;
  advanced_.notify_one();
}

void ReadAhead::work(const std::stop_token& stop) {
  // Far enough to cover a slow step's worth of reading, and too little to evict what it has read.
  constexpr std::size_t kWindow = std::size_t{512} << 20;
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  std::size_t oldest = 0;
  std::size_t unread = 0;
  for (std::size_t next = 0; next < needs_.size(); ++next) {
    std::unique_lock lock(mutex_);
    advanced_.wait(lock, stop, [&] {
      for (; oldest < next && needs_[oldest].step <= step_; ++oldest) unread -= needs_[oldest].bytes.size();
      return unread < kWindow;
    });
    if (stop.stop_requested()) return;
    const bool too_late = needs_[next].step < step_;
    lock.unlock();
    const std::span<const std::byte> bytes = needs_[next].bytes;
    unread += bytes.size();
    const std::size_t misalignment = reinterpret_cast<std::uintptr_t>(bytes.data()) % page;
    if (!too_late)
      madvise(const_cast<std::byte*>(bytes.data()) - misalignment, bytes.size() + misalignment,
              MADV_POPULATE_READ);
  }
}

}  // namespace tidemill::runtime
