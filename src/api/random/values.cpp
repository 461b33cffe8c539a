#include "api/random/values.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <tuple>
#include <utility>

#include "support/memory.h"
#include "support/thread_pool.h"
#include "tensor/dtype.h"

namespace tidemill::random {
namespace {

/// Far more than a processor's caches hold, so that weights come from memory, as real ones would.
constexpr std::size_t kPoolBytes = std::size_t{512} << 20;
constexpr std::size_t kAlignment = 64;
/// Elements are drawn from a palette of this many, which is far faster than sampling and rounding each.
constexpr int kPaletteBits = 16;
constexpr std::uint64_t kPaletteSize = std::uint64_t{1} << kPaletteBits;

/// SplitMix64's output function: any position can be computed alone, and so on any thread.
std::uint64_t random_bits(std::uint64_t seed, std::uint64_t position) {
  std::uint64_t x = seed + ((position + 1) * 0x9E3779B97F4A7C15ULL);
  x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9ULL;
  x = (x ^ (x >> 27)) * 0x94D049BB133111EBULL;
  return x ^ (x >> 31);
}

/// Box and Muller's method. Values come in mirrored pairs: a bias would grow with the length of a sum.
Tensor make_palette(DType dtype, Normal normal) {
  const auto uniform = [](std::uint64_t i) {
    return static_cast<double>((random_bits(0, i) >> 11) + 1) * 0x1p-53;
  };
  const Tensor palette(dtype, {kPaletteSize});
  for (std::int64_t i = 0; i < palette.size(); i += 2) {
    const double z = std::sqrt(-2 * std::log(uniform(i))) * std::cos(2 * std::numbers::pi * uniform(i + 1));
    palette.set(i, normal.mean + (z * normal.deviation));
    palette.set(i + 1, normal.mean - (z * normal.deviation));
  }
  return palette;
}

template <class Bits>
void draw(const Tensor& palette, void* memory, std::size_t bytes, std::uint64_t seed) {
  constexpr std::size_t kTask = std::size_t{1} << 20;
  constexpr std::size_t kDrawsPerWord = 64 / kPaletteBits;
  const std::size_t count = bytes / sizeof(Bits);
  ThreadPool::shared(0)->run(static_cast<std::int64_t>((count + kTask - 1) / kTask),
                             [&](std::int64_t task, int) {
                               const Bits* colors = palette.data<Bits>();
                               Bits* out = static_cast<Bits*>(memory);
                               const std::size_t end = std::min(count, (task + 1) * kTask);
                               for (std::size_t i = task * kTask; i < end; i += kDrawsPerWord) {
                                 const std::uint64_t word = random_bits(seed, i);
                                 for (std::size_t j = 0; j < kDrawsPerWord; ++j)
                                   out[i + j] = colors[(word >> (j * kPaletteBits)) % kPaletteSize];
                               }
                             });
}

/// `bytes` is a multiple of kAlignment.
std::shared_ptr<void> make_pool(DType dtype, Normal normal, std::size_t bytes, std::uint64_t seed) {
  std::shared_ptr<void> pool = allocate(bytes);
  const Tensor palette = make_palette(dtype, normal);
  switch (size_of(dtype)) {
    case 1: draw<std::uint8_t>(palette, pool.get(), bytes, seed); break;
    case 2: draw<std::uint16_t>(palette, pool.get(), bytes, seed); break;
    case 4: draw<std::uint32_t>(palette, pool.get(), bytes, seed); break;
    default: draw<std::uint64_t>(palette, pool.get(), bytes, seed);
  }
  return pool;
}

std::size_t window_bytes(const FloatRequest& request) {
  return (bytes_of(request.dtype, request.shape) + kAlignment - 1) / kAlignment * kAlignment;
}

}  // namespace

std::vector<Tensor> make_floats(std::span<const FloatRequest> requests, std::uint64_t seed) {
  std::map<std::tuple<DType, Normal, std::size_t>, std::vector<std::size_t>> pools;
  for (std::size_t i = 0; i < requests.size(); ++i) {
    const FloatRequest& request = requests[i];
    pools[{part_type(request.dtype), request.distribution, request.needs_own_memory ? i + 1 : 0}].push_back(
        i);
  }
  std::vector<Tensor> tensors(requests.size());
  for (const auto& [key, members] : pools) {
    std::size_t size = 0;
    for (const std::size_t i : members) {
      const std::size_t bytes = window_bytes(requests[i]);
      size = std::max({size, bytes, std::min(size + bytes, kPoolBytes)});
    }
    const std::uint64_t pool_seed = random_bits(seed, members.front());
    const std::shared_ptr<void> pool =
        make_pool(std::get<DType>(key), std::get<Normal>(key), size, pool_seed);
    // Each window follows the last, so that what was read a moment ago is not read again from the cache.
    std::size_t offset = 0;
    for (const std::size_t i : members) {
      const std::size_t bytes = window_bytes(requests[i]);
      if (offset + bytes > size) offset = std::min(i * kAlignment, size - bytes);
      tensors[i] =
          Tensor(requests[i].dtype, requests[i].shape, {pool, static_cast<std::byte*>(pool.get()) + offset});
      offset += bytes;
    }
  }
  return tensors;
}

Tensor make_integers(DType dtype, std::vector<std::int64_t> shape, ir::Range range, std::uint64_t seed) {
  const Tensor tensor(dtype, std::move(shape));
  const std::uint64_t choices = range.high - range.low + 1;
  const std::int64_t count = tensor.size();
  for (std::int64_t i = 0; i < count; ++i) {
    tensor.set_integer(i, range.low + static_cast<std::int64_t>(random_bits(seed, i) % choices));
  }
  return tensor;
}

}  // namespace tidemill::random
