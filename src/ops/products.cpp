#include "ops/products.h"

#include <algorithm>
#include <bit>

#include "ops/reductions.h"
#include "ops/views.h"
#include "support/error.h"

namespace tidemill::ops {
namespace {

/// Reports a mismatch with the shapes that the program has, before they are rearranged.
void require_inner_sizes(Array a, Array b, std::int64_t inner_axis_of_b) {
  if (a.rank() == 0 || b.rank() == 0) fail("cannot multiply {} by {}", a.shape_string(), b.shape_string());
  const Expr gap = a.size(-1) - b.size(inner_axis_of_b);
  if (gap.is_constant() && gap != 0)
    fail("inner sizes differ: {} and {}", a.shape_string(), b.shape_string());
}

/// contract(), where a vector counts as one row and leaves no axis in the result.
Array contract_vectors_too(Array a, Array b, DType dtype) {
  Axes added;
  if (a.rank() == 1) added.push_back(-2);
  if (b.rank() == 1) added.push_back(-1);
  const auto as_matrix = [](Array x) { return x.rank() == 1 ? unsqueeze(x, {0}) : x; };
  return squeeze(contract(as_matrix(a), as_matrix(b), dtype), added);
}

/// The greatest magnitude in an integer array whose elements are those of an 8-bit one. Otherwise 0.
std::int64_t byte_magnitude(ir::Value x) {
  while ((x->kind == ir::Kind::Reindex && (!x->padded || x->number == ir::Number(std::int64_t{0}))) ||
         (x->is(ir::Op::Cast) && is_signed_integer(x->dtype) &&
          size_of(x->dtype) > size_of(x->operands[0]->dtype))) {
    x = x->operands[0];
  }
  return x->dtype == DType::I8 ? 128 : x->dtype == DType::U8 ? 255 : 0;
}

/// bf16 holds every byte and f32 every integer up to 2^24, so the float kernels give short sums exactly.
Array contract_bytes(Array a, Array b, std::int64_t largest_product, DType dtype) {
  const auto most_terms =
      static_cast<std::int64_t>(std::bit_floor<std::uint64_t>((1 << 24) / largest_product));
  const Expr parts = max(ceil_div(a.size(-1), most_terms), 1);
  const Expr terms = a.size(-1).is_constant() ? ceil_div(a.size(-1), parts) : most_terms;
  const auto in_parts = [&](Array x) {
    const Array padded =
        pad(cast(x, DType::BF16), std::vector<Padding>{{0, parts * terms - x.size(-1)}}, 0.0);
    return transpose(split_axis(padded, -1, {parts, terms}), -2, -3);
  };
  return sum(cast(contract(in_parts(a), in_parts(b), DType::F32), dtype), {{-3}, false});
}

std::vector<int> joined(const std::vector<std::vector<int>>& groups) {
  std::vector<int> labels;
  for (const std::vector<int>& group : groups) labels.insert(labels.end(), group.begin(), group.end());
  return labels;
}

Shape sizes_of(const std::vector<int>& labels, const Shape& sizes) {
  Shape shape;
  for (const int label : labels) shape.push_back(sizes[label]);
  return shape;
}

int place_of(int label, const std::vector<int>& labels) {
  const auto found = std::ranges::find(labels, label);
  if (found == labels.end()) fail("dimension {} has no role in the product", label);
  return static_cast<int>(found - labels.begin());
}

}  // namespace

Shape batch_shape(Array matrices) {
  if (matrices.rank() < 2) fail("expected matrices, not {}", matrices.shape_string());
  return {matrices.shape().begin(), matrices.shape().end() - 2};
}

Array broadcast_batch(Array matrices, Shape batch) {
  batch.insert(batch.end(), {matrices.size(-2), matrices.size(-1)});
  return broadcast_to(matrices, batch);
}

Array contract(Array a, Array b, DType dtype) {
  const Shape batch = broadcast_shapes(a.graph(), batch_shape(a), batch_shape(b));
  if (!is_float(dtype)) {
    a.graph().require_equal(a.size(-1), b.size(-1), "inner sizes differ");
    const std::int64_t largest_product = byte_magnitude(a.value()) * byte_magnitude(b.value());
    if (largest_product > 0 && is_integer(dtype)) return contract_bytes(a, b, largest_product, dtype);
    const Array products = unsqueeze(convert(a, dtype), {-2}) * unsqueeze(convert(b, dtype), {-3});
    return sum(products, {{-1}, false});
  }
  return a.with(
      a.graph().contract(broadcast_batch(a, batch).value(), broadcast_batch(b, batch).value(), dtype));
}

Array matmul(Array a, Array b, DType dtype) {
  require_inner_sizes(a, b, b.rank() == 1 ? 0 : -2);
  return contract_vectors_too(a, b.rank() == 1 ? b : transpose(b, -1, -2), dtype);
}

Array linear(Array x, Array weight, Array bias, DType dtype) {
  require_inner_sizes(x, weight, -1);
  if (!bias) return contract_vectors_too(x, weight, dtype);
  const Array product = contract_vectors_too(x, weight, working_type(dtype));
  return rounded(product + broadcast_to(bias, product.shape()), dtype);
}

Shape label_sizes(const std::vector<Labelled>& operands) {
  Shape sizes;
  std::vector<int> seen;
  for (const auto& [array, labels] : operands) {
    if (std::ssize(labels) != array.rank()) fail("{} indices for {}", labels.size(), array.shape_string());
    for (int axis = 0; axis < array.rank(); ++axis) {
      const int label = labels[axis];
      if (label >= std::ssize(sizes)) sizes.resize(label + 1, 1);
      if (std::ranges::count(seen, label) > 0) {
        array.graph().require_equal(sizes[label], array.size(axis), "the operands' sizes differ");
      } else {
        sizes[label] = array.size(axis);
        seen.push_back(label);
      }
    }
  }
  return sizes;
}

Array group_labels(const Labelled& x, const std::vector<std::vector<int>>& groups, const Shape& sizes) {
  const std::vector<int> order = joined(groups);
  Index map;
  for (const int label : x.labels) {
    const int axis = place_of(label, order);
    map.push_back(Expr::axis(axis, sizes[label]));
  }
  Shape grouped;
  for (const std::vector<int>& group : groups) grouped.push_back(element_count(sizes_of(group, sizes)));
  return reshape(reindex(x.array, sizes_of(order, sizes), std::move(map)), std::move(grouped));
}

Array ungroup_labels(Array x, const std::vector<std::vector<int>>& groups, const Shape& sizes,
                     const std::vector<int>& labels) {
  const std::vector<int> order = joined(groups);
  Axes permutation;
  for (const int label : labels) permutation.push_back(place_of(label, order));
  return permute(reshape(x, sizes_of(order, sizes)), permutation);
}

Array einsum(const Labelled& a, const Labelled& b, const std::vector<int>& result, DType dtype) {
  const Shape sizes = label_sizes({a, b});
  std::vector<int> batch, rows, columns, inner;
  for (int label = 0; label < std::ssize(sizes); ++label) {
    const bool in_a = std::ranges::count(a.labels, label) > 0;
    const bool in_b = std::ranges::count(b.labels, label) > 0;
    if (!in_a && !in_b) continue;
    const bool kept = std::ranges::count(result, label) > 0;
    (!kept ? inner : !in_b ? rows : !in_a ? columns : batch).push_back(label);
  }
  const Array product = contract(group_labels(a, {batch, rows, inner}, sizes),
                                 group_labels(b, {batch, columns, inner}, sizes), dtype);
  return ungroup_labels(product, {batch, rows, columns}, sizes, result);
}

}  // namespace tidemill::ops
