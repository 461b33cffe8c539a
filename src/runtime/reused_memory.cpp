#include "runtime/reused_memory.h"

#include <atomic>

namespace tidemill::runtime {

void* GrowingBlock::reserve(std::size_t bytes) {
  if (!memory_ || bytes > bytes_) {
    memory_.reset();
    memory_ = allocate_(bytes);
    bytes_ = bytes;
  }
  return memory_.get();
}

std::shared_ptr<void> ResultMemory::get(std::size_t bytes, Allocator allocator) {
  for (Block& block : blocks_) {
    if (block.memory.use_count() != 1) continue;
    // Another thread may have been the last to read it.
    std::atomic_thread_fence(std::memory_order_acquire);
    if (block.bytes >= bytes && block.bytes / 2 <= bytes) return block.memory;
    block = {};
  }
  if (blocks_[0].memory) blocks_[1] = std::move(blocks_[0]);
  blocks_[0] = {allocator(bytes), bytes};
  return blocks_[0].memory;
}

}  // namespace tidemill::runtime
