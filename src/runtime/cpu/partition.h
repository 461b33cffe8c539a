#pragma once

#include <algorithm>
#include <cstdint>

/// How work is cut into tasks. No result depends on it.
namespace tidemill::runtime {

constexpr std::int64_t ceil_div(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }
constexpr std::int64_t round_up(std::int64_t a, std::int64_t b) { return ceil_div(a, b) * b; }

struct Span {
  std::int64_t begin;
  std::int64_t end;
  std::int64_t size() const { return end - begin; }
};

/// Calls `body` with each piece of `length` that `span` is cut into. The last may be shorter.
template <class Body>
void for_pieces(Span span, std::int64_t length, const Body& body) {
  for (std::int64_t begin = span.begin; begin < span.end; begin += length)
    body(Span{begin, std::min(begin + length, span.end)});
}

/// An axis in nearly equal parts that start at multiples of `unit`. The longer ones are spread evenly,
/// so that threads which take a run of parts each get the same.
struct Cut {
  std::int64_t extent;
  std::int64_t unit;
  std::int64_t parts = 1;

  std::int64_t units() const { return ceil_div(extent, unit); }
  std::int64_t longest() const { return ceil_div(units(), parts) * unit; }
  Span part(std::int64_t i) const {
    const std::int64_t count = units();
    return {i * count / parts * unit, std::min((i + 1) * count / parts * unit, extent)};
  }
};

struct Block {
  std::int64_t batch;
  Span rows;
  Span columns;
};

struct Grid {
  std::int64_t batch;
  Cut rows;
  Cut columns;

  std::int64_t tasks() const { return batch * rows.parts * columns.parts; }
  Block block(std::int64_t task) const {
    if (rows.parts == 1 && columns.parts == 1) return {task, {0, rows.extent}, {0, columns.extent}};
    const std::int64_t line = task / columns.parts;
    return {line / rows.parts, rows.part(line % rows.parts), columns.part(task % columns.parts)};
  }
};

/// Some ten microseconds, against the one that waking the pool takes. Tests lower it, so that even small
/// kernels are cut into tasks.
inline double least_work = 1 << 18;

/// Cuts a grid further, until the threads have several tasks each or a task's share of `work`, in
/// instructions on single numbers, is too small to hand out. Rows are cut first. Blocks are cut below
/// `least_area` only to give each thread one.
Grid spread(Grid grid, double work, int threads, std::int64_t least_area = 0);

/// Each block of a product prepares its own share of both operands, which costs as much as more rows or
/// columns would.
struct ProductCosts {
  double each_sum;
  double right_in_rows;
  double left_in_columns;
  /// Unless 0, blocks may share a left operand that is packed ahead, and this is what reading that costs.
  double shared_left_in_columns = 0;

  /// Whether so many blocks would pack the same rows that they share them.
  bool shares_left(const Grid& grid) const { return shared_left_in_columns > 0 && grid.columns.parts > 2; }
};

/// The grid, no coarser than `least`, that the threads should finish soonest.
Grid spread_product(const Grid& least, const ProductCosts& costs, int threads);

}  // namespace tidemill::runtime
