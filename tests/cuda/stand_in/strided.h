#pragma once

#include <cstring>

#include "ptx.h"

namespace tidemill::stand_in {

/// A tensor of floats in the GPU's memory, for the libraries.
struct Strided {
  std::int64_t size() const { return sizes[0] * sizes[1] * sizes[2] * sizes[3]; }
  std::uint64_t bytes() const {
    std::int64_t last = 0;
    for (int axis = 0; axis < 4; ++axis) last += (sizes[axis] - 1) * strides[axis];
    return (last + 1) * type.bits / 8;
  }
  bool overlaps(const Strided& other) const {
    return start < other.start + other.bytes() && other.start < start + bytes();
  }

  void transpose() {
    std::swap(sizes[2], sizes[3]);
    std::swap(strides[2], strides[3]);
  }

  /// These go in row-major order.
  std::vector<float> read() const {
    std::vector<float> values;
    values.reserve(size());
    for_each([&](const std::byte* place) {
      std::uint64_t bits = 0;
      std::memcpy(&bits, place, type.bits / 8);
      values.push_back(static_cast<float>(to_real(type, bits)));
    });
    return values;
  }
  void write(const std::vector<float>& values) const {
    for_each([&, next = values.begin()](std::byte* place) mutable {
      const std::uint64_t bits = from_real(type, *next++);
      std::memcpy(place, &bits, type.bits / 8);
    });
  }

  void for_each(auto visit) const {
    std::byte* contents = contents_at(start, bytes());
    for (std::int64_t line = 0; line < sizes[0] * sizes[1] * sizes[2]; ++line) {
      const std::int64_t first = line / sizes[2] / sizes[1] * strides[0] +
                                 line / sizes[2] % sizes[1] * strides[1] + line % sizes[2] * strides[2];
      for (std::int64_t i = 0; i < sizes[3]; ++i)
        visit(contents + (first + i * strides[3]) * (type.bits / 8));
    }
  }

  ValueType type;
  std::array<std::int64_t, 4> sizes;
  std::array<std::int64_t, 4> strides;
  std::uint64_t start = 0;
};

/// sums[m, n] = a[m, k] times b[n, k]. It is fast enough for the reference programs.
void multiply_rows(const float* a, const float* b, float* sums, std::int64_t m, std::int64_t n,
                   std::int64_t k);

}  // namespace tidemill::stand_in
