#include "codegen/cpu/winograd_routines.h"

#include <cmath>
#include <cstddef>

#include "codegen/shuffles.h"

namespace tidemill::codegen {
namespace {

using Coefficients = std::vector<double>;

/// Of the polynomial that is zero at each of the roots, from its constant term up, and padded to `length`.
Coefficients with_roots(std::span<const double> roots, std::size_t length) {
  Coefficients polynomial(length);
  polynomial[0] = 1;
  for (const double root : roots) {
    for (std::size_t i = length; i-- > 0;)
      polynomial[i] = (i > 0 ? polynomial[i - 1] : 0) - root * polynomial[i];
  }
  return polynomial;
}

/// The transform along one axis, by Toom and Cook: polynomials are evaluated at some points and at infinity.
std::vector<Coefficients> transform_matrix(Transformed what, int side) {
  // The first three keep small integers exact. The five round less than the usual 0, 1 and 2 do.
  const Coefficients points = side == 2 ? Coefficients{0, 1, -1} : Coefficients{0, 0.625, -0.625, 1.5, -1.5};
  const std::size_t count = points.size() + 1;
  std::vector<Coefficients> rows;
  if (what == Transformed::Sums) {
    for (int power = 0; power < side; ++power) {
      Coefficients& row = rows.emplace_back();
      for (const double point : points) row.push_back(std::pow(point, power));
      row.push_back(power + 1 == side ? 1 : 0);
    }
    return rows;
  }
  for (const double point : points) {
    Coefficients others = points;
    std::erase(others, point);
    double divisor = 1;
    for (const double other : others) divisor *= point - other;
    rows.push_back(what == Transformed::Image
                       ? with_roots(others, count)
                       : Coefficients{1 / divisor, point / divisor, point * point / divisor});
  }
  rows.push_back(what == Transformed::Image ? with_roots(points, count) : Coefficients{0, 0, 1});
  return rows;
}

Value weighted_sum(const Coefficients& weights, const std::vector<Value>& terms) {
  // Starting from a term that needs no multiplication also keeps a sum of zeros positive.
  const auto plain = static_cast<std::size_t>(std::ranges::find(weights, 1.0) - weights.begin());
  std::optional<Value> sum;
  if (plain < terms.size()) sum = terms[plain];
  for (std::size_t i = 0; i < terms.size(); ++i) {
    if (i == plain || weights[i] == 0) continue;
    sum = sum ? fma(terms[i], weights[i], *sum) : terms[i] * weights[i];
  }
  return sum.value();
}

}  // namespace

std::string emit_transform(Transformed what, int side, const Target& target) {
  const std::vector<Coefficients> matrix = transform_matrix(what, side);
  const auto given = static_cast<int>(matrix[0].size());
  const Type vector{Scalar::F32, target.lanes};
  Function f;
  const Value arguments = f.parameter(Scalar::Pointer);
  const auto points_of = [&](std::size_t square) {
    return [start = field(arguments, square + offsetof(Square, start), Scalar::Pointer),
            lines = field(arguments, square + offsetof(Square, line_stride), Scalar::I64),
            points = field(arguments, square + offsetof(Square, point_stride), Scalar::I64)](int y, int x) {
      return element_address(start, Scalar::F32, lines * y + points * x);
    };
  };
  const auto from = points_of(offsetof(TransformArguments, from));
  const auto to = points_of(offsetof(TransformArguments, to));
  const Variable energy(f.constant(vector, 0));
  f.loop(0, field(arguments, offsetof(TransformArguments, count), Scalar::I64), target.lanes,
         [&](const Value& at) {
           std::vector<std::vector<Value>> columns(matrix.size());
           for (int y = 0; y < given; ++y) {
             std::vector<Value> line(given);
             Value squares = f.constant(vector, 0);
             for (int x = 0; x < given; ++x) {
               line[x] = load(vector, from(y, x), at);
               squares = fma(line[x], line[x], squares);
             }
             energy.set(energy.get() + squares);
             for (std::size_t x = 0; x < matrix.size(); ++x)
               columns[x].push_back(weighted_sum(matrix[x], line));
           }
           for (int x = 0; x < std::ssize(matrix); ++x) {
             for (int y = 0; y < std::ssize(matrix); ++y)
               store(weighted_sum(matrix[y], columns[x]), to(y, x), at);
           }
         });
  if (what != Transformed::Sums)
    store(fold(energy.get(), 1, add),
          element_address(arguments, Scalar::I8, offsetof(TransformArguments, energy)), 0);
  return f.finish();
}

}  // namespace tidemill::codegen
