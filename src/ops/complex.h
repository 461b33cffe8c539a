#pragma once

#include "ops/array.h"

namespace tidemill::ops {

/// Complex numbers, as two float arrays of one shape and type.
struct Complex {
  Array real;
  Array imaginary;
};

/// Takes the last axis, of size 2, as the two parts.
Complex from_pairs(Array pairs);
Array to_pairs(const Complex& z);

Complex operator+(const Complex& a, const Complex& b);
Complex operator-(const Complex& a, const Complex& b);
Complex operator*(const Complex& a, const Complex& b);

}  // namespace tidemill::ops
