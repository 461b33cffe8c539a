#include "strided.h"

#include <numeric>

namespace tidemill::stand_in {

#ifdef __x86_64__
__attribute__((target_clones("avx512f", "default")))
#endif
static void multiply_in_tiles(const float* a, const float* b, float* sums, std::int64_t m, std::int64_t n,
                              std::int64_t k) {
  constexpr int kWidth = 16;
  constexpr int kTile = 4;
  using Vector = float __attribute__((vector_size(kWidth * sizeof(float))));
  const std::int64_t whole = k / kWidth * kWidth;
  // A band of b stays in the cache while all of a passes.
  const std::int64_t band = std::max<std::int64_t>((1 << 17) / k / kTile, 1) * kTile;
  for (std::int64_t first = 0; first < n; first += band) {
    for (std::int64_t row = 0; row < m; row += kTile) {
      for (std::int64_t column = first; column < std::min(first + band, n); column += kTile) {
        const auto left = [&](int i) { return a + std::min(row + i / kTile, m - 1) * k; };
        const auto right = [&](int i) { return b + std::min(column + i % kTile, n - 1) * k; };
        Vector totals[kTile * kTile] = {};
        for (std::int64_t depth = 0; depth < whole; depth += kWidth) {
#pragma GCC unroll 16
          for (int i = 0; i < kTile * kTile; ++i) {
            Vector x, y;
            std::memcpy(&x, left(i) + depth, sizeof x);
            std::memcpy(&y, right(i) + depth, sizeof y);
            totals[i] += x * y;
          }
        }
        for (int i = 0; i < kTile * kTile; ++i) {
          float sum = std::inner_product(left(i) + whole, left(i) + k, right(i) + whole, 0.0F);
          for (int lane = 0; lane < kWidth; ++lane) sum += totals[i][lane];
          if (row + i / kTile < m && column + i % kTile < n)
            sums[(row + i / kTile) * n + column + i % kTile] = sum;
        }
      }
    }
  }
}

void multiply_rows(const float* a, const float* b, float* sums, std::int64_t m, std::int64_t n,
                   std::int64_t k) {
  multiply_in_tiles(a, b, sums, m, n, k);
}

}  // namespace tidemill::stand_in
