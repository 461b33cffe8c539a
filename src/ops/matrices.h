#pragma once

#include "ops/array.h"

/// Factorisations of float matrices [..., rows, columns], with LAPACK's conventions. They compute in f64, and
/// are loops over whole matrices: fit for the small systems inside a model, not for large ones.
namespace tidemill::ops {

/// Broadcast over a batch.
Array identity(ir::Graph& graph, const Shape& batch, const Expr& rows, const Expr& columns);

/// With the batch and the rows of `a`.
Array identity_like(Array a, const Expr& columns);
Array flipped(Array a);
Array diagonal_of(Array a);
Expr shorter_side(Array a);

/// The lower factor, from the lower triangle. Where there is none, its diagonal turns NaN.
Array cholesky(Array a);
/// The x with triangle(a) . x = b.
Array solve_triangular(Array a, Array b, bool upper, bool unit_diagonal);

struct PivotedLu {
  /// U, and below its diagonal L, whose own diagonal is 1.
  Array factors;
  /// i64 [..., steps]: the row that each step swapped its own with, from 0.
  Array pivots;
};

PivotedLu factor_lu(Array a);
/// The swaps as a permutation matrix P, with a = P . L . U.
Array permutation_matrix(Array pivots, const Expr& rows);
/// The x with a . x = b, or with transpose(a) . x = b.
Array solve_lu(const PivotedLu& lu, Array b, bool transposed);

struct Reflectors {
  /// R, and below its diagonal each Householder vector but for its leading 1.
  Array factors;
  Array scales;  ///< [..., steps]
};

Reflectors factor_qr(Array a);
/// Q . b, or transpose(Q) . b.
Array reflect(const Reflectors& q, Array b, bool transposed);

/// a = scaled . transpose(basis), where the columns of `scaled` are orthogonal and `basis` is orthonormal.
/// The lengths of those columns are the singular values, in no order.
struct Orthogonalized {
  Array scaled;
  Array basis;
};

Orthogonalized orthogonalize(Array a);

/// a = left . diag(values) . transpose(right), with the greatest values first. The signs of the vectors need
/// not be LAPACK's.
struct SingularValues {
  Array left;    ///< [..., rows, rows]
  Array values;  ///< [..., the shorter side]
  Array right;   ///< [..., columns, columns]
};

SingularValues decompose_singular(Array a);

Array matrix_exponential(Array a);

}  // namespace tidemill::ops
