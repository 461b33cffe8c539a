#include "tensor/floats.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <functional>
#include <vector>

#include "support/thread_pool.h"
#include "tensor/dtype.h"

namespace tidemill {
namespace {

template <class T>
T load(const std::byte* elements, std::int64_t position) {
  T element{};
  std::memcpy(&element, elements + (position * sizeof(T)), sizeof(T));
  return element;
}

template <class Stored>
void decode_each(const Tensor& tensor, std::int64_t first, std::span<float> values, auto decode) {
  const std::byte* elements = tensor.data();
  for (std::int64_t i = 0; i < std::ssize(values); ++i) values[i] = decode(load<Stored>(elements, first + i));
}

/// Written without branches or a table, so that it is vectorised.
float decode_f16(std::uint32_t bits) {
  const std::uint32_t moved = (bits & 0x7FFFU) << 13;
  const auto finite = std::bit_cast<std::uint32_t>(std::bit_cast<float>(moved) * 0x1p112F);
  return std::bit_cast<float>(((bits & 0x8000U) << 16) | finite | (moved >= 0x0F800000U ? 0x7F800000U : 0));
}

/// Magnitudes are in the order of their bits, so those that overflow are one run of bit patterns.
template <class Bits>
class OverflowRun {
 public:
  OverflowRun(DType source, DType target) {
    const auto value = [&](Bits bits) {
      const Tensor one(source, {});
      *one.data<Bits>() = bits;
      return one.get(0);
    };
    const auto first_where = [&](auto is_past) {
      Bits low = 0;
      for (Bits high = kMagnitude + 1; low < high;) {
        const Bits middle = low + ((high - low) / 2);
        is_past(value(middle)) ? high = middle : low = middle + 1;
      }
      return low;
    };
    const bool keeps_infinity = std::isinf(round_to(target, HUGE_VAL));
    first_ = first_where([&](double x) { return !std::isfinite(round_to(target, x)); });
    count_ =
        first_where([&](double x) { return std::isnan(x) || (std::isinf(x) && keeps_infinity); }) - first_;
  }

  bool empty() const { return count_ == 0; }
  bool contains(Bits bits) const { return static_cast<Bits>((bits & kMagnitude) - first_) < count_; }

 private:
  static constexpr Bits kMagnitude = static_cast<Bits>(~Bits{0}) >> 1;
  Bits first_;
  Bits count_;
};

template <class Bits>
std::optional<std::int64_t> find_overflow_in(const Tensor& tensor, DType target, int threads) {
  const OverflowRun<Bits> run(tensor.dtype(), target);
  if (run.empty()) return std::nullopt;
  constexpr std::int64_t kBlock = 1 << 20;
  const std::byte* elements = tensor.data();
  const std::int64_t size = tensor.size();
  std::vector<Bits> overflows((size + kBlock - 1) / kBlock);
  ThreadPool::shared(threads)->run(std::ssize(overflows), [&](std::int64_t block, int) {
    Bits any = 0;
    const std::int64_t end = std::min((block + 1) * kBlock, size);
    for (std::int64_t i = block * kBlock; i < end; ++i) any |= run.contains(load<Bits>(elements, i));
    overflows[block] = any;
  });
  for (std::int64_t i = (std::ranges::find(overflows, 1) - overflows.begin()) * kBlock; i < size; ++i) {
    if (run.contains(load<Bits>(elements, i))) return i;
  }
  return std::nullopt;
}

}  // namespace

void read_floats(const Tensor& tensor, std::int64_t first, std::span<float> values) {
  switch (tensor.dtype()) {
    case DType::F32: decode_each<float>(tensor, first, values, std::identity()); break;
    case DType::F16: decode_each<std::uint16_t>(tensor, first, values, decode_f16); break;
    case DType::BF16:
      decode_each<std::uint16_t>(tensor, first, values,
                                 [](std::uint32_t bits) { return std::bit_cast<float>(bits << 16); });
      break;
    default:
      for (float& value : values) value = static_cast<float>(tensor.get(first++));
  }
}

std::optional<std::int64_t> find_overflow(const Tensor& tensor, DType target, int threads) {
  switch (size_of(tensor.dtype())) {
    case 1: return find_overflow_in<std::uint8_t>(tensor, target, threads);
    case 2: return find_overflow_in<std::uint16_t>(tensor, target, threads);
    case 4: return find_overflow_in<std::uint32_t>(tensor, target, threads);
    default: return find_overflow_in<std::uint64_t>(tensor, target, threads);
  }
}

}  // namespace tidemill
