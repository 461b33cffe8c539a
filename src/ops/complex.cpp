#include "ops/complex.h"

#include "ops/arithmetic.h"
#include "ops/views.h"
#include "support/error.h"

namespace tidemill::ops {

Complex from_pairs(Array pairs) {
  if (pairs.dtype() != DType::F32 && pairs.dtype() != DType::F64) {
    fail("complex numbers are pairs of f32 or f64, not {}", name_of(pairs.dtype()));
  }
  pairs.graph().require_equal(pairs.size(-1), 2, "the last axis must hold pairs");
  return {select(pairs, -1, 0), select(pairs, -1, 1)};
}

Array to_pairs(const Complex& z) { return stack({z.real, z.imaginary}, -1); }

Complex operator+(const Complex& a, const Complex& b) { return {a.real + b.real, a.imaginary + b.imaginary}; }
Complex operator-(const Complex& a, const Complex& b) { return {a.real - b.real, a.imaginary - b.imaginary}; }

Complex operator*(const Complex& a, const Complex& b) {
  return {a.real * b.real - a.imaginary * b.imaginary, a.real * b.imaginary + a.imaginary * b.real};
}

}  // namespace tidemill::ops
