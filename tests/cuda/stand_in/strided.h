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

  /// These go in row-major order.
  std::vector<double> read() const {
    std::vector<double> values;
    values.reserve(size());
    for_each([&](const std::byte* place) {
      std::uint64_t bits = 0;
      std::memcpy(&bits, place, type.bits / 8);
      values.push_back(to_real(type, bits));
    });
    return values;
  }
  void write(const std::vector<double>& values) const {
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

/// Four sums at a time hide the latency of the additions.
inline double dot(const double* a, const double* b, std::int64_t length) {
  std::array<double, 4> sums{};
  std::int64_t i = 0;
  for (; i + 4 <= length; i += 4) {
    for (int j = 0; j < 4; ++j) sums[j] += a[i + j] * b[i + j];
  }
  for (; i < length; ++i) sums[0] += a[i] * b[i];
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

}  // namespace tidemill::stand_in
