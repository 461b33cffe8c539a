#include "ops/special.h"

#include <cmath>
#include <limits>
#include <numbers>

#include "ops/control.h"
#include "ops/reductions.h"
#include "ops/views.h"
#include "support/error.h"

namespace tidemill::ops {
namespace {

using ir::Op;
using std::numbers::inv_sqrtpi;
using std::numbers::pi;

constexpr double kInfinite = std::numeric_limits<double>::infinity();
constexpr double kUndefined = std::numeric_limits<double>::quiet_NaN();
constexpr double kHalfRoot2 = std::numbers::sqrt2 / 2;
/// The Bernoulli numbers B2, B4, ...
constexpr double kBernoulli[] = {1.0 / 6, -1.0 / 30, 1.0 / 42, -1.0 / 30, 5.0 / 66};
/// From here on, the asymptotic series below are good to about 1e-12.
constexpr std::int64_t kAsymptoticStart = 12;
constexpr std::int64_t kMostTerms = 1 << 16;

Array wide(Array x) { return convert(x, DType::F64); }
Array erfc(Array x) { return apply(Op::Erfc, {x}); }
Array is_whole(Array x) { return equal(x, floor(x)); }

/// 0, 1, 2, ... along a last axis, for a sum to run over.
Array nodes(Array like, const Expr& count) {
  return positions(like.graph(), DType::F64, Expr::axis(0, count), {count});
}
Array sum_over_nodes(Array terms) { return sum(terms, {{-1}, false}); }

/// The greatest finite element, or 0, as a size.
Expr greatest(Array x) {
  const Array finite = where(is_nan(x) | is_infinite(x), 0, x);
  const Array peak = maximum(reduce(Op::Max, finite, {axis_range(0, x.rank()), false}, DType::F64), 0);
  return measure(cast(peak, DType::I64), 0, kMostTerms);
}

/// The y >= 0 with erfc(y) = q, by Newton's method on the logarithm. It starts above the root.
Array inverse_erfc(Array q) {
  Array y = sqrt(-log(q));
  for (int i = 0; i < 5; ++i)
    y = y + (log(scaled_erfc(y)) - square(y) - log(q)) * scaled_erfc(y) / (2 * inv_sqrtpi);
  return where(equal(q, 0), kInfinite, y);
}

Array digamma(Array x) {
  const Array positive = where(less(x, 0), 1 - x, x);
  const Array far = positive + kAsymptoticStart;
  Array value =
      log(far) - 0.5 / far - sum_over_nodes(1 / (unsqueeze(positive, {-1}) + nodes(x, kAsymptoticStart)));
  Array power = 1 / square(far);
  for (int k = 1; const double bernoulli : kBernoulli) {
    value = value - bernoulli / (2 * k++) * power;
    power = power / square(far);
  }
  const Array reflected = where(is_whole(x), kUndefined, value - pi / apply(Op::Tan, {pi * (x - trunc(x))}));
  return where(equal(x, 0), -1 / x, where(less(x, 0), reflected, value));
}

}  // namespace

Array log_add_exp(Array a, Array b) {
  return where(equal(a, b) & is_infinite(a), a, maximum(a, b) + log1p(exp(-abs(a - b))));
}

std::pair<Array, Array> split_exponent(Array x) {
  constexpr int kMantissaBits = 52, kBias = 1022, kLift = 64;
  x = wide(x);
  // Lifting a tiny number makes it a normal one.
  const Array is_tiny = less(abs(x), 0x1p-1000);
  const Array lifted = where(is_tiny, x * 0x1p64, x);
  const Array field = apply(Op::ShiftRight, {bitcast(abs(lifted), DType::I64), kMantissaBits});
  const Array is_plain = not_equal(x, 0) & less(abs(x), kInfinite);
  const Array excess = apply(Op::ShiftLeft, {field - kBias, kMantissaBits});
  return {where(is_plain, bitcast(bitcast(lifted, DType::I64) - excess, DType::F64), x),
          convert(where(is_plain, field - kBias - cast(is_tiny, DType::I64) * kLift, 0), DType::I32)};
}

Array next_after(Array x, Array toward) {
  const DType dtype = x.dtype();
  if (!is_float(dtype) || is_fp8(dtype)) fail("{} has no next value", name_of(dtype));
  const DType bits = dtype == DType::F64 ? DType::I64 : dtype == DType::F32 ? DType::I32 : DType::I16;
  const Array grows = equal(x, 0) | (less(x, toward) ^ less(x, 0));
  const Array magnitude = bitcast(rounded(abs(x), dtype), bits) + 2 * cast(grows, bits) - 1;
  const Array moved = copy_sign(bitcast(magnitude, dtype), where(equal(x, 0), toward, x));
  return rounded(where(is_nan(x), x, where(equal(x, toward) | is_nan(toward), toward, moved)), dtype);
}

Array inverse_erf(Array x) {
  x = wide(x);
  const Array near_zero = x / (2 * inv_sqrtpi) * (1 + pi / 12 * square(x));
  return where(less(abs(x), 1e-3), near_zero, copy_sign(inverse_erfc(1 - abs(x)), x));
}

Array scaled_erfc(Array x) {
  x = wide(x);
  const Array u = 0.5 / square(x);
  const Array asymptote = inv_sqrtpi / x * (1 - u * (1 - 3 * u * (1 - 5 * u * (1 - 7 * u))));
  return where(greater(x, 25), asymptote, exp(square(x)) * erfc(x));
}

Array normal_distribution(Array x) { return 0.5 * erfc(-kHalfRoot2 * wide(x)); }

Array log_normal_distribution(Array x) {
  const Array t = kHalfRoot2 * wide(x);
  return where(less(t, -1), log(0.5 * scaled_erfc(-t)) - square(t), log1p(-0.5 * erfc(t)));
}

Array normal_quantile(Array p) {
  p = wide(p);
  return copy_sign(inverse_erfc(2 * minimum(p, 1 - p)), p - 0.5) / kHalfRoot2;
}

// The first terms one by one, and the rest by the Euler-Maclaurin formula.
Array hurwitz_zeta(Array s, Array q) {
  s = wide(s);
  q = wide(q);
  const Expr count = greatest(-q) + kAsymptoticStart;
  const Array far = q + positions(q.graph(), DType::F64, count);
  const Array last = apply(Op::Pow, {far, -s});
  Array value = sum_over_nodes(apply(Op::Pow, {unsqueeze(q, {-1}) + nodes(q, count), -unsqueeze(s, {-1})})) +
                last * (far / (s - 1) + 0.5);
  Array factor = last * s / (2 * far);
  for (int k = 2; const double bernoulli : kBernoulli) {
    value = value + bernoulli * factor;
    factor = factor * (s + (k - 1)) * (s + k) / (square(far) * ((k + 1) * (k + 2)));
    k += 2;
  }
  const Array is_pole = equal(s, 1) | (less_equal(q, 0) & is_whole(q));
  value = where(less_equal(q, 0) & ~is_whole(s), kUndefined, where(equal(q, kInfinite), 0, value));
  return where(less(s, 1), kUndefined, where(is_pole, kInfinite, value));
}

Array polygamma(Array x, std::int64_t order) {
  if (order < 0) fail("the order is negative");
  if (order == 0) return digamma(wide(x));
  const auto n = static_cast<double>(order);
  return (order % 2 == 0 ? -1 : 1) * std::tgamma(n + 1) * hurwitz_zeta(full(x.graph(), DType::F64, n + 1), x);
}

// The trapezoid rule converges geometrically on both integrals.
Array scaled_bessel_i(Array x, int order) {
  constexpr int kNodes = 32;
  const Array size = abs(wide(x));
  const Array angle = (nodes(x, kNodes) + 0.5) * (pi / kNodes);
  // The second form has no cancellation near 0.
  const Array weight =
      order == 0 ? exp(unsqueeze(size, {-1}) * (cos(angle) - 1))
                 : exp(unsqueeze(size, {-1}) * (cos(angle) - 1)) * square(sin(angle)) * unsqueeze(size, {-1});
  Array series = full(x.graph(), DType::F64, 1.0);
  for (int k = 6; k > 0; --k) series = 1 + series * ((2 * k - 1) * (2 * k - 1) - 4 * order) / (8 * k * size);
  const Array value = where(less(size, 60), sum_over_nodes(weight) / kNodes, series / sqrt(2 * pi * size));
  return order == 0 ? value : copy_sign(value, x);
}

Array scaled_bessel_k(Array x, int order) {
  constexpr int kNodes = 192;
  x = wide(x);
  // The integrand exp(-2 x sinh^2(t / 2)) has fallen to exp(-40) by the last node.
  const Array step = 2 * apply(Op::Asinh, {sqrt(20 / x)}) / kNodes;
  const Array t = unsqueeze(step, {-1}) * (nodes(x, kNodes) + 0.5);
  const Array terms =
      exp(-2 * unsqueeze(x, {-1}) * square(apply(Op::Sinh, {t / 2}))) * apply(Op::Cosh, {order * t});
  return where(equal(x, 0), kInfinite, where(equal(x, kInfinite), 0, step * sum_over_nodes(terms)));
}

Array orthogonal_polynomial(Array degree, Array linear,
                            const std::function<Array(Array, Array, Array)>& next) {
  ir::Graph& graph = linear.graph();
  degree = trunc(degree);
  const Shape shape = broadcast_shapes(graph, degree.shape(), linear.shape());
  const DType dtype = working_type(linear.dtype());
  const Arrays first{full(graph, dtype, 1.0, shape), broadcast_to(convert(linear, dtype), shape)};
  const Arrays last = loop(graph, greatest(degree), {}, first, [&](const Expr& trip, const Arrays& pair) {
    const Array k = positions(graph, dtype, trip + 1);
    return Trip{{where(less_equal(k, degree), pair[1], pair[0]), next(k, pair[0], pair[1])}};
  });
  return where(greater_equal(degree, 0), last[0], 0);
}

}  // namespace tidemill::ops
