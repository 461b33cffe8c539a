#include "api/generation/page_pool.h"

#include <algorithm>

#include "runtime/cuda/gpu.h"
#include "support/error.h"
#include "support/memory.h"

namespace tidemill::generation {

using runtime::cuda::Gpu;

PagePool::PagePool(const PagedFunction& function, std::int64_t wanted, std::int64_t limit,
                   std::optional<int> gpu)
    : gpu_(gpu) {
  std::optional<Gpu::Current> current;
  if (gpu) current.emplace(Gpu::numbered(*gpu));
  std::size_t page_bytes = 0;
  for (const Parameter& cache : function.caches())
    page_bytes += cache.shape[1].typical * size_of(cache.dtype);
  if (limit == 0)
    limit =
        static_cast<std::int64_t>((gpu ? Gpu::current().free_bytes() : available_memory()) / 4 / page_bytes);
  const auto [fewest, most] = function.range_of(function.caches().front().shape[0]);
  fewest_rows_ = fewest;
  capacity_ = std::min({wanted, limit, most - 1});
  if (capacity_ < 1) fail("there is no room for a page of the cache, which takes {} bytes", page_bytes);
  for (const Parameter& cache : function.caches()) {
    const std::vector shape{std::max(capacity_ + 1, fewest), cache.shape[1].typical};
    const std::size_t bytes = bytes_of(cache.dtype, shape);
    caches_.emplace_back(cache.dtype, shape, gpu ? runtime::cuda::allocate_on_gpu(bytes) : allocate(bytes));
    if (gpu) Gpu::current().zero(caches_.back().data(), bytes);
  }
}

std::int64_t PagePool::take() {
  ensure(in_use() < capacity_, "a page was reserved");
  if (released_.empty()) return ++highest_;
  const std::int64_t page = released_.extract(released_.begin()).value();
  clear(page);
  return page;
}

std::vector<View> PagePool::caches() const {
  std::vector<View> views;
  for (const Tensor& cache : caches_) {
    const std::vector shape{std::max(highest_ + 1, fewest_rows_), cache.shape()[1]};
    views.push_back({.elements = {cache.dtype(), shape, cache.storage()}, .gpu = gpu_});
  }
  return views;
}

void PagePool::clear(std::int64_t page) const {
  for (const Tensor& cache : caches_) {
    const std::size_t bytes = cache.shape()[1] * size_of(cache.dtype());
    std::byte* start = cache.data() + (page * bytes);
    if (gpu_) {
      Gpu::numbered(*gpu_).zero(start, bytes);
    } else {
      std::fill_n(start, bytes, std::byte{0});
    }
  }
}

}  // namespace tidemill::generation
