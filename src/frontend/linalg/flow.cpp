// IREE's ops on whole tensors. Generic syntax also passes the operands' dynamic sizes, so the indices and the
// result's sizes are found from the end.

#include <algorithm>

#include "frontend/linalg/rules.h"
#include "frontend/linalg/scalars.h"
#include "frontend/linalg/slices.h"
#include "ops/arithmetic.h"
#include "ops/views.h"
#include "support/error.h"

namespace tidemill::frontend::linalg {
namespace {

/// The position of the first of `count` operands that end at `end`.
int start_of_last(int count, int end) {
  if (count > end) fail("there are too few operands");
  return end - count;
}

int start_of_result_sizes(const Call& c) {
  return start_of_last(static_cast<int>(std::ranges::count(c.result_type().known_shape(), kDynamic)),
                       c.count());
}

Shape flow_result_shape(const Call& c) {
  int next = start_of_result_sizes(c);
  return fill_in_sizes(c, c.result_type().known_shape(), next);
}

Shape sizes_before(const Call& c, int count, int end) {
  Shape sizes;
  for (int i = start_of_last(count, end); i < end; ++i) sizes.push_back(operand_size(c, i));
  return sizes;
}

std::vector<Array> last_indices(const Call& c, Array x) {
  return operand_arrays(c, start_of_last(x.rank(), c.count()), c.count());
}

Datum flow_slice(const Call& c) {
  const int rank = c.tensor(0).rank();
  const int end = start_of_result_sizes(c);
  return read_box(c.tensor(0),
                  {sizes_before(c, rank, end - rank), sizes_before(c, rank, end), Shape(rank, 1)});
}

Datum flow_update(const Call& c) {
  const int rank = c.tensor(0).rank();
  int update = c.count() - 1;
  while (update > 1 && (!c[update].get_if<Array>() || c.tensor(update).rank() != rank)) --update;
  return write_box(c.tensor(0), {sizes_before(c, rank, update), c.tensor(update).shape(), Shape(rank, 1)},
                   c.tensor(update));
}

DType integer_of_size(std::size_t bytes) {
  return bytes == 1 ? DType::U8 : bytes == 2 ? DType::U16 : bytes == 4 ? DType::U32 : DType::I64;
}

Array with_bits_as(Array x, DType dtype) {
  return x.with(x.graph().elementwise(ir::Op::Bitcast, {x.value()}, dtype));
}

/// Elements are split, or joined, with the lowest bits first.
Datum flow_bitcast(const Call& c) {
  const Array x = c.tensor(0);
  const mlir::Type& type = c.result_type();
  const DType dtype = held_type(type);
  const int from = 8 * static_cast<int>(size_of(x.dtype()));
  const int to = type.code_bits() > 0 ? type.code_bits() : 8 * static_cast<int>(size_of(dtype));
  const mlir::Type* source = c.op().operand_types.empty() ? nullptr : c.op().operand_types[0];
  if (source && source->code_bits() % 8 != 0) fail("packing {} is not supported", source->element);
  const Shape shape = flow_result_shape(c);
  c.graph().require_equal(element_count(x.shape()) * from, element_count(shape) * to,
                          "the sizes in bits differ");
  const Array words = with_bits_as(x, integer_of_size(from / 8));
  const Expr offset = flatten(axes_of(shape), shape);
  const auto word = [&](const Expr& at) { return reindex(words, shape, unflatten(at, x.shape())); };
  const DType wide = integer_of_size(size_of(dtype));
  if (to >= from) {
    Array joined = convert(word(offset * (to / from)), wide);
    for (int i = 1; i < to / from; ++i)
      joined = joined | ops::apply(ir::Op::ShiftLeft, {convert(word(offset * (to / from) + i), wide),
                                                       static_cast<double>(i * from)});
    return with_bits_as(joined, dtype);
  }
  const Array amounts = ops::positions(c.graph(), words.dtype(), offset % (from / to) * to, shape);
  const Array shifted = convert(ops::apply(ir::Op::ShiftRight, {word(offset / (from / to)), amounts}), wide);
  return with_bits_as(to < 8 ? shifted & ops::full(c.graph(), wide, (std::int64_t{1} << to) - 1) : shifted,
                      dtype);
}

}  // namespace

Rules flow_rules() {
  const Arity some{1, kAnyArity.max};
  const Arity two_or_more{2, kAnyArity.max};
  return {
      // There is one device.
      {"flow.tensor.transfer flow.tensor.barrier flow.tensor.clone flow.tensor.tie_shape", some,
       [](const Call& c) { return c[0]; }},
      {"flow.tensor.empty flow.tensor.alloca", kAnyArity,
       [](const Call& c) {
         return ops::full(c.graph(), held_type(c.result_type()), 0.0, flow_result_shape(c));
       }},
      {"flow.tensor.splat tensor.splat", some,
       [](const Call& c) {
         return broadcast_to(cast_element(operand_array(c, 0), real_dtype(c.result_type())),
                             flow_result_shape(c));
       }},
      {"flow.tensor.reshape", some, [](const Call& c) { return reshape(c.tensor(0), flow_result_shape(c)); }},
      {"flow.tensor.bitcast iree_tensor_ext.bitcast", some, flow_bitcast},
      {"flow.tensor.slice", some, flow_slice},
      {"flow.tensor.update", two_or_more, flow_update},
      {"flow.tensor.load", some,
       [](const Call& c) { return read_element(c.tensor(0), last_indices(c, c.tensor(0))); }},
      {"flow.tensor.store", two_or_more,
       [](const Call& c) {
         return write_element(c.tensor(1), last_indices(c, c.tensor(1)), operand_array(c, 0));
       }},
      {"util.optimization_barrier util.assume.int", some,
       [](const Call& c) { return c.count() == 1 ? c[0] : List(c.operands().begin(), c.operands().end()); }},
  };
}

}  // namespace tidemill::frontend::linalg
