// Complex numbers. Ops that only move elements need nothing here: see OnComplex::RunsPerPart.

#include "frontend/torch/rules.h"
#include "frontend/torch/types.h"
#include "ops/arithmetic.h"
#include "ops/views.h"

namespace tidemill::frontend::torch {
namespace {

/// The first two operands, real or complex, as complex numbers of their common type.
std::pair<Complex, Complex> complex_operands(const Call& c) {
  List reals;
  for (const Datum& operand : c.operands().first(2)) {
    const Complex* z = operand.get_if<Complex>();
    reals.push_back(z ? Datum(z->real) : operand);
  }
  const DType dtype = ops::working_type(promote(c, reals).dtype);
  const auto widen = [&](int i) -> Complex {
    const Datum imaginary = c[i].get_if<Complex>() ? Datum(c.complex(i).imaginary) : Datum(0.0);
    const Array real = as_array(c.graph(), reals[i], dtype);
    return {real, broadcast_to(as_array(c.graph(), imaginary, dtype), real.shape())};
  };
  return {widen(0), widen(1)};
}

template <auto combine>
Datum with_alpha(const Call& c) {
  const auto [a, b] = complex_operands(c);
  const Array alpha = as_array(c.graph(), c[2], a.real.dtype());
  return combine(a, Complex{b.real * alpha, b.imaginary * alpha});
}

Datum multiply(const Call& c) {
  const auto [a, b] = complex_operands(c);
  return a * b;
}

Datum polar(const Call& c) { return Complex{c.tensor(0) * cos(c.tensor(1)), c.tensor(0) * sin(c.tensor(1))}; }

}  // namespace

Rules complex_rules() {
  return {
      {"aten.view_as_complex", 1, [](const Call& c) { return from_pairs(c.tensor(0)); }},
      {"aten.view_as_real", 1, [](const Call& c) { return to_pairs(c.complex(0)); }},
      {"aten.polar", 2, polar},
      {"aten.real", 1,
       [](const Call& c) { return c[0].get_if<Complex>() ? c.complex(0).real : c.tensor(0); }},
      {"aten.imag", 1, [](const Call& c) { return c.complex(0).imaginary; }},
  };
}

Rules complex_overrides() {
  return {
      {"aten.add.Tensor aten.add.Scalar", 3, with_alpha<std::plus{}>},
      {"aten.sub.Tensor aten.sub.Scalar", 3, with_alpha<std::minus{}>},
      {"aten.mul.Tensor aten.mul.Scalar", 2, multiply},
  };
}

}  // namespace tidemill::frontend::torch
