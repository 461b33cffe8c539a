#pragma once

#include "ops/complex.h"

/// Discrete Fourier transforms along one axis. None is scaled: a transform and its inverse multiply by the
/// length.
namespace tidemill::ops {

/// The imaginary part of `z` may be absent.
Complex fourier(const Complex& z, std::int64_t axis, bool inverse);
/// The first length / 2 + 1 terms of a real signal's transform. The others are their conjugates.
Complex real_fourier(Array x, std::int64_t axis);
/// The real signal of this length, from those terms.
Array inverse_real_fourier(const Complex& z, std::int64_t axis, const Expr& length);

/// Crops an axis, or pads its end with zeros.
Array with_length(Array x, std::int64_t axis, const Expr& length);

}  // namespace tidemill::ops
