// Vector norms, and the distances that they define.

#include "frontend/torch/operands.h"
#include "frontend/torch/rules.h"
#include "ops/indexing.h"
#include "ops/sorting.h"

namespace tidemill::frontend::torch {
namespace {

/// Reads the operands `self, p, dim, keepdim, dtype`. Without `dim`, a third is the dtype.
Datum norm_over(const Call& c) {
  const bool is_whole = c.count() == 3;
  const Array x = convert(float_tensor(c, 0), dtype_operand(c, is_whole ? 2 : 4, c.tensor(0).dtype()));
  return rounded(vector_norm(x, c.real_or(1, 2), is_whole ? all_axes(x) : named_axes(c, 2, 3)), x.dtype());
}

Datum renormalize(const Call& c) {
  const Array x = float_tensor(c, 0);
  Axes others = ops::axis_range(0, x.rank());
  others.erase(others.begin() + ops::resolve_axis(c.integer(2), x.rank()));
  const Array norms = vector_norm(x, c.real(1), {others});
  return like_input(c, x * where(greater(norms, c.real(3)), c.real(3) / (norms + 1e-7), 1));
}

Array all_distances(Array a, Array b, double p) {
  return vector_norm(unsqueeze(a, {-2}) - unsqueeze(b, {-3}), p, {{-1}, false});
}

Datum distances_within(const Call& c) {
  const Array x = float_tensor(c, 0);
  const Array pairs =
      nonzero(upper_triangle(ops::full(c.graph(), DType::Bool, 1.0, {x.size(0), x.size(0)}), 1));
  const auto rows = [&](int side) {
    return gather(x, select_slices(x, 0, select(pairs, 1, side), ops::Negative::Refused));
  };
  return like_input(c, vector_norm(rows(0) - rows(1), c.real(1), {{-1}, false}));
}

Datum cosine_similarity(const Call& c) {
  const Promoted x = promote_first(c, 2, Promotion::ToFloat);
  const Shape shape = broadcast_shapes(c.graph(), x[0].shape(), x[1].shape());
  const auto unit = [&](Array given) {
    const Array y = with_an_axis(broadcast_to(given, shape));
    return y / maximum(vector_norm(y, 2, {{c.integer(2)}}), c.real(3));
  };
  return rounded(sum(unit(x[0]) * unit(x[1]), {{c.integer(2)}, false}), x.dtype);
}

}  // namespace

Rules distance_rules() {
  return {
      {"aten.linalg_vector_norm aten.norm.Scalar aten.norm.ScalarOpt_dtype aten.norm.ScalarOpt_dim "
       "aten.norm.ScalarOpt_dim_dtype",
       {2, 5},
       norm_over},
      {"aten.frobenius_norm.dim", 3,
       [](const Call& c) { return like_input(c, vector_norm(float_tensor(c, 0), 2, named_axes(c))); }},
      {"aten.renorm", 4, renormalize},
      {"aten.dist", 3,
       [](const Call& c) {
         const Array gap = float_tensor(c, 0) - float_tensor(c, 1);
         return like_input(c, vector_norm(gap, c.real(2), all_axes(gap)));
       }},
      {"aten.pairwise_distance", 5,
       [](const Call& c) {
         const Promoted x = promote_first(c, 2, Promotion::ToFloat);
         return rounded(vector_norm(x[0] - x[1] + c.real(3), c.real(2), {{-1}, c.flag(4)}), x.dtype);
       }},
      {"aten.cdist aten._cdist_forward aten._euclidean_dist",
       {2, 4},
       [](const Call& c) {
         return like_input(c, all_distances(float_tensor(c, 0), float_tensor(c, 1), c.real_or(2, 2)));
       }},
      {"aten.pdist aten._pdist_forward", 2, distances_within},
      {"aten.cosine_similarity", 4, cosine_similarity},
  };
}

}  // namespace tidemill::frontend::torch
