// The functions of `torch.special`.

#include "ops/special.h"

#include <cmath>
#include <limits>
#include <numbers>

#include "frontend/torch/operands.h"
#include "frontend/torch/rules.h"

namespace tidemill::frontend::torch {
namespace {

/// x * y, which is 0 where x is, unless `argument` is NaN.
Array zero_wins(Array x, Array y, Array argument) { return where(equal(x, 0) & ~is_nan(argument), 0, x * y); }

Array entropy(Array x) {
  return where(less(x, 0), -std::numeric_limits<double>::infinity(), -zero_wins(x, log(x), x));
}

Array sine_ratio(Array x) { return where(equal(x, 0), 1, sin(x) / x); }

Datum logit(const Call& c) {
  const Promoted p = promote_first(c, 1, Promotion::ToFloat);
  const double margin = c.real_or(1, -1);
  const Array x = margin < 0 ? p[0] : where(less(p[0], margin), margin, minimum(p[0], 1 - margin));
  return rounded(log(x / (1 - x)), p.dtype);
}

Datum logit_backward(const Call& c) {
  const Array p = float_tensor(c, 1);
  const double margin = c.real_or(2, -1);
  const Array is_outside = less(p, std::max(margin, 0.0)) | greater(p, 1 - std::max(margin, 0.0));
  return like_input(c, where(is_outside, margin < 0 ? std::numeric_limits<double>::quiet_NaN() : 0,
                             c.tensor(0) / (p * (1 - p))));
}

Datum polygamma_of_order(const Call& c) {
  const Promoted x = promote(c, c.operands().last(1), Promotion::ToFloat);
  return rounded(polygamma(x[0], c.integer(0)), x.dtype);
}

Datum multivariate_log_gamma(const Call& c) {
  const Promoted x = promote_first(c, 1, Promotion::ToFloat);
  const double p = c.real(1);
  const Array shifted =
      unsqueeze(x[0], {-1}) - 0.5 * iota(c.graph(), ops::working_type(x.dtype), c.integer(1));
  return rounded(
      sum(ops::apply(Op::Lgamma, {shifted}), {{-1}, false}) + p * (p - 1) / 4 * std::log(std::numbers::pi),
      x.dtype);
}

/// The four kinds differ in their polynomial of degree 1: slope * x + offset. Shifted ones are for [0, 1].
template <int slope, int offset, bool shifted>
Array chebyshev(Array x, Array degree) {
  const Array t = shifted ? 2 * x - 1 : x;
  return orthogonal_polynomial(degree, slope * t + offset,
                               [&](Array, Array p, Array q) { return 2 * t * q - p; });
}

/// The physicists' has a factor of 2, and the probabilists' of 1.
template <int factor>
Array hermite(Array x, Array degree) {
  return orthogonal_polynomial(degree, factor * x,
                               [&](Array k, Array p, Array q) { return factor * (x * q - k * p); });
}

Array laguerre(Array x, Array degree) {
  return orthogonal_polynomial(
      degree, 1 - x, [&](Array k, Array p, Array q) { return ((2 * k + 1 - x) * q - k * p) / (k + 1); });
}

Array legendre(Array x, Array degree) {
  return orthogonal_polynomial(
      degree, x, [&](Array k, Array p, Array q) { return ((2 * k + 1) * x * q - k * p) / (k + 1); });
}

}  // namespace

Rules special_rules() {
  using std::numbers::ln2;
  return {
      {"aten.sinc aten.special_sinc", 1, floating<[](Array x) { return sine_ratio(std::numbers::pi * x); }>},
      {"aten.special_spherical_bessel_j0", 1,
       floating<[](Array x) { return where(is_infinite(x), 0, sine_ratio(x)); }>},
      {"aten.logit aten.special_logit", 2, logit},
      {"aten.logit_backward", 3, logit_backward},
      {"aten.logaddexp", 2, floating<ops::log_add_exp>},
      {"aten.logaddexp2", 2, floating<[](Array a, Array b) { return log_add_exp(a * ln2, b * ln2) / ln2; }>},
      {"aten.xlogy.Tensor aten.xlogy.Scalar_Self aten.xlogy.Scalar_Other aten.special_xlogy "
       "aten.special_xlogy.self_scalar aten.special_xlogy.other_scalar",
       2, floating<[](Array x, Array y) { return zero_wins(x, log(y), y); }>},
      {"aten.special_xlog1py aten.special_xlog1py.self_scalar aten.special_xlog1py.other_scalar", 2,
       floating<[](Array x, Array y) { return zero_wins(x, log1p(y), y); }>},
      {"aten.special_entr", 1, floating<entropy>},

      {"aten.erfinv aten.special_erfinv", 1, floating<ops::inverse_erf>},
      {"aten.special_erfcx", 1, floating<ops::scaled_erfc>},
      {"aten.special_ndtr", 1, floating<ops::normal_distribution>},
      {"aten.special_log_ndtr", 1, floating<ops::log_normal_distribution>},
      {"aten.special_ndtri", 1, floating<ops::normal_quantile>},
      {"aten.digamma aten.special_digamma aten.special_psi", 1,
       floating<[](Array x) { return polygamma(x, 0); }>},
      {"aten.polygamma aten.special_polygamma", 2, polygamma_of_order},
      {"aten.mvlgamma aten.special_multigammaln", 2, multivariate_log_gamma},
      {"aten.special_zeta aten.special_zeta.self_scalar aten.special_zeta.other_scalar", 2,
       floating<ops::hurwitz_zeta>},

      {"aten.special_i0e", 1, floating<[](Array x) { return scaled_bessel_i(x, 0); }>},
      {"aten.special_i1e", 1, floating<[](Array x) { return scaled_bessel_i(x, 1); }>},
      {"aten.i0 aten.special_i0 aten.special_modified_bessel_i0", 1,
       floating<[](Array x) { return scaled_bessel_i(x, 0) * exp(abs(x)); }>},
      {"aten.special_i1 aten.special_modified_bessel_i1", 1,
       floating<[](Array x) { return scaled_bessel_i(x, 1) * exp(abs(x)); }>},
      {"aten.special_scaled_modified_bessel_k0", 1, floating<[](Array x) { return scaled_bessel_k(x, 0); }>},
      {"aten.special_scaled_modified_bessel_k1", 1, floating<[](Array x) { return scaled_bessel_k(x, 1); }>},
      {"aten.special_modified_bessel_k0", 1,
       floating<[](Array x) { return scaled_bessel_k(x, 0) * exp(-x); }>},
      {"aten.special_modified_bessel_k1", 1,
       floating<[](Array x) { return scaled_bessel_k(x, 1) * exp(-x); }>},

      {"aten.special_chebyshev_polynomial_t", 2, floating<chebyshev<1, 0, false>>},
      {"aten.special_chebyshev_polynomial_u", 2, floating<chebyshev<2, 0, false>>},
      {"aten.special_chebyshev_polynomial_v", 2, floating<chebyshev<2, -1, false>>},
      {"aten.special_chebyshev_polynomial_w", 2, floating<chebyshev<2, 1, false>>},
      {"aten.special_shifted_chebyshev_polynomial_t", 2, floating<chebyshev<1, 0, true>>},
      {"aten.special_shifted_chebyshev_polynomial_u", 2, floating<chebyshev<2, 0, true>>},
      {"aten.special_shifted_chebyshev_polynomial_v", 2, floating<chebyshev<2, -1, true>>},
      {"aten.special_shifted_chebyshev_polynomial_w", 2, floating<chebyshev<2, 1, true>>},
      {"aten.special_hermite_polynomial_h", 2, floating<hermite<2>>},
      {"aten.special_hermite_polynomial_he", 2, floating<hermite<1>>},
      {"aten.special_laguerre_polynomial_l", 2, floating<laguerre>},
      {"aten.special_legendre_polynomial_p", 2, floating<legendre>},
  };
}

}  // namespace tidemill::frontend::torch
