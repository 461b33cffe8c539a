// Ops that make a tensor from numbers, or convert one.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "frontend/interpreter/constants.h"
#include "frontend/torch/operands.h"
#include "frontend/torch/rules.h"
#include "ops/bits.h"
#include "ops/indexing.h"
#include "ops/sorting.h"

namespace tidemill::frontend::torch {
namespace {

Datum filled(const Call& c, const Shape& shape, const Datum& value, DType dtype) {
  for (const Expr& size : shape) c.graph().require_le(0, size, "a size is negative");
  return converted(broadcast_to(as_array(c.graph(), value, part_type(dtype)), shape), dtype);
}

Shape shape_of_first(const Call& c) {
  return (c[0].get_if<Complex>() ? c.complex(0).real : c.tensor(0)).shape();
}

// Uninitialised tensors hold zeros, so that results are repeatable.
template <int value, int options_at = 1>
Datum fresh(const Call& c) {
  return filled(c, c.sizes(0), Expr(value), options(c, options_at, DType::F32));
}

template <int value>
Datum fresh_like(const Call& c) {
  return filled(c, shape_of_first(c), Expr(value), options(c, 1, dtype_of(c[0])));
}

template <int value, int options_at = 2>
Datum fresh_typed_like(const Call& c) {
  return filled(c, c.sizes(1), Expr(value), options(c, options_at, dtype_of(c[0])));
}

Array integer_range(const Call& c, const Expr& start, const Expr& end, std::int64_t step, DType dtype) {
  if (step == 0) fail("the step is 0");
  const Expr direction = step > 0 ? 1 : -1;
  c.graph().require_le(direction * start, direction * end, "the step leads away from the end");
  const Expr count = ceil_div(direction * (end - start), direction * step);
  return ops::positions(c.graph(), dtype, start + Expr::axis(0, count) * step, {count});
}

Array real_range(const Call& c, const Datum& start, const Datum& end, const Datum& step, DType dtype) {
  if (as_array(c.graph(), step, DType::F64).uniform() == 0) fail("the step is 0");
  const Expr count =
      as_size(c, c.as("aten.ceil.float", {c.as("aten.div", {c.as("aten.sub", {end, start}), step})}));
  c.graph().require_le(0, count, "the step leads away from the end");
  // An integer result truncates the start and the step, not their sum.
  const DType exact = is_float(dtype) ? DType::F64 : DType::I64;
  return convert(
      as_array(c.graph(), start, exact) + as_array(c.graph(), step, exact) * iota(c.graph(), exact, count),
      dtype);
}

/// `given` counts the operands before the options: end; start and end; or start, end and step.
template <int given>
Datum arange(const Call& c) {
  constexpr int kEnd = given > 1;
  const bool are_integers = std::ranges::none_of(c.operands().first(given), is_float, natural_dtype);
  if (are_integers && (given < 3 || c[2].get_if<Expr>())) {
    return integer_range(c, given > 1 ? c.size(0) : 0, c.size(kEnd), given == 3 ? c.integer(2) : 1,
                         options(c, given, DType::I64));
  }
  return real_range(c, given > 1 ? c[0] : Expr(0), c[kEnd], given == 3 ? c[2] : Expr(1),
                    options(c, given, are_integers ? DType::I64 : DType::F32));
}

/// In f64. Each half counts from its own end, so that both are exact. An integer result truncates the ends.
Array evenly_spaced(const Call& c, DType result) {
  const DType ends = is_integer(result) ? DType::I64 : DType::F64;
  const Array start = convert(as_array(c.graph(), c[0], ends), DType::F64);
  const Array end = convert(as_array(c.graph(), c[1], ends), DType::F64);
  const Array last = count_beside(c.size(2) - 1, start);
  const Array step = (end - start) / maximum(last, 1);
  const Array i = iota(c.graph(), DType::F64, c.size(2));
  return where(less(i, count_beside(max(c.size(2) / 2, 1), start)), start + step * i,
               end - step * (last - i));
}

Datum linspace(const Call& c) {
  const DType dtype = options(c, 3, DType::F32);
  return converted(evenly_spaced(c, dtype), dtype);
}

Datum logspace(const Call& c) {
  const DType dtype = options(c, 4, DType::F32);
  return converted(ops::apply(Op::Pow, {c.real(3), evenly_spaced(c, dtype)}), dtype);
}

template <int sizes>
Datum eye(const Call& c) {
  const Array rows = iota(c.graph(), DType::I64, c.size(0));
  c.graph().require_le(0, c.size(sizes - 1), "a size is negative");
  return converted(one_hot(rows, c.size(sizes - 1), 1), options(c, sizes, DType::F32));
}

template <auto triangle>
Datum triangle_indices(const Call& c) {
  const Array kept = triangle(ops::full(c.graph(), DType::Bool, 1.0, {c.size(0), c.size(1)}), c.size(2));
  return convert(transpose(nonzero(kept), 0, 1), options(c, 3, DType::I64));
}

/// `shape` maps a phase from 0 to 1. The operands between the length and the options are optional: whether
/// the window is periodic, and then its own parameters.
template <auto shape>
Datum window(const Call& c) {
  const int given = c.count() - 4;
  const Array i = iota(c.graph(), DType::F64, c.size(0));
  const Array length = count_beside(c.size(0), i);
  const Array phase = i / (given < 2 || c.flag(1) ? length : length - 1);
  return convert(where(equal(length, 1), 1, shape(c, phase)), options(c, given, DType::F32));
}

Array harmonic(Array phase, int k) { return cos(2 * std::numbers::pi * k * phase); }

Array hamming(const Call& c, Array phase) {
  return (c.count() > 6 ? c.real(2) : 0.54) - (c.count() > 7 ? c.real(3) : 0.46) * harmonic(phase, 1);
}

Datum cast_to(const Call& c, DType dtype) {
  return c[0].get_if<Array>() && !is_complex(dtype) ? cast(c.tensor(0), dtype) : converted(c[0], dtype);
}

/// Python's floats are doubles.
Datum number_to_tensor(const Call& c) {
  const DType natural = natural_dtype(c[0]);
  return as_array(c.graph(), c[0], c.declared_dtype().value_or(is_float(natural) ? DType::F64 : natural));
}

Array nested_tensor(const Call& c, const Datum& data, DType dtype) {
  if (!data.get_if<List>()) return as_array(c.graph(), data, dtype);
  std::vector<Array> rows;
  for (const Datum& row : std::get<List>(data)) rows.push_back(nested_tensor(c, row, dtype));
  return rows.empty() ? ops::full(c.graph(), dtype, 0.0, {0}) : stack(rows, 0);
}

Datum tensor_from_numbers(const Call& c) {
  const Datum* first = &c[0];
  while (first->get_if<List>() && !std::get<List>(*first).empty()) first = &std::get<List>(*first)[0];
  return nested_tensor(c, c[0],
                       dtype_operand(c, 1, first->get_if<List>() ? DType::F32 : natural_dtype(*first)));
}

Datum copy_from(const Call& c) {
  const Shape shape = shape_of_first(c);
  return c.as("aten.broadcast_to", {converted(c[1], dtype_of(c[0])), List(shape.begin(), shape.end())});
}

/// The last axis grows or shrinks to hold the same bytes, lowest first.
Datum reinterpret(const Call& c) {
  const Array x = c.tensor(0);
  const DType dtype = dtype_operand(c, 1, x.dtype());
  if (x.dtype() == DType::Bool) return cast(x, dtype);
  return dtype == DType::Bool ? cast(x, dtype) : ops::reinterpret(x, dtype);
}

}  // namespace

Rules creation_rules() {
  return {
      {"vtensor.literal tensor.literal", 0, constant_op},
      {"prim.NumToTensor.Scalar prim.NumToTensor.bool", 1, number_to_tensor},
      {"aten.scalar_tensor", 5, [](const Call& c) { return filled(c, {}, c[0], options(c, 1, DType::F32)); }},
      {"aten.tensor aten.tensor.int aten.tensor.float aten.tensor.bool", 4, tensor_from_numbers},

      {"aten.zeros aten.empty.memory_format", {5, 6}, fresh<0>},
      {"aten.ones", 5, fresh<1>},
      {"aten.empty_strided aten.empty_permuted", 6, fresh<0, 2>},
      {"aten.zeros_like aten.empty_like aten.zero", {1, 6}, fresh_like<0>},
      {"aten.ones_like", 6, fresh_like<1>},
      {"aten.new_zeros aten.new_empty", 6, fresh_typed_like<0>},
      {"aten.new_empty_strided", 7, fresh_typed_like<0, 3>},
      {"aten.new_ones", 6, fresh_typed_like<1>},
      {"aten.full", 6,
       [](const Call& c) { return filled(c, c.sizes(0), c[1], options(c, 2, natural_dtype(c[1]))); }},
      {"aten.new_full", 7,
       [](const Call& c) { return filled(c, c.sizes(1), c[2], options(c, 3, dtype_of(c[0]))); }},
      {"aten.full_like aten.fill.Scalar aten.fill.Tensor",
       {2, 7},
       [](const Call& c) { return filled(c, shape_of_first(c), c[1], options(c, 2, dtype_of(c[0]))); }},

      {"aten.arange", 5, arange<1>},
      {"aten.arange.start", 6, arange<2>},
      {"aten.arange.start_step", 7, arange<3>},
      {"prims.iota", 6,
       [](const Call& c) {
         return ops::positions(c.graph(), dtype_operand(c, 3, DType::I64),
                               c.size(1) + Expr::axis(0, c.size(0)) * c.size(2), {c.size(0)});
       }},
      {"aten.linspace aten.linspace.Tensor_Tensor aten.linspace.Tensor_Scalar aten.linspace.Scalar_Tensor", 7,
       linspace},
      {"aten.logspace aten.logspace.Tensor_Tensor aten.logspace.Tensor_Scalar aten.logspace.Scalar_Tensor", 8,
       logspace},
      {"aten.eye", 5, eye<1>},
      {"aten.eye.m", 6, eye<2>},
      {"aten.triu_indices", 7, triangle_indices<ops::upper_triangle>},
      {"aten.tril_indices", 7, triangle_indices<ops::lower_triangle>},

      {"aten.hann_window aten.hann_window.periodic",
       {5, 6},
       window<[](const Call&, Array t) { return 0.5 - 0.5 * harmonic(t, 1); }>},
      {"aten.hamming_window aten.hamming_window.periodic aten.hamming_window.periodic_alpha "
       "aten.hamming_window.periodic_alpha_beta",
       {5, 8},
       window<hamming>},
      {"aten.blackman_window aten.blackman_window.periodic",
       {5, 6},
       window<[](const Call&, Array t) { return 0.42 - 0.5 * harmonic(t, 1) + 0.08 * harmonic(t, 2); }>},
      {"aten.bartlett_window aten.bartlett_window.periodic",
       {5, 6},
       window<[](const Call&, Array t) { return 1 - abs(2 * t - 1); }>},

      {"prims.convert_element_type aten.to.dtype",
       {2, 5},
       [](const Call& c) { return cast_to(c, dtype_operand(c, 1, dtype_of(c[0]))); }},
      {"aten.to.device aten.to.prim_Device",
       {5, 6},
       [](const Call& c) { return cast_to(c, dtype_operand(c, 2, dtype_of(c[0]))); }},
      {"aten._to_copy aten.to.dtype_layout",
       {7, 8},
       [](const Call& c) { return cast_to(c, options(c, 1, dtype_of(c[0]))); }},
      {"aten.type_as aten.to.other", {2, 5}, [](const Call& c) { return cast_to(c, dtype_of(c[1])); }},
      {"aten.copy", 3, copy_from},
      {"aten.view.dtype", 2, reinterpret},
  };
}

}  // namespace tidemill::frontend::torch
