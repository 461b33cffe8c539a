// Matrix products.

#include "ops/products.h"

#include <algorithm>

#include "frontend/torch/operands.h"
#include "frontend/torch/rules.h"
#include "ops/einsum.h"

namespace tidemill::frontend::torch {
namespace {

void require_ranks(Array a, Array b, int first, int second) {
  if (a.rank() != first || b.rank() != second)
    fail("expected rank {} and rank {}, not {} and {}", first, second, a.shape_string(), b.shape_string());
  if (first == 3) a.graph().require_equal(a.size(0), b.size(0), "batch sizes differ");
}

DType first_product_dtype(const Call& c) { return product_dtype(c, c.tensor(0), c.tensor(1)); }

/// A third operand is the result's type.
template <int first, int second = first>
Datum product_of_ranks(const Call& c) {
  require_ranks(c.tensor(0), c.tensor(1), first, second);
  return matmul(c.tensor(0), c.tensor(1), dtype_operand(c, 2, first_product_dtype(c)));
}

/// beta * addend + alpha * product. With a beta of 0, even NaN in the addend goes unread.
Array add_to_product(const Call& c, Array product, DType dtype) {
  product = product * beside(c, 4, product);
  const Array beta = beside(c, 3, product);
  if (beta.uniform() == 0) return rounded(product, dtype);
  const Array addend = c.tensor(0) * beta;
  return rounded(
      product + broadcast_to(beta.uniform() ? addend : where(equal(beta, 0), 0, addend), product.shape()),
      dtype);
}

template <int first, int second = first>
Datum add_product(const Call& c) {
  require_ranks(c.tensor(1), c.tensor(2), first, second);
  const DType dtype = product_dtype(c, c.tensor(1), c.tensor(2));
  return add_to_product(c, matmul(c.tensor(1), c.tensor(2), ops::working_type(dtype)), dtype);
}

Datum add_summed_products(const Call& c) {
  const DType dtype = product_dtype(c, c.tensor(1), c.tensor(2));
  return add_to_product(c, ops::einsum("bij,bjk->ik", {c.tensor(1), c.tensor(2)}, ops::working_type(dtype)),
                        dtype);
}

Datum add_outer_product(const Call& c) {
  const Promoted x = promote_first(c, 3);
  return add_to_product(c, unsqueeze(x[1], {1}) * x[2], x.dtype);
}

Datum contract_axes(const Call& c, const Axes& of_first, const Axes& of_second) {
  const Array a = c.tensor(0);
  const Array b = c.tensor(1);
  if (of_first.size() != of_second.size()) fail("{} axes cannot meet {}", of_first.size(), of_second.size());
  if (a.rank() + b.rank() > 26) fail("there are too many axes");
  std::string first, second;
  for (int i = 0; i < a.rank() + b.rank(); ++i) (i < a.rank() ? first : second) += static_cast<char>('a' + i);
  const std::vector<int> left = ops::resolve_axes(of_first, a.rank());
  const std::vector<int> right = ops::resolve_axes(of_second, b.rank());
  for (std::size_t i = 0; i < left.size(); ++i) second[right[i]] = first[left[i]];
  // The letters that occur once are the result's, in order.
  return ops::einsum(first + "," + second, {a, b}, first_product_dtype(c));
}

Datum inner(const Call& c) {
  const bool has_scalar = c.tensor(0).rank() == 0 || c.tensor(1).rank() == 0;
  return has_scalar ? pointwise<std::multiplies{}>(c) : contract_axes(c, {-1}, {-1});
}

Datum einsum(const Call& c) {
  const std::vector<Array> operands = common_tensors(c, 1);
  return ops::einsum(c.text(0), operands, operands[0].dtype());
}

Datum bilinear(const Call& c) {
  const Array product = ops::einsum("...i,oij,...j->...o", {c.tensor(0), c.tensor(2), c.tensor(1)},
                                    ops::working_type(first_product_dtype(c)));
  return like_input(c, c.has(3) ? product + c.tensor(3) : product);
}

Datum kronecker(const Call& c) {
  const Promoted x = promote_first(c, 2);
  const int rank = std::max(x[0].rank(), x[1].rank());
  Array a = unsqueeze(x[0], ops::axis_range(0, rank - x[0].rank()));
  const Array b = unsqueeze(x[1], ops::axis_range(0, rank - x[1].rank()));
  const Shape counts = a.shape();
  for (int axis = 0; axis < rank; ++axis) a = repeat_each(a, axis, b.size(axis));
  return rounded(a * tile(b, counts), x.dtype);
}

/// Without an axis, it takes the first of size 3.
Datum cross(const Call& c) {
  const Shape shape = broadcast_shapes(c.graph(), c.tensor(0).shape(), c.tensor(1).shape());
  const Array a = broadcast_to(c.tensor(0), shape);
  const Array b = broadcast_to(c.tensor(1), shape);
  const std::int64_t axis = c.integer_or(2, std::ranges::find(shape, Expr(3)) - shape.begin());
  c.graph().require_equal(a.size(axis), 3, "a cross product needs three components");
  return like_input(c, roll(a, axis, -1) * roll(b, axis, 1) - roll(a, axis, 1) * roll(b, axis, -1));
}

Datum chain(const Call& c) {
  const std::vector<Array> factors = common_tensors(c, 0);
  Array product = factors[0];
  for (const Array& factor : std::span(factors).subspan(1)) product = matmul(product, factor, factor.dtype());
  return product;
}

/// Reads the operands `a, b, scale_a, scale_b, bias, scale_result, out_dtype`.
Datum scaled_product(const Call& c) {
  require_ranks(c.tensor(0), c.tensor(1), 2, 2);
  if (c.has(5)) fail("a scale for the result is not supported");
  const Array product = matmul(c.tensor(0), c.tensor(1), DType::F32) * c.tensor(2) * c.tensor(3);
  return rounded(c.has(4) ? product + c.tensor(4) : product, dtype_operand(c, 6, c.tensor(0).dtype()));
}

}  // namespace

Rules product_rules() {
  return {
      {"aten.matmul aten.linalg_matmul", 2,
       [](const Call& c) { return matmul(c.tensor(0), c.tensor(1), first_product_dtype(c)); }},
      {"aten.dot aten.vdot", 2, product_of_ranks<1>},
      {"aten.mv", 2, product_of_ranks<2, 1>},
      {"aten.mm aten.mm.dtype", {2, 3}, product_of_ranks<2>},
      {"aten.bmm aten.bmm.dtype", {2, 3}, product_of_ranks<3>},
      {"aten.addmv", 5, add_product<2, 1>},
      {"aten.addmm", 5, add_product<2>},
      {"aten.baddbmm", 5, add_product<3>},
      {"aten.addbmm", 5, add_summed_products},
      {"aten.addr", 5, add_outer_product},
      {"aten.linear", 3,
       [](const Call& c) {
         return linear(c.tensor(0), c.tensor(1), c.optional_tensor(2), first_product_dtype(c));
       }},
      {"aten.bilinear", 4, bilinear},
      {"aten.linalg_multi_dot aten.chain_matmul", 1, chain},

      // The third operand of `einsum` suggests an order.
      {"aten.einsum", {2, 3}, einsum},
      {"aten.tensordot", 4, [](const Call& c) { return contract_axes(c, c.integers(2), c.integers(3)); }},
      {"aten.inner", 2, inner},
      {"aten.outer aten.ger", 2,
       [](const Call& c) { return c.as("aten.mul.Tensor", {unsqueeze(c.tensor(0), {1}), c[1]}); }},
      {"aten.linalg_vecdot", 3,
       [](const Call& c) {
         return like_input(c, sum(with_an_axis(c.tensor(0) * c.tensor(1)), {{c.integer(2)}, false}));
       }},
      {"aten.kron", 2, kronecker},
      {"aten.cross aten.linalg_cross", 3, cross},

      {"aten._int_mm", 2, [](const Call& c) { return matmul(c.tensor(0), c.tensor(1), DType::I32); }},
      {"aten._weight_int8pack_mm", 3,
       [](const Call& c) {
         const Array x = float_tensor(c, 0);
         return like_input(c, linear(x, convert(c.tensor(1), x.dtype()), {}, DType::F32) * c.tensor(2));
       }},
      {"aten._scaled_mm", 8, scaled_product},
  };
}

}  // namespace tidemill::frontend::torch
