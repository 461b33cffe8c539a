#pragma once

#include <functional>

#include "ops/arithmetic.h"

/// Special functions of floats. Those that need it are computed in f64 and give f64, with a relative error
/// that f32 cannot show.
namespace tidemill::ops {

Array log_add_exp(Array a, Array b);
/// As C's frexp: a mantissa of magnitude from 0.5 up to 1, and an i32 exponent.
std::pair<Array, Array> split_exponent(Array x);
/// The value next to `x` in the direction of `toward`. They have one type.
Array next_after(Array x, Array toward);

Array inverse_erf(Array x);
/// exp(x^2) erfc(x)
Array scaled_erfc(Array x);
/// The standard normal distribution function, its logarithm and its inverse.
Array normal_distribution(Array x);
Array log_normal_distribution(Array x);
Array normal_quantile(Array p);

/// The sum of (k + q)^-s over k from 0. A call fails if a finite q is below -65536.
Array hurwitz_zeta(Array s, Array q);
/// A derivative of the digamma function.
Array polygamma(Array x, std::int64_t order);

/// The modified Bessel functions of order 0 or 1: exp(-|x|) I(x) and exp(x) K(x).
Array scaled_bessel_i(Array x, int order);
Array scaled_bessel_k(Array x, int order);

/// The member of a family whose first two are 1 and `linear`. `next` gives that of degree k + 1 from k and
/// those of degrees k - 1 and k. A negative degree gives 0.
Array orthogonal_polynomial(Array degree, Array linear,
                            const std::function<Array(Array k, Array previous, Array current)>& next);

}  // namespace tidemill::ops
