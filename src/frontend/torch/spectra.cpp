// Orthogonal factorisations, singular values and eigenvalues, and the norms and functions of matrices.

#include <array>
#include <cmath>
#include <limits>

#include "frontend/torch/operands.h"
#include "frontend/torch/rules.h"
#include "ops/indexing.h"
#include "ops/matrices.h"
#include "ops/products.h"

namespace tidemill::frontend::torch {
namespace {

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

Array singular_values(Array a) { return decompose_singular(a).values; }

Array symmetric(Array a, bool from_upper) {
  const Array lower = from_upper ? flipped(a) : a;
  return lower_triangle(lower, 0) + flipped(lower_triangle(lower, -1));
}

Array not_computed(const Call& c) { return ops::full(c.graph(), c.tensor(0).dtype(), 0.0, {0}); }

/// Raising the spectrum above 0 makes the eigenvalues singular values.
List eigenvalues_and_vectors(const Call& c) {
  const Array a = convert(symmetric(float_tensor(c, 0), c.text(1) == "U"), DType::F64);
  const Array lift = vector_norm(a, 2, {{-2, -1}});
  const ops::SingularValues lifted = decompose_singular(a + lift * identity_like(a, a.size(-1)));
  return {like_input(c, flip(lifted.values, {-1}) - squeeze(lift, {-1})),
          c.flag_or(2, true) ? like_input(c, flip(lifted.right, {-1})) : not_computed(c)};
}

/// The left vectors, the values and the right vectors, as columns.
std::array<Array, 3> singular_parts(const Call& c, bool full) {
  const auto [left, values, right] = decompose_singular(float_tensor(c, 0));
  const auto wanted = [&](Array x) { return like_input(c, full ? x : slice(x, -1, {0, values.size(-1)})); };
  return {wanted(left), like_input(c, values), wanted(right)};
}

/// Reads the operands `A, full_matrices`, and `compute_uv` unless that is the driver's name.
Datum singular_decomposition(const Call& c) {
  const auto [left, values, right] = singular_parts(c, c.flag(1));
  if (c.count() > 3 && !c.flag(2)) return List{not_computed(c), values, not_computed(c)};
  return List{left, values, flipped(right)};
}

/// Reads the operands `self, some, compute_uv`.
Datum old_singular_decomposition(const Call& c) {
  const auto [left, values, right] = singular_parts(c, !c.flag(1) || !c.flag(2));
  const auto unless_unwanted = [&](Array x) {
    return c.flag(2) ? x : ops::full(c.graph(), x.dtype(), 0.0, x.shape());
  };
  return List{unless_unwanted(left), values, unless_unwanted(right)};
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

}  // namespace

Rules spectrum_rules() {
  return {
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
      {"aten._linalg_svd aten.linalg_svd", {3, 4}, singular_decomposition},
      {"aten.svd", 3, old_singular_decomposition},
      {"aten.linalg_eigvalsh", 2, [](const Call& c) { return eigenvalues_and_vectors(c)[0]; }},
      {"aten._linalg_eigh aten.linalg_eigh",
       {2, 3},
       [](const Call& c) { return eigenvalues_and_vectors(c); }},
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
