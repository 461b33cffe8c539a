#pragma once

#include <set>
#include <vector>

#include "api/generation/paged_program.h"
#include "tidemill/view.h"

namespace tidemill::generation {

/// The caches, and which of their pages are free. Page 0 is scratch, and is never handed out.
class PagePool {
 public:
  /// It has room for `wanted` pages, or as many as the program and `limit` allow. A limit of 0 stands for a
  /// quarter of the free memory, which is the GPU's if there is one.
  PagePool(const PagedFunction& function, std::int64_t wanted, std::int64_t limit, std::optional<int> gpu);

  std::int64_t capacity() const { return capacity_; }
  std::int64_t in_use() const { return highest_ - std::ssize(released_); }

  /// The lowest free page, zeroed: attention masks what a page held before, but 0 times NaN is NaN.
  std::int64_t take();
  void release(std::span<const std::int64_t> pages) { released_.insert(pages.begin(), pages.end()); }
  void clear_scratch() const { clear(0); }

  /// The caches up to the highest page that was ever taken. On the processor, the rest is address space
  /// alone.
  std::vector<View> caches() const;

 private:
  void clear(std::int64_t page) const;

  std::optional<int> gpu_;
  std::vector<Tensor> caches_;
  std::int64_t fewest_rows_;
  std::int64_t capacity_;
  std::int64_t highest_ = 0;
  std::set<std::int64_t> released_;
};

}  // namespace tidemill::generation
