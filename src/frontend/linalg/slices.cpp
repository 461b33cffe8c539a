#include "frontend/linalg/slices.h"

#include "frontend/linalg/scalars.h"
#include "ops/views.h"
#include "support/error.h"

namespace tidemill::frontend::linalg {
namespace {

void require_index_count(Array x, std::size_t count) {
  if (std::cmp_not_equal(count, x.rank())) fail("{} indices for {}", count, x.shape_string());
}

ir::Index box_map(Array x, const Box& box, std::int64_t least_stride) {
  for (const Shape* list : {&box.offsets, &box.sizes, &box.strides}) require_index_count(x, list->size());
  ir::Index map = axes_of(box.sizes);
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Expr& offset = box.offsets[axis];
    const Expr& stride = box.strides[axis];
    x.graph().require_le(least_stride, stride, "a stride is too small");
    x.graph().require_le(0, offset, "a slice starts before its tensor");
    x.graph().require_le(offset + (box.sizes[axis] - 1) * stride + 1, x.size(axis),
                         "a slice ends past its tensor");
    map[axis] = offset + map[axis] * stride;
  }
  return map;
}

ir::Index element_map(Array x, const std::vector<Array>& indices) {
  require_index_count(x, indices.size());
  ir::Index map;
  for (const Array& index : indices) map.push_back(checked_position(index, x.size(std::ssize(map))));
  return map;
}

}  // namespace

Array read_box(Array x, const Box& box) { return reindex(x, box.sizes, box_map(x, box, 0)); }

Array write_box(Array x, const Box& box, Array piece) {
  ir::Index map = box_map(x, box, 1);
  return x.with(x.graph().scatter(x.value(), reshape(cast_element(piece, x.dtype()), box.sizes).value(),
                                  std::move(map)));
}

Array read_element(Array x, const std::vector<Array>& indices) {
  Shape shape;
  for (const Array& index : indices) {
    if (!shape.empty() && index.rank() > 0 && index.rank() != std::ssize(shape))
      fail("an index is not a scalar");
    shape = ops::broadcast_shapes(x.graph(), shape, index.shape());
  }
  return reindex(x, std::move(shape), element_map(x, indices));
}

Array write_element(Array x, const std::vector<Array>& indices, Array value) {
  std::vector<Array> scalars = indices;
  for (Array& index : scalars) index = reshape(index, {});
  return x.with(x.graph().scatter(x.value(), reshape(cast_element(value, x.dtype()), {}).value(),
                                  element_map(x, scalars)));
}

}  // namespace tidemill::frontend::linalg
