// Scans and sorts. Each row is one task's, so no result depends on the threads.

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "runtime/cpu/partition.h"
#include "runtime/cpu/runner.h"

namespace tidemill::runtime {
namespace {

using ir::Op;

template <class Total, class T, class Combine>
void scan_with(std::span<const T> row, T* out, const Combine& combine) {
  auto total = static_cast<Total>(row[0]);
  *out++ = row[0];
  for (const T x : row.subspan(1)) *out++ = static_cast<T>(total = combine(total, static_cast<Total>(x)));
}

template <class T>
void scan(Op op, std::span<const T> row, T* out) {
  // Unsigned integers wrap around.
  using Total = std::conditional_t<std::is_integral_v<T>, std::uint64_t, double>;
  const auto wins = [op](T a, T b) {
    if (op == Op::Max) std::swap(a, b);
    return a < b || (a == b && std::signbit(a));
  };
  if (op == Op::Add) return scan_with<Total>(row, out, std::plus());
  if (op == Op::Mul) return scan_with<Total>(row, out, std::multiplies());
  scan_with<T>(row, out, [&](T a, T b) { return std::isnan(a) || wins(a, b) ? a : b; });
}

/// An integer in the same order, with both zeros equal and every NaN greatest.
template <class T>
std::int64_t key_of(T x) {
  if constexpr (std::is_integral_v<T>) {
    return x;
  } else {
    if (std::isnan(x)) return std::numeric_limits<std::int64_t>::max();
    const auto magnitude = std::bit_cast<std::int64_t>(std::abs(static_cast<double>(x)));
    return x < 0 ? -magnitude : magnitude;
  }
}

struct Ranked {
  std::int64_t key;
  std::int64_t position;
  auto operator<=>(const Ranked&) const = default;
};

template <class T>
void sort(Op op, std::span<const T> row, std::span<std::int64_t> out, GrowingBlock& memory) {
  // Candidates fill a buffer, which is then cut to the best. What cannot beat those costs one comparison.
  const std::size_t room = std::min(row.size(), 2 * out.size() + 64);
  auto* const first = memory.get<Ranked>(room + 1);
  Ranked* const last_kept = first + out.size() - 1;
  Ranked* end = first;
  const std::int64_t flip = op == Op::Max ? -1 : 0;
  bool is_cut = false;
  for (std::int64_t i = 0; i < std::ssize(row); ++i) {
    const std::int64_t key = key_of(row[i]) ^ flip;
    if (is_cut && key >= last_kept->key) continue;
    *end++ = {key, i};
    if (end <= first + room) continue;
    std::nth_element(first, last_kept, end);
    end = last_kept + 1;
    is_cut = true;
  }
  std::sort(first, end);
  std::transform(first, last_kept + 1, out.begin(), [](const Ranked& x) { return x.position; });
}

class RowRunner : public Runner {
 public:
  explicit RowRunner(const schedule::RowStep& step) : step_(step) {}

  void run(const Call& call) override {
    switch (step_.dtype) {
      case DType::F32: return run_on<float>(call);
      case DType::F64: return run_on<double>(call);
      default: return run_on<std::int64_t>(call);
    }
  }

 private:
  template <class T>
  void run_on(const Call& call) const {
    const std::int64_t rows = call.size(step_.rows);
    const auto length = static_cast<std::size_t>(call.size(step_.length));
    const auto kept = static_cast<std::size_t>(call.size(step_.kept));
    if (rows == 0 || kept == 0) return;
    const auto* input = static_cast<const T*>(call.buffers[step_.input]);
    void* output = call.buffers[step_.output];
    // One element at a time, where the measure of work assumes vectors.
    const double work = static_cast<double>(rows * length) * (step_.sorts ? 200 : 30);
    const Grid grid = spread({1, {rows, 1}, {1, 1}}, work, call.pool.size());
    call.pool.run(grid.tasks(), [&](std::int64_t task, int worker) {
      const Span some = grid.block(task).rows;
      for (std::int64_t row = some.begin; row < some.end; ++row) {
        const std::span<const T> x(input + row * length, length);
        if (step_.sorts) {
          sort(step_.op, x, {static_cast<std::int64_t*>(output) + row * kept, kept},
               call.scratch[worker].rows);
        } else {
          scan(step_.op, x, static_cast<T*>(output) + row * length);
        }
      }
    });
  }

  const schedule::RowStep& step_;
};

}  // namespace

std::unique_ptr<Runner> make_runner(const schedule::RowStep& step, CodeLibrary&) {
  return std::make_unique<RowRunner>(step);
}

}  // namespace tidemill::runtime
