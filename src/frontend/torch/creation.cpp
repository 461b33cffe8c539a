// Ops that make a tensor from numbers, or convert one. Strides, devices, pinning and memory formats say where
// PyTorch would keep the elements, and have no bearing on their values.

#include <cmath>

#include "frontend/interpreter/constants.h"
#include "frontend/torch/rules.h"
#include "frontend/torch/types.h"
#include "ops/arithmetic.h"
#include "ops/views.h"
#include "support/error.h"

namespace tidemill::frontend::torch {
namespace {

/// Reads the operands `dtype, layout` from position `i`.
DType options(const Call& c, int i, DType otherwise) {
  if (c.has(i + 1) && c.integer(i + 1) != 0) fail("only the strided layout is supported");
  return dtype_operand(c, i, otherwise);
}

Array filled(const Call& c, const Shape& shape, const Datum& value, DType dtype) {
  return ops::broadcast_to(as_array(c.graph(), value, dtype), shape);
}

// Uninitialised tensors hold zeros, so that results are repeatable.
template <int value>
Datum fresh(const Call& c) {
  return filled(c, c.sizes(0), Expr(value), options(c, 1, DType::F32));
}

template <int value>
Datum like(const Call& c) {
  return filled(c, c.tensor(0).shape(), Expr(value), options(c, 1, c.tensor(0).dtype()));
}

template <int value>
Datum typed_like(const Call& c) {
  return filled(c, c.sizes(1), Expr(value), options(c, 2, c.tensor(0).dtype()));
}

Array integer_range(const Call& c, const Expr& start, const Expr& end, std::int64_t step, DType dtype) {
  const Expr direction = step > 0 ? 1 : -1;
  c.graph().require_le(direction * start, direction * end, "the step leads away from the end");
  const Expr count = ceil_div(direction * (end - start), direction * step);
  return ops::positions(c.graph(), dtype, start + Expr::axis(0, count) * step, {count});
}

Array real_range(const Call& c, double start, double end, double step, DType dtype) {
  const double steps = std::ceil((end - start) / step);
  if (std::isnan(steps) || steps < 0 || steps > kMaxSize)
    fail("cannot step from {} to {} by {}", start, end, step);
  const Expr count = static_cast<std::int64_t>(steps);
  return ops::convert(start + step * ops::positions(c.graph(), DType::F64, Expr::axis(0, count), {count}),
                      dtype);
}

/// `given` counts the operands before the options: end; start and end; or start, end and step.
template <int given>
Datum arange(const Call& c) {
  constexpr int kEnd = given > 1;
  if (given == 3 && c.real(2) == 0) fail("the step is 0");
  if (c[0].get_if<Expr>() && c[kEnd].get_if<Expr>() && c[given - 1].get_if<Expr>()) {
    return integer_range(c, given > 1 ? c.size(0) : 0, c.size(kEnd), given == 3 ? c.integer(2) : 1,
                         options(c, given, DType::I64));
  }
  return real_range(c, given > 1 ? c.real(0) : 0, c.real(kEnd), given == 3 ? c.real(2) : 1,
                    options(c, given, DType::F32));
}

Datum cast_to(const Call& c, DType dtype) { return ops::cast(c.tensor(0), dtype); }
Datum to_dtype(const Call& c) { return cast_to(c, dtype_operand(c, 1, c.tensor(0).dtype())); }

/// Python's floats are doubles.
Datum number_to_tensor(const Call& c) {
  return as_array(c.graph(), c[0],
                  c.declared_dtype().value_or(c[0].get_if<double>() ? DType::F64 : natural_dtype(c[0])));
}

Datum copy(const Call& c) {
  return ops::broadcast_to(ops::convert(c.tensor(1), c.tensor(0).dtype()), c.tensor(0).shape());
}

}  // namespace

Rules creation_rules() {
  return {
      {"vtensor.literal", 0, constant_op},
      {"prim.NumToTensor.Scalar", 1, number_to_tensor},
      {"aten.scalar_tensor", 5, [](const Call& c) { return filled(c, {}, c[0], options(c, 1, DType::F32)); }},

      {"aten.zeros aten.empty.memory_format", {5, 6}, fresh<0>},
      {"aten.ones", 5, fresh<1>},
      {"aten.zeros_like aten.empty_like", 6, like<0>},
      {"aten.ones_like", 6, like<1>},
      {"aten.new_zeros aten.new_empty", 6, typed_like<0>},
      {"aten.new_ones", 6, typed_like<1>},
      {"aten.empty_strided", 6,
       [](const Call& c) { return filled(c, c.sizes(0), Expr(0), options(c, 2, DType::F32)); }},
      {"aten.full", 6,
       [](const Call& c) { return filled(c, c.sizes(0), c[1], options(c, 2, natural_dtype(c[1]))); }},
      {"aten.full_like", 7,
       [](const Call& c) {
         return filled(c, c.tensor(0).shape(), c[1], options(c, 2, c.tensor(0).dtype()));
       }},
      {"aten.fill.Scalar aten.fill.Tensor", 2,
       [](const Call& c) { return filled(c, c.tensor(0).shape(), c[1], c.tensor(0).dtype()); }},

      {"aten.arange", 5, arange<1>},
      {"aten.arange.start", 6, arange<2>},
      {"aten.arange.start_step", 7, arange<3>},

      {"prims.convert_element_type", 2, to_dtype},
      {"aten.to.dtype", 5, to_dtype},
      {"aten._to_copy aten.to.dtype_layout",
       {7, 8},
       [](const Call& c) { return cast_to(c, options(c, 1, c.tensor(0).dtype())); }},
      {"aten.type_as", 2, [](const Call& c) { return cast_to(c, c.tensor(1).dtype()); }},
      {"aten.copy", 3, copy},
  };
}

}  // namespace tidemill::frontend::torch
