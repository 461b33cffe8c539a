// Linear algebra. The `_ex` forms give LAPACK's status as a further result, and the others fail the call.

#include "ops/matrices.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "frontend/torch/operands.h"
#include "frontend/torch/rules.h"
#include "ops/indexing.h"
#include "ops/products.h"
#include "ops/sorting.h"

namespace tidemill::frontend::torch {
namespace {

Array flipped(Array a) { return transpose(a, -1, -2); }
Array diagonal_of(Array a) { return gather(a, select_diagonal(a, 0, -2, -1)); }
Array identity_like(Array a, const Expr& columns) {
  return ops::identity(a.graph(), batch_shape(a), a.size(-2), columns);
}
Expr shorter_side(Array a) { return min(a.size(-1), a.size(-2)); }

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

Datum solve_system(const Call& c) {
  const Array a = c.tensor(0);
  const Array b = c.tensor(1);
  const bool is_vector =
      b.rank() == 1 || b.shape() == Shape(a.shape().begin(), a.shape().begin() + std::max(a.rank() - 1, 0));
  const Axes added = is_vector ? Axes{-1} : Axes();
  const ops::PivotedLu lu = factor_lu(a);
  return unless_singular(
      c, {like_input(c, squeeze(solve_on_side(lu, unsqueeze(b, added), c.flag(2), false), added))}, lu,
      c.flag_or(3, false));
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

Datum matrix_power(const Call& c) {
  const DType dtype = c.tensor(0).dtype();
  Array base = c.integer(1) < 0 ? stored_form(c.as("aten.linalg_inv", {c[0]})) : c.tensor(0);
  Array power = convert(identity_like(base, base.size(-1)), dtype);
  for (std::int64_t rest = c.integer(1); rest != 0; rest /= 2) {
    if (rest % 2 != 0) power = matmul(power, base, dtype);
    base = matmul(base, base, dtype);
  }
  return power;
}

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

Datum qr(const Call& c) {
  const ops::Reflectors q = factor_qr(c.tensor(0));
  const Expr inner = c.text(1) == "complete" ? q.factors.size(-2) : shorter_side(q.factors);
  return List{c.text(1) == "r" ? ops::full(c.graph(), c.tensor(0).dtype(), 0.0, {0})
                               : like_input(c, reflect(q, identity_like(q.factors, inner), false)),
              like_input(c, upper_triangle(slice(q.factors, -2, {0, inner}), 0))};
}

Datum multiply_by_reflectors(const Call& c) {
  const ops::Reflectors q{c.tensor(0), c.tensor(1)};
  return like_input(c, c.flag(3) ? reflect(q, c.tensor(2), c.flag(4))
                                 : flipped(reflect(q, flipped(c.tensor(2)), !c.flag(4))));
}

Array column_lengths(Array a) { return vector_norm(a, 2, {{-2}, false}); }

/// Greatest first.
Array singular_values(Array a) {
  const Array lengths = column_lengths(orthogonalize(a).scaled);
  return take_along(lengths, -1, argsort(lengths, -1, true, shorter_side(a)));
}

Array symmetric(Array a, bool from_upper) {
  const Array lower = from_upper ? flipped(a) : a;
  return lower_triangle(lower, 0) + flipped(lower_triangle(lower, -1));
}

/// Raising the spectrum above 0 makes the eigenvalues singular values.
Datum eigenvalues(const Call& c) {
  const Array a = convert(symmetric(float_tensor(c, 0), c.text(1) == "U"), DType::F64);
  const Array lift = vector_norm(a, 2, {{-2, -1}});
  return like_input(
      c, flip(singular_values(a + lift * identity_like(a, a.size(-1))), {-1}) - squeeze(lift, {-1}));
}

/// The vectors that these ops leave out unless operand 2 asks for them.
Array no_vectors(const Call& c) {
  if (c.flag(2)) fail("eigenvectors and singular vectors are not supported");
  return ops::full(c.graph(), c.tensor(0).dtype(), 0.0, {0});
}

/// Operand 0 taken apart, and which of its singular values count. The operands that follow are `atol, rtol`,
/// or one tolerance, which is relative if `is_relative`. A last flag asks to read one triangle.
std::pair<ops::Orthogonalized, Array> significant_parts(const Call& c, bool is_relative) {
  const Array a = float_tensor(c, 0);
  const ops::Orthogonalized parts =
      orthogonalize(c[c.count() - 1].get_if<bool>() && c.flag(c.count() - 1) ? symmetric(a, false) : a);
  const Array lengths = column_lengths(parts.scaled);
  const auto tolerance = [&](int i) {
    return c.has(i) && !c[i].get_if<bool>() ? unsqueeze(beside(c, i, lengths), {-1}) : Array();
  };
  const bool has_both = c.count() == 4;
  Array absolute = has_both || !is_relative ? tolerance(1) : Array();
  Array relative = has_both ? tolerance(2) : is_relative ? tolerance(1) : Array();
  if (!absolute) absolute = ops::full(c.graph(), DType::F64, 0.0);
  const double epsilon = a.dtype() == DType::F64 ? std::numeric_limits<double>::epsilon()
                                                 : std::numeric_limits<float>::epsilon();
  if (!relative)
    relative = where(greater(absolute, 0), 0, epsilon * count_beside(max(a.size(-1), a.size(-2)), lengths));
  // The surplus columns of a wide matrix, and others that rounding alone keeps from 0, never count.
  const Array least = maximum(relative, 1e-14) * reduce(Op::Max, lengths, {{-1}}, DType::F64);
  return {parts, greater(lengths, maximum(absolute, least))};
}

Datum pseudo_inverse(const Call& c) {
  const auto [parts, counts] = significant_parts(c, true);
  const Array weights = where(counts, 1 / square(column_lengths(parts.scaled)), 0);
  return like_input(c, contract(parts.basis * unsqueeze(weights, {-2}), parts.scaled, DType::F64));
}

/// Of matrices on the last two axes.
Array matrix_norm(Array a, const Datum& order) {
  const Over last{{-1}, false};
  if (const auto* name = order.get_if<std::string_view>()) {
    if (*name != "fro" && *name != "nuc") fail("the order `{}` is not known", *name);
    return *name == "fro" ? vector_norm(a, 2, {{-2, -1}, false}) : sum(singular_values(a), last);
  }
  const double p = as_array(a.graph(), order, DType::F64).uniform().value_or(0);
  if (std::abs(p) != 1 && std::abs(p) != 2 && !std::isinf(p)) fail("the order {} is not known", p);
  const Array sizes = std::abs(p) == 2 ? singular_values(a) : sum(abs(a), {{std::isinf(p) ? -1 : -2}, false});
  return vector_norm(sizes, std::copysign(std::numeric_limits<double>::infinity(), p), last);
}

/// Reads the operands `self, ord, dim, keepdim, dtype`.
Datum matrix_norm_over(const Call& c) {
  const Array x = convert(float_tensor(c, 0), dtype_operand(c, 4, c.tensor(0).dtype()));
  const Axes axes = c.has(2) ? per_axis(c, 2, 2) : Axes{0, 1};
  const Datum moved =
      c.as("aten.movedim.intlist", {x, List(axes.begin(), axes.end()), List{Expr(-2), Expr(-1)}});
  return rounded(unsqueeze(matrix_norm(stored_form(moved), c[1]), c.flag(3) ? axes : Axes()), x.dtype());
}

Datum vector_or_matrix_norm(const Call& c) {
  const bool is_matrix = c.has(1) && named_axes(c, 2, 3).axes.size() == 2;
  return is_matrix ? matrix_norm_over(c)
                   : c.as("aten.linalg_vector_norm", List(c.operands().begin(), c.operands().end()));
}

Datum condition_number(const Call& c) {
  const Array a = float_tensor(c, 0);
  const Datum order = c.has(1) ? c[1] : Expr(2);
  const double p = order.get_if<std::string_view>() ? 0 : c.real_or(1, 2);
  if (std::abs(p) == 2) return like_input(c, matrix_norm(a, p) / matrix_norm(a, -p));
  const Array product =
      matrix_norm(a, order) * matrix_norm(solve_lu(factor_lu(a), identity_like(a, a.size(-1)), false), order);
  return like_input(c, where(is_nan(product), std::numeric_limits<double>::infinity(), product));
}

Datum vandermonde(const Call& c) {
  const Array x = with_an_axis(convert(c.tensor(0), c.declared_dtype().value_or(c.tensor(0).dtype())));
  return rounded(pow(unsqueeze(x, {-1}),
                     iota(c.graph(), ops::working_type(x.dtype()), c.optional_size(1).value_or(x.size(-1)))),
                 x.dtype());
}

}  // namespace

Rules matrix_rules() {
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
      {"aten.linalg_solve aten.linalg_solve_ex", {3, 4}, solve_system},
      {"aten.inverse aten.linalg_inv aten.linalg_inv_ex", {1, 2}, invert},
      {"aten.linalg_tensorinv", 2, invert_tensor},
      {"aten.linalg_tensorsolve", 3, solve_tensor},
      {"aten.det aten.linalg_det", 1,
       [](const Call& c) { return like_input(c, product_along_last(determinant_factors(c))); }},
      {"aten.logdet", 1,
       [](const Call& c) { return like_input(c, log_determinant_size(c) + log(determinant_sign(c))); }},
      {"aten.slogdet aten.linalg_slogdet", 1,
       [](const Call& c) {
         return List{like_input(c, determinant_sign(c)), like_input(c, log_determinant_size(c))};
       }},

      {"aten.linalg_qr", 2, qr},
      {"aten.geqrf", 1,
       [](const Call& c) {
         const auto [factors, scales] = factor_qr(c.tensor(0));
         return List{like_input(c, factors), like_input(c, scales)};
       }},
      {"aten.linalg_householder_product aten.orgqr", 2,
       [](const Call& c) {
         return like_input(
             c, reflect({c.tensor(0), c.tensor(1)}, identity_like(c.tensor(0), c.tensor(0).size(-1)), false));
       }},
      {"aten.ormqr", 5, multiply_by_reflectors},

      {"aten.linalg_svdvals",
       {1, 2},
       [](const Call& c) { return like_input(c, singular_values(c.tensor(0))); }},
      {"aten._linalg_svd", 4,
       [](const Call& c) {
         return List{no_vectors(c), like_input(c, singular_values(c.tensor(0))), no_vectors(c)};
       }},
      {"aten.linalg_eigvalsh", 2, eigenvalues},
      {"aten._linalg_eigh", 3, [](const Call& c) { return List{eigenvalues(c), no_vectors(c)}; }},
      {"aten.pinverse aten.linalg_pinv aten.linalg_pinv.rcond_tensor aten.linalg_pinv.atol_rtol_float "
       "aten.linalg_pinv.atol_rtol_tensor",
       {2, 4},
       pseudo_inverse},
      {"aten.linalg_matrix_rank aten.linalg_matrix_rank.tol_tensor aten.linalg_matrix_rank.atol_rtol_float "
       "aten.linalg_matrix_rank.atol_rtol_tensor",
       {3, 4},
       [](const Call& c) {
         return reduce(Op::Add, significant_parts(c, false).second, {{-1}, false}, DType::I64);
       }},
      {"aten.linalg_matrix_norm aten.linalg_matrix_norm.str_ord", 5, matrix_norm_over},
      {"aten.linalg_norm", 5, vector_or_matrix_norm},
      {"aten.linalg_norm.ord_str", 5, matrix_norm_over},
      {"aten.linalg_cond aten.linalg_cond.p_str", 2, condition_number},

      {"aten.matrix_power aten.linalg_matrix_power", 2, matrix_power},
      {"aten.matrix_exp aten.linalg_matrix_exp", 1,
       [](const Call& c) { return like_input(c, matrix_exponential(c.tensor(0))); }},
      {"aten.linalg_vander", 2, vandermonde},
  };
}

}  // namespace tidemill::frontend::torch
