// Complex numbers. Ops that only move elements need nothing here: see OnComplex::RunsPerPart.

#include "frontend/torch/operands.h"
#include "frontend/torch/rules.h"
#include "ops/products.h"

namespace tidemill::frontend::torch {
namespace {

/// Two operands from position `first`, real or complex, as complex numbers of their common type.
std::pair<Complex, Complex> complex_operands(const Call& c, int first = 0) {
  List reals;
  for (const Datum& operand : c.operands().subspan(first, 2)) {
    const Complex* z = operand.get_if<Complex>();
    reals.push_back(z ? Datum(z->real) : operand);
  }
  const DType dtype = ops::working_type(promote(c, reals).dtype);
  const auto widen = [&](int i) -> Complex {
    const Datum imaginary =
        c[first + i].get_if<Complex>() ? Datum(c.complex(first + i).imaginary) : Datum(0.0);
    const Array real = as_array(c.graph(), reals[i], dtype);
    return {real, broadcast_to(as_array(c.graph(), imaginary, dtype), real.shape())};
  };
  return {widen(0), widen(1)};
}

template <auto combine>
Datum complex_with_alpha(const Call& c) {
  const auto [a, b] = complex_operands(c);
  const Array alpha = as_array(c.graph(), c[2], a.real.dtype());
  return combine(a, Complex{b.real * alpha, b.imaginary * alpha});
}

template <auto combine>
Datum complex_binary(const Call& c) {
  const auto [a, b] = complex_operands(c);
  return combine(a, b);
}

Complex from_polar(Array radius, Array angle) { return {radius * cos(angle), radius * sin(angle)}; }
Array magnitude(const Complex& z) { return ops::apply(Op::Hypot, {z.real, z.imaginary}); }
Array phase(const Complex& z) { return ops::apply(Op::Atan2, {z.imaginary, z.real}); }
Complex conjugate(const Complex& z) { return {z.real, -z.imaginary}; }
Array are_equal(const Complex& a, const Complex& b) {
  return equal(a.real, b.real) & equal(a.imaginary, b.imaginary);
}

/// Dividing by the magnitude twice keeps its square from overflowing.
Complex quotient(const Complex& a, const Complex& b) {
  const Array size = magnitude(b);
  return Complex{a.real / size, a.imaginary / size} * Complex{b.real / size, -b.imaginary / size};
}

Complex complex_product(const Complex& a, const Complex& b) {
  const auto times = [](Array x, Array y) { return matmul(x, y, x.dtype()); };
  return {times(a.real, b.real) - times(a.imaginary, b.imaginary),
          times(a.real, b.imaginary) + times(a.imaginary, b.real)};
}

Datum complex_power(const Call& c) {
  const Complex& z = c.complex(0);
  return c.real(1) == 2 ? z * z : from_polar(pow(magnitude(z), beside(c, 1, z.real)), phase(z) * c.real(1));
}

/// Applies a linear op with real coefficients to each part. Its last operand is a dtype.
Datum on_each_part(const Call& c, std::string_view op) {
  if (c.has(c.count() - 1)) fail("a dtype is not supported for complex numbers");
  List operands(c.operands().begin(), c.operands().end());
  const auto part = [&](Array x) {
    operands[0] = x;
    return std::get<Array>(c.as(op, operands));
  };
  return Complex{part(c.complex(0).real), part(c.complex(0).imaginary)};
}

Datum complex_choice(const Call& c) {
  const auto [a, b] = complex_operands(c, 1);
  return Complex{where(c.tensor(0), a.real, b.real), where(c.tensor(0), a.imaginary, b.imaginary)};
}

Datum from_parts(const Call& c) {
  const Shape shape = broadcast_shapes(c.graph(), c.tensor(0).shape(), c.tensor(1).shape());
  return from_pairs(ops::stack({broadcast_to(c.tensor(0), shape), broadcast_to(c.tensor(1), shape)}, -1));
}

}  // namespace

Rules complex_rules() {
  return {
      {"aten.view_as_complex", 1, [](const Call& c) { return from_pairs(c.tensor(0)); }},
      {"aten.view_as_real", 1, [](const Call& c) { return to_pairs(c.complex(0)); }},
      {"aten.complex", 2, from_parts},
      {"aten.polar", 2, [](const Call& c) { return from_polar(float_tensor(c, 0), float_tensor(c, 1)); }},
      {"aten.real", 1,
       [](const Call& c) { return c[0].get_if<Complex>() ? c.complex(0).real : c.tensor(0); }},
      {"aten.imag", 1, [](const Call& c) { return c.complex(0).imaginary; }},
      {"aten.conj aten._conj aten.conj_physical aten._conj_physical", 1,
       [](const Call& c) { return c[0].get_if<Complex>() ? Datum(conjugate(c.complex(0))) : c.tensor(0); }},
  };
}

Rules complex_overrides() {
  return {
      {"aten.add.Tensor aten.add.Scalar", 3, complex_with_alpha<std::plus{}>},
      {"aten.sub.Tensor aten.sub.Scalar", 3, complex_with_alpha<std::minus{}>},
      {"aten.mul.Tensor aten.mul.Scalar", 2, complex_binary<std::multiplies{}>},
      {"aten.div.Tensor aten.div.Scalar", 2, complex_binary<quotient>},
      {"aten.matmul aten.mm aten.bmm aten.mv aten.dot", 2, complex_binary<complex_product>},
      {"aten.eq.Tensor aten.eq.Scalar", 2, complex_binary<are_equal>},
      {"aten.ne.Tensor aten.ne.Scalar", 2,
       complex_binary<[](const Complex& a, const Complex& b) { return ~are_equal(a, b); }>},
      {"aten.where.self", 3, complex_choice},
      {"aten.pow.Tensor_Scalar", 2, complex_power},
      {"aten.neg", 1, [](const Call& c) { return Complex{-c.complex(0).real, -c.complex(0).imaginary}; }},
      {"aten.abs", 1, [](const Call& c) { return magnitude(c.complex(0)); }},
      {"aten.angle", 1, [](const Call& c) { return phase(c.complex(0)); }},
      {"aten.isreal", 1, [](const Call& c) { return equal(c.complex(0).imaginary, 0); }},
      {"aten.exp", 1,
       [](const Call& c) { return from_polar(exp(c.complex(0).real), c.complex(0).imaginary); }},
      {"aten.log", 1,
       [](const Call& c) { return Complex{log(magnitude(c.complex(0))), phase(c.complex(0))}; }},
      {"aten.sqrt", 1,
       [](const Call& c) { return from_polar(sqrt(magnitude(c.complex(0))), phase(c.complex(0)) / 2); }},
      {"aten.sum aten.sum.dim_IntList", 4, [](const Call& c) { return on_each_part(c, "aten.sum"); }},
      {"aten.mean aten.mean.dim", 4, [](const Call& c) { return on_each_part(c, "aten.mean"); }},
      {"aten.cumsum", 3, [](const Call& c) { return on_each_part(c, "aten.cumsum"); }},
      {"aten.mH aten.adjoint", 1, [](const Call& c) { return c.as("aten.mT", {conjugate(c.complex(0))}); }},
      {"aten.matrix_H", 1, [](const Call& c) { return c.as("aten.t", {conjugate(c.complex(0))}); }},
  };
}

}  // namespace tidemill::frontend::torch
