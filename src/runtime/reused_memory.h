#pragma once

#include <array>
#include <memory>

#include "support/memory.h"

/// The first touch of a page is slow, above all on a virtual machine, so a steady call allocates nothing.
namespace tidemill::runtime {

using Allocator = std::shared_ptr<void> (*)(std::size_t bytes);

/// A block that grows when it must, losing its contents.
class GrowingBlock {
 public:
  GrowingBlock() = default;
  explicit GrowingBlock(Allocator allocator) : allocate_(allocator) {}

  template <class T>
  T* get(std::size_t count) {
    return static_cast<T*>(reserve(count * sizeof(T)));
  }

 private:
  void* reserve(std::size_t bytes);

  Allocator allocate_ = allocate_working;
  std::shared_ptr<void> memory_;
  std::size_t bytes_ = 0;
};

/// Memory for one of a function's results. It is handed out again once the caller has let go of it.
class ResultMemory {
 public:
  std::shared_ptr<void> get(std::size_t bytes, Allocator allocator = allocate);

 private:
  struct Block {
    std::shared_ptr<void> memory;
    std::size_t bytes = 0;
  };
  /// Two, because `y = f(x)` still holds the last result during the call.
  std::array<Block, 2> blocks_;
};

}  // namespace tidemill::runtime
