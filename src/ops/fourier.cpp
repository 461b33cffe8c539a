#include "ops/fourier.h"

#include <cmath>
#include <numbers>

#include "ops/arithmetic.h"
#include "ops/products.h"
#include "ops/views.h"

namespace tidemill::ops {
namespace {

// Up to here, one product with the whole matrix is faster than two thin ones and the passes between them.
constexpr std::int64_t kLongestDirect = 512;

/// exp(sign * 2 pi i * row * column / period), computed in f64.
Complex twiddles(Array like, const Expr& rows, const Expr& columns, const Expr& period, int sign) {
  ir::Graph& graph = like.graph();
  const Expr turns = Expr::axis(0, rows) * Expr::axis(1, columns) % period;
  const Array angle = positions(graph, DType::F64, turns, {rows, columns}) * (sign * 2 * std::numbers::pi) /
                      positions(graph, DType::F64, period);
  const DType dtype = working_type(like.dtype());
  return {convert(cos(angle), dtype), convert(sin(angle), dtype)};
}

template <class Move>
Complex both(const Complex& z, Move move) {
  return {move(z.real), z.imaginary ? move(z.imaginary) : Array()};
}

Array times(Array x, Array matrix) { return linear(x, matrix, {}, matrix.dtype()); }

/// The factor nearest to the square root, or 1 if the transform is best done whole.
std::int64_t split_factor(const Expr& length) {
  if (!length.is_constant() || length.constant() <= kLongestDirect) return 1;
  std::int64_t factor = std::min(static_cast<std::int64_t>(std::sqrt(length.constant())), kLongestDirect);
  while (length.constant() % factor != 0) --factor;
  return factor;
}

/// The first terms of the transform along the last axis.
Complex transform(const Complex& z, const Expr& terms, int sign) {
  const Expr length = z.real.size(-1);
  z.real.graph().require_le(1, length, "an empty axis has no transform");
  const std::int64_t factor = split_factor(length);
  if (factor == 1) {
    const auto [c, s] = twiddles(z.real, terms, length, length, sign);
    const Complex of_real{times(z.real, c), times(z.real, s)};
    return z.imaginary ? of_real + Complex{-times(z.imaginary, s), times(z.imaginary, c)} : of_real;
  }
  // Cooley and Tukey: transform the columns of a [factor, rest] matrix, twist, and transform its rows.
  const Expr rest = length / factor;
  const auto swapped = [](Array x) { return transpose(x, -1, -2); };
  const Complex columns = both(z, [&](Array x) { return swapped(split_axis(x, -1, {factor, rest})); });
  const Complex twisted = transform(columns, factor, sign) * twiddles(z.real, rest, factor, length, sign);
  return both(transform(both(twisted, swapped), rest, sign),
              [&](Array x) { return slice(merge_axes(swapped(x), -2, -1), -1, {0, terms}); });
}

Complex transform_along(const Complex& z, std::int64_t axis, const Expr& terms, int sign) {
  const auto swapped = [&](Array x) { return transpose(x, axis, -1); };
  return both(transform(both(z, swapped), terms, sign), swapped);
}

}  // namespace

Complex fourier(const Complex& z, std::int64_t axis, bool inverse) {
  return transform_along(z, axis, z.real.size(axis), inverse ? 1 : -1);
}

Complex real_fourier(Array x, std::int64_t axis) {
  return transform_along({x, {}}, axis, x.size(axis) / 2 + 1, -1);
}

// The terms that stand for their conjugates too count twice, and the missing ones are left at 0.
Array inverse_real_fourier(const Complex& z, std::int64_t axis, const Expr& length) {
  const Expr term = Expr::axis(0, length);
  const Expr weight = 1 + max(min(min(term, length - 2 * term), 1), 0);
  const Array weights = positions(z.real.graph(), working_type(z.real.dtype()), weight, {length});
  const Complex whole = both(z, [&](Array x) {
    return with_length(with_length(transpose(x, axis, -1), -1, length / 2 + 1), -1, length) * weights;
  });
  return transpose(transform(whole, length, 1).real, axis, -1);
}

Array with_length(Array x, std::int64_t axis, const Expr& length) {
  x.graph().require_le(0, length, "a length is negative");
  std::vector<Padding> paddings(x.rank() - resolve_axis(axis, x.rank()));
  paddings[0].after = length - x.size(axis);
  return pad(x, paddings, 0.0);
}

}  // namespace tidemill::ops
