// Linear systems, inverses and determinants. The `_ex` forms give LAPACK's status as a further result, and
// the others fail the call.

#include <algorithm>

#include "frontend/interpreter/interpreter.h"
#include "frontend/torch/operands.h"
#include "frontend/torch/rules.h"
#include "ops/indexing.h"
#include "ops/matrices.h"
#include "ops/products.h"

namespace tidemill::frontend::torch {
namespace {

/// Appends the place of the first failure along the diagonal, counted from 1, or 0. Without a result for it,
/// or where `must_succeed`, a failure fails the call.
Datum with_status(const Call& c, List results, Array failed, bool must_succeed, std::string_view problem) {
  const bool is_reported = c.op().result_types.size() > results.size();
  if (!is_reported || must_succeed) c.graph().require_true((~failed).value(), problem);
  if (!is_reported) return results.size() == 1 ? results[0] : results;
  const Array end = count_beside(failed.size(-1) + 1, positions_along(failed, -1));
  const Array first =
      reduce(Op::Min, where(failed, positions_along(failed, -1) + 1, end), {{-1}, false}, DType::I64);
  results.emplace_back(convert(where(less(first, end), first, 0), DType::I32));
  return results;
}

Datum unless_singular(const Call& c, List results, const ops::PivotedLu& lu, bool must_succeed) {
  return with_status(c, std::move(results), equal(diagonal_of(lu.factors), 0), must_succeed,
                     "the matrix is singular");
}

Datum factor_cholesky(const Call& c) {
  const Array lower = cholesky(c.flag(1) ? flipped(c.tensor(0)) : c.tensor(0));
  return with_status(c, {like_input(c, c.flag(1) ? flipped(lower) : lower)}, is_nan(diagonal_of(lower)),
                     c.flag_or(2, false), "the matrix is not positive definite");
}

Array solve_cholesky(Array factor, Array b, bool upper) {
  const Array lower = upper ? flipped(factor) : factor;
  return solve_triangular(flipped(lower), solve_triangular(lower, b, false, false), true, false);
}

/// Reads the operands `A, B, upper, left, unitriangular`.
Datum solve_either_side(const Call& c) {
  if (c.flag(3)) return like_input(c, solve_triangular(c.tensor(0), c.tensor(1), c.flag(2), c.flag(4)));
  return like_input(
      c, flipped(solve_triangular(flipped(c.tensor(0)), flipped(c.tensor(1)), !c.flag(2), c.flag(4))));
}

/// Reads the operands `b, A, upper, transpose, unitriangular`.
Datum solve_and_copy(const Call& c) {
  const Array a = c.tensor(1);
  const Array x =
      solve_triangular(c.flag(3) ? flipped(a) : a, c.tensor(0), c.flag(2) != c.flag(3), c.flag(4));
  return List{like_input(c, x), broadcast_batch(a, batch_shape(x))};
}

ops::PivotedLu factor_operand(const Call& c) {
  if (!c.flag(1)) fail("only the pivoted factorisation is supported");
  return factor_lu(c.tensor(0));
}

/// Reads the factors, and pivots that count from 1, from position `i`.
ops::PivotedLu given_lu(const Call& c, int i) {
  return {float_tensor(c, i), convert(c.tensor(i + 1), DType::I64) - 1};
}

Datum packed_lu(const Call& c, bool must_succeed) {
  const ops::PivotedLu lu = factor_operand(c);
  return unless_singular(c, {like_input(c, lu.factors), convert(lu.pivots + 1, DType::I32)}, lu,
                         must_succeed);
}

List unpacked_lu(const Call& c, const ops::PivotedLu& lu) {
  const Array a = lu.factors;
  const Array lower =
      lower_triangle(slice(a, -1, {0, shorter_side(a)}), -1) + identity_like(a, shorter_side(a));
  return {like_input(c, permutation_matrix(lu.pivots, a.size(-2))), like_input(c, lower),
          like_input(c, upper_triangle(slice(a, -2, {0, shorter_side(a)}), 0))};
}

/// What is not asked for is empty.
Datum unpack_lu(const Call& c) {
  List results = unpacked_lu(c, given_lu(c, 0));
  for (int i = 0; i < 3; ++i) {
    if (!c.flag(i == 0 ? 3 : 2)) results[i] = ops::full(c.graph(), c.tensor(0).dtype(), 0.0, {0});
  }
  return results;
}

Array solve_on_side(const ops::PivotedLu& lu, Array b, bool left, bool transposed) {
  return left ? solve_lu(lu, b, transposed) : flipped(solve_lu(lu, flipped(b), !transposed));
}

/// The underscored forms also give LU factors and pivots for the backward pass. PyTorch factors the matrix or
/// its transpose, as its strides suit, so these may not be read.
List with_factors(const Call& c, List results) {
  const std::size_t count = results.size();
  if (c.op().result_types.size() < count + 2) return results;
  const auto& is_used = c.interpreter().symbols().module().is_used;
  if (is_used[c.op().first_result + count] || is_used[c.op().first_result + count + 1])
    fail("its factors are used, and those depend on strides");
  const Array a = c.tensor(0);
  results.insert(results.end(), {a, convert(diagonal_of(a), DType::I32)});
  return results;
}

Datum solve_system(const Call& c) {
  const Array a = c.tensor(0);
  const Array b = c.tensor(1);
  const bool is_vector =
      b.rank() == 1 || b.shape() == Shape(a.shape().begin(), a.shape().begin() + std::max(a.rank() - 1, 0));
  const Axes added = is_vector ? Axes{-1} : Axes();
  const ops::PivotedLu lu = factor_lu(a);
  const Array x = like_input(c, squeeze(solve_on_side(lu, unsqueeze(b, added), c.flag(2), false), added));
  return unless_singular(c, with_factors(c, {x}), lu, c.flag_or(3, false));
}

Datum invert(const Call& c) {
  const ops::PivotedLu lu = factor_lu(c.tensor(0));
  return unless_singular(c,
                         {like_input(c, solve_lu(lu, identity_like(lu.factors, lu.factors.size(-1)), false))},
                         lu, c.flag_or(1, false));
}

/// U's diagonal, negated wherever rows were swapped. Its product is the determinant.
Array determinant_factors(const Call& c) {
  const auto [factors, pivots] = factor_lu(c.tensor(0));
  c.graph().require_equal(factors.size(-1), factors.size(-2), "the matrix is not square");
  return where(equal(pivots, positions_along(pivots, -1)), diagonal_of(factors), -diagonal_of(factors));
}

Array product_along_last(Array x) { return reduce(Op::Mul, x, {{-1}, false}, x.dtype()); }
Array determinant_sign(const Call& c) { return product_along_last(sign(determinant_factors(c))); }
Array log_determinant_size(const Call& c) { return sum(log(abs(determinant_factors(c))), {{-1}, false}); }

Datum invert_tensor(const Call& c) {
  const Shape& shape = c.tensor(0).shape();
  Shape swapped = shape;
  std::rotate(swapped.begin(), swapped.begin() + ops::resolve_axis(c.integer(1), c.tensor(0).rank()),
              swapped.end());
  const Expr size =
      element_count(std::span(shape).first(ops::resolve_axis(c.integer(1), c.tensor(0).rank())));
  return reshape(stored_form(c.as("aten.linalg_inv", {reshape(c.tensor(0), {size, size})})), swapped);
}

Datum solve_tensor(const Call& c) {
  List last;
  for (std::int64_t i = c.has(2) ? std::ssize(c.list(2)) : 0; i > 0; --i) last.emplace_back(Expr(-i));
  const Array a = last.empty() ? c.tensor(0) : stored_form(c.as("aten.movedim.intlist", {c[0], c[2], last}));
  const Array b = flattened(c.tensor(1));
  const Datum x = c.as("aten.linalg_solve", {reshape(a, {b.size(0), b.size(0)}), b, true});
  return reshape(stored_form(x),
                 {a.shape().begin() + std::min(c.tensor(1).rank(), a.rank()), a.shape().end()});
}

}  // namespace

Rules linear_system_rules() {
  return {
      {"aten.cholesky aten.linalg_cholesky aten.linalg_cholesky_ex", {2, 3}, factor_cholesky},
      {"aten.cholesky_solve", 3,
       [](const Call& c) { return like_input(c, solve_cholesky(c.tensor(1), c.tensor(0), c.flag(2))); }},
      {"aten.cholesky_inverse", 2,
       [](const Call& c) {
         return like_input(
             c, solve_cholesky(c.tensor(0), identity_like(c.tensor(0), c.tensor(0).size(-1)), c.flag(1)));
       }},
      {"aten.linalg_solve_triangular", 5, solve_either_side},
      {"aten.triangular_solve", 5, solve_and_copy},

      {"aten.linalg_lu_factor aten.linalg_lu_factor_ex",
       {2, 3},
       [](const Call& c) { return packed_lu(c, c.flag_or(2, false)); }},
      {"aten._lu_with_info", 3, [](const Call& c) { return packed_lu(c, false); }},
      {"aten.linalg_lu", 2, [](const Call& c) { return unpacked_lu(c, factor_operand(c)); }},
      {"aten.lu_unpack", 4, unpack_lu},
      {"aten.lu_solve", 3,
       [](const Call& c) { return like_input(c, solve_lu(given_lu(c, 1), c.tensor(0), false)); }},
      {"aten.linalg_lu_solve", 5,
       [](const Call& c) {
         return like_input(c, solve_on_side(given_lu(c, 0), c.tensor(2), c.flag(3), c.flag(4)));
       }},
      {"aten.linalg_solve aten.linalg_solve_ex aten._linalg_solve_ex", {3, 4}, solve_system},
      {"aten.inverse aten.linalg_inv aten.linalg_inv_ex", {1, 2}, invert},
      {"aten.linalg_tensorinv", 2, invert_tensor},
      {"aten.linalg_tensorsolve", 3, solve_tensor},
      {"aten.det aten.linalg_det", 1,
       [](const Call& c) { return like_input(c, product_along_last(determinant_factors(c))); }},
      {"aten._linalg_det", 1, [](const Call& c) { return with_factors(c, {c.as("aten.det", {c[0]})}); }},
      {"aten.logdet", 1,
       [](const Call& c) { return like_input(c, log_determinant_size(c) + log(determinant_sign(c))); }},
      {"aten.slogdet aten.linalg_slogdet aten._linalg_slogdet", 1,
       [](const Call& c) {
         return with_factors(c, {like_input(c, determinant_sign(c)), like_input(c, log_determinant_size(c))});
       }},

  };
}

}  // namespace tidemill::frontend::torch
