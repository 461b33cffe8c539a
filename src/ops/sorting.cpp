#include "ops/sorting.h"

#include <bit>

#include "ops/arithmetic.h"
#include "ops/control.h"
#include "ops/indexing.h"
#include "ops/views.h"

namespace tidemill::ops {

Array argsort(Array x, std::int64_t axis, bool descending, const std::optional<Expr>& count) {
  const Array rows = transpose(x, axis, -1);
  return transpose(x.with(x.graph().argsort(rows.value(), count.value_or(x.size(axis)), descending)), axis,
                   -1);
}

Array take_along(Array x, std::int64_t axis, Array indices) {
  return gather(x, select_along(x, axis, indices, Negative::Refused));
}

Array scan(ir::Op op, Array x, std::int64_t axis, DType dtype) {
  return transpose(x.with(x.graph().scan(op, transpose(x, axis, -1).value(), dtype)), axis, -1);
}

// A binary search that settles one bit of the answer at a time.
Array search_sorted(Array sorted, Array values, bool after_equals) {
  ir::Graph& graph = sorted.graph();
  const Expr& size = sorted.size(-1);
  const Array end = positions(graph, DType::I64, size);
  Array count = full(graph, DType::I64, 0.0, values.shape());
  for (auto step = std::bit_floor(static_cast<std::uint64_t>(size.range().high)); step > 0; step /= 2) {
    const Array tried = count + static_cast<double>(step);
    const Array place = minimum(tried, end) - 1;
    const Array last = sorted.rank() == 1 ? gather(sorted, select_slices(sorted, 0, place, Negative::Refused))
                                          : take_along(sorted, -1, place);
    const Array precedes = ~(after_equals ? greater(last, values) : greater_equal(last, values));
    count = where(precedes & less_equal(tried, end), tried, count);
  }
  return count;
}

Array nonzero(Array x) { return unravel(true_positions(x), x.shape()); }

Array unravel(Array offsets, const Shape& shape) {
  ir::Graph& graph = offsets.graph();
  if (shape.empty()) return full(graph, DType::I64, 0.0, {offsets.size(0), 0});
  std::vector<Array> columns(shape.size());
  for (std::size_t axis = shape.size() - 1; axis > 0; --axis) {
    const Array size = positions(graph, DType::I64, max(shape[axis], 1));
    columns[axis] = truncated_remainder(offsets, size);
    offsets = offsets / size;
  }
  columns[0] = offsets;
  return stack(columns, 1);
}

}  // namespace tidemill::ops
