#include "ops/matrices.h"

#include "ops/control.h"
#include "ops/indexing.h"
#include "ops/products.h"
#include "ops/reductions.h"
#include "ops/sorting.h"
#include "ops/views.h"
#include "support/error.h"

namespace tidemill::ops {
namespace {

using ir::Op;

Array as_matrices(Array a) {
  if (!is_float(a.dtype())) fail("expected floats, not {}", name_of(a.dtype()));
  return broadcast_batch(convert(a, DType::F64), batch_shape(a));
}

Array as_square(Array a) {
  a = as_matrices(a);
  a.graph().require_equal(a.size(-1), a.size(-2), "the matrix is not square");
  return a;
}

Array row(Array a, const Expr& i) { return slice(a, -2, {i, 1}); }
Array column(Array a, const Expr& j) { return slice(a, -1, {j, 1}); }
/// How far each element's row, or column, lies past the k-th.
Array rows_past(Array a, const Expr& k) {
  return positions_along(a, -2) - positions(a.graph(), DType::I64, k);
}
Array columns_past(Array a, const Expr& k) {
  return positions_along(a, -1) - positions(a.graph(), DType::I64, k);
}

Arrays for_each_step(const Expr& count, const Arrays& initial,
                     const std::function<Arrays(const Expr&, const Arrays&)>& step) {
  return loop(initial[0].graph(), count, {}, initial,
              [&](const Expr& k, const Arrays& x) { return Trip{step(k, x)}; });
}

/// `other` is [..., 1, 1].
Array swap_rows(Array a, const Expr& k, Array other) {
  const Array i = positions_along(a, -2);
  const Array own = positions(a.graph(), DType::I64, k);
  return take_along(a, -2, where(equal(i, own), other, where(equal(i, other), own, i)));
}

/// Room for a number from each step, as [..., 1, steps].
Array step_records(Array a, DType dtype) {
  Shape shape = batch_shape(a);
  shape.insert(shape.end(), {1, min(a.size(-1), a.size(-2))});
  return full(a.graph(), dtype, 0.0, shape);
}

Array with_batch_of(Array b, Array a) {
  return broadcast_batch(as_matrices(b), broadcast_shapes(a.graph(), batch_shape(a), batch_shape(b)));
}

/// (I - scale v v^T) b, where v is 1 in row k and has the elements of `below` after it.
Array reflect_once(Array below, const Expr& k, Array scale, Array b) {
  const Array past = rows_past(below, k);
  const Array v = where(greater(past, 0), below, convert(equal(past, 0), DType::F64));
  return b - scale * v * sum(v * b, {{-2}});
}

/// The rotation that makes each column orthogonal to its partner, applied to both arrays.
Arrays rotate_pairs(const Arrays& x, Array partners) {
  const auto others = [&](Array a) { return gather(a, select_slices(a, -1, partners, Negative::Refused)); };
  const Array own = positions_along(partners, 0);
  const Array overlap = sum(x[0] * others(x[0]), {{-2}});
  const Array excess = sum(square(others(x[0])) - square(x[0]), {{-2}});
  // The two columns of a pair must turn opposite ways even where their lengths are equal.
  const Array direction = where(equal(excess, 0), convert(sign(partners - own), DType::F64), sign(excess));
  const Array tangent =
      where(equal(overlap, 0), 0,
            2 * direction * overlap / (abs(excess) + apply(Op::Hypot, {excess, 2 * overlap})));
  const Array cosine = rsqrt(1 + square(tangent));
  return {cosine * (x[0] - tangent * others(x[0])), cosine * (x[1] - tangent * others(x[1]))};
}

}  // namespace

Array identity(ir::Graph& graph, const Shape& batch, const Expr& rows, const Expr& columns) {
  const Array gap =
      positions(graph, DType::I64, Expr::axis(0, rows) - Expr::axis(1, columns), {rows, columns});
  return broadcast_batch(convert(equal(gap, 0), DType::F64), batch);
}

Array identity_like(Array a, const Expr& columns) {
  return identity(a.graph(), batch_shape(a), a.size(-2), columns);
}
Array flipped(Array a) { return transpose(a, -1, -2); }
Array diagonal_of(Array a) { return gather(a, select_diagonal(a, 0, -2, -1)); }
Expr shorter_side(Array a) { return min(a.size(-1), a.size(-2)); }

Array cholesky(Array a) {
  a = as_square(a);
  return lower_triangle(
      for_each_step(a.size(-1), {a},
                    [](const Expr& k, const Arrays& x) {
                      const Array pivot = row(column(x[0], k), k);
                      const Array factor = column(x[0], k) / sqrt(pivot);
                      const Array past = columns_past(x[0], k);
                      return Arrays{
                          where(less(past, 0), x[0],
                                where(equal(past, 0), factor, x[0] - factor * transpose(factor, -1, -2)))};
                    })[0],
      0);
}

Array solve_triangular(Array a, Array b, bool upper, bool unit_diagonal) {
  a = as_square(a);
  a.graph().require_equal(a.size(-1), b.size(-2), "the matrix and the right-hand side differ in rows");
  if (upper) return flip(solve_triangular(flip(a, {-1, -2}), flip(b, {-2}), false, unit_diagonal), {-2});
  b = with_batch_of(b, a);
  return for_each_step(min(a.size(-1), b.size(-2)), {b}, [&](const Expr& k, const Arrays& x) {
    const Array solved = unit_diagonal ? row(x[0], k) : row(x[0], k) / row(column(a, k), k);
    const Array past = rows_past(x[0], k);
    return Arrays{where(less(past, 0), x[0], where(equal(past, 0), solved, x[0] - column(a, k) * solved))};
  })[0];
}

PivotedLu factor_lu(Array a) {
  a = as_matrices(a);
  const Array records = step_records(a, DType::I64);
  const Arrays done = for_each_step(records.size(-1), {a, records}, [](const Expr& k, const Arrays& x) {
    const Array candidates = column(x[0], k);
    const Array chosen =
        arg_extreme(Op::Max, where(less(rows_past(candidates, k), 0), -1, abs(candidates)), -2, true);
    const Array swapped = swap_rows(x[0], k, chosen);
    const Array pivot = row(column(swapped, k), k);
    const Array factor = column(swapped, k) / where(equal(pivot, 0), 1, pivot);
    const Array past = columns_past(swapped, k);
    return Arrays{where(less_equal(rows_past(swapped, k), 0) | less(past, 0), swapped,
                        where(equal(past, 0), factor, swapped - factor * row(swapped, k))),
                  replace_slice(x[1], -1, {k, 1}, chosen)};
  });
  return {done[0], squeeze(done[1], {-2})};
}

Array permutation_matrix(Array pivots, const Expr& rows) {
  const Array records = unsqueeze(convert(pivots, DType::I64), {-2});
  const Array start = identity(pivots.graph(), batch_shape(records), rows, rows);
  return transpose(for_each_step(records.size(-1), {start},
                                 [&](const Expr& k, const Arrays& x) {
                                   return Arrays{swap_rows(x[0], k, column(records, k))};
                                 })[0],
                   -1, -2);
}

Array solve_lu(const PivotedLu& lu, Array b, bool transposed) {
  const Array order = permutation_matrix(lu.pivots, lu.factors.size(-2));
  if (transposed) {
    const Array factors = transpose(lu.factors, -1, -2);
    return matmul(order, solve_triangular(factors, solve_triangular(factors, b, false, false), true, true),
                  DType::F64);
  }
  b = matmul(transpose(order, -1, -2), as_matrices(b), DType::F64);
  return solve_triangular(lu.factors, solve_triangular(lu.factors, b, false, true), true, false);
}

Reflectors factor_qr(Array a) {
  a = as_matrices(a);
  const Array records = step_records(a, DType::F64);
  const Arrays done = for_each_step(records.size(-1), {a, records}, [](const Expr& k, const Arrays& x) {
    const Array lead = row(column(x[0], k), k);
    const Array is_below = greater(rows_past(column(x[0], k), k), 0);
    const Array rest = sum(where(is_below, square(column(x[0], k)), 0), {{-2}});
    const Array image = -copy_sign(sqrt(square(lead) + rest), lead);
    const Array scale = where(equal(rest, 0), 0, (image - lead) / image);
    const Array below = where(equal(rest, 0), 0, column(x[0], k) / (lead - image));
    const Array past = columns_past(x[0], k);
    return Arrays{where(less(past, 0), x[0],
                        where(equal(past, 0) & is_below, below, reflect_once(below, k, scale, x[0]))),
                  replace_slice(x[1], -1, {k, 1}, scale)};
  });
  return {done[0], squeeze(done[1], {-2})};
}

Array reflect(const Reflectors& q, Array b, bool transposed) {
  const Array factors = as_matrices(q.factors);
  const Array scales = as_matrices(unsqueeze(q.scales, {-2}));
  const Expr& count = scales.size(-1);
  return for_each_step(count, {with_batch_of(b, factors)}, [&](const Expr& trip, const Arrays& x) {
    const Expr k = transposed ? trip : count - 1 - trip;
    b.graph().require_le(k + 1, factors.size(-1), "there are more scales than vectors");
    return Arrays{reflect_once(column(factors, k), k, column(scales, k), x[0])};
  })[0];
}

// Hestenes's one-sided Jacobi method. In round r, column j meets column r - j, so a sweep of as many rounds
// as there are columns has every pair meet. Convergence is quadratic, and takes about ten sweeps.
Orthogonalized orthogonalize(Array a) {
  constexpr int kSweeps = 24;
  a = as_matrices(a);
  const Expr count = a.size(-1);
  const Arrays done = for_each_step(
      kSweeps * count, {a, identity(a.graph(), batch_shape(a), count, count)},
      [&](const Expr& round, const Arrays& x) {
        return rotate_pairs(
            x, positions(a.graph(), DType::I64, (round - Expr::axis(0, count)) % count, {count}));
      });
  return {done[0], done[1]};
}

// Reflectors make the left vectors orthonormal even where a value is 0, and add those that a tall matrix
// lacks.
SingularValues decompose_singular(Array a) {
  const auto [scaled, basis] = orthogonalize(a);
  const Array lengths = vector_norm(scaled, 2, {{-2}, false});
  const Array order = argsort(lengths, -1, true);
  const auto sorted_columns = [&](Array x) {
    return take_along(x, -1, broadcast_to(unsqueeze(order, {-2}), x.shape()));
  };
  const Run kept{0, shorter_side(a)};
  const Reflectors q = factor_qr(slice(sorted_columns(scaled), -1, kept));
  const Array signs =
      pad(copy_sign(1, diagonal_of(q.factors)), std::vector<Padding>{{0, a.size(-2) - kept.count}}, 1.0);
  return {reflect(q, identity_like(a, a.size(-2)), false) * unsqueeze(signs, {-2}),
          slice(take_along(lengths, -1, order), -1, kept), sorted_columns(basis)};
}

// A Taylor series of the matrix halved until its norm is below 1, squared as often again.
Array matrix_exponential(Array a) {
  constexpr int kTerms = 18;
  a = as_square(a);
  const Array norm = reduce(Op::Max, sum(abs(a), {{-1}}), {axis_range(0, a.rank()), false}, DType::F64);
  const Array halvings = clamp(cast(ceil(apply(Op::Log2, {norm})), DType::I64), 0, 1100);
  const Array small = a * apply(Op::Exp2, {-convert(halvings, DType::F64)});
  const Array unit = identity_like(a, a.size(-1));
  const Array series = for_each_step(kTerms, {unit}, [&](const Expr& i, const Arrays& x) {
    return Arrays{unit + matmul(small, x[0], DType::F64) / positions(a.graph(), DType::F64, kTerms - i)};
  })[0];
  return for_each_step(measure(halvings, 0, 1100), {series}, [](const Expr&, const Arrays& x) {
    return Arrays{matmul(x[0], x[0], DType::F64)};
  })[0];
}

}  // namespace tidemill::ops
