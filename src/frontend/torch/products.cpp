// Matrix products and convolutions.

#include "ops/products.h"

#include "frontend/torch/rules.h"
#include "frontend/torch/types.h"
#include "ops/arithmetic.h"
#include "ops/convolution.h"
#include "support/error.h"

namespace tidemill::frontend::torch {
namespace {

/// PyTorch wants one type, but exporters multiply fp8 by other floats, and declare what comes of it.
DType product_dtype(const Call& c, Array a, Array b) {
  if (is_fp8(a.dtype()) || is_fp8(b.dtype())) return c.declared_dtype().value_or(DType::F32);
  if (a.dtype() != b.dtype()) fail("element types differ: {} and {}", name_of(a.dtype()), name_of(b.dtype()));
  return a.dtype();
}

void require_rank(Array a, Array b, int rank) {
  if (a.rank() != rank || b.rank() != rank)
    fail("expected rank {}, not {} and {}", rank, a.shape_string(), b.shape_string());
  if (rank == 3) a.graph().require_equal(a.size(0), b.size(0), "batch sizes differ");
}

Datum matmul(const Call& c) {
  return ops::matmul(c.tensor(0), c.tensor(1), product_dtype(c, c.tensor(0), c.tensor(1)));
}

template <int rank>
Datum matmul_of_rank(const Call& c) {
  require_rank(c.tensor(0), c.tensor(1), rank);
  return matmul(c);
}

/// beta * addend + alpha * (a . b). With a beta of 0, even NaN in the addend goes unread.
template <int rank>
Datum add_product(const Call& c) {
  const Array a = c.tensor(1);
  const Array b = c.tensor(2);
  require_rank(a, b, rank);
  const DType dtype = product_dtype(c, a, b);
  const DType working = ops::working_type(dtype);
  const Array product = ops::matmul(a, b, working) * as_array(c.graph(), c[4], working);
  if (c.real(3) == 0) return rounded(product, dtype);
  return rounded(product + broadcast_to(c.tensor(0) * as_array(c.graph(), c[3], working), product.shape()),
                 dtype);
}

Datum linear(const Call& c) {
  return ops::linear(c.tensor(0), c.tensor(1), c.optional_tensor(2),
                     product_dtype(c, c.tensor(0), c.tensor(1)));
}

/// A list with a number for each spatial axis, or one for all.
std::vector<std::int64_t> per_axis(const Call& c, int i) {
  const int rank = c.tensor(1).rank() - 2;
  std::vector<std::int64_t> values = c.integers(i);
  if (values.size() == 1 && rank > 1) values.resize(rank, values[0]);
  if (std::ssize(values) != rank)
    fail("operand {}: {} numbers do not suit a kernel {}", i, values.size(), c.tensor(1).shape_string());
  return values;
}

/// Reads the operands `stride, padding, dilation`.
std::vector<ops::Sweep> sweeps(const Call& c) {
  const auto strides = per_axis(c, 3);
  const auto paddings = per_axis(c, 4);
  const auto dilations = per_axis(c, 5);
  std::vector<ops::Sweep> result;
  for (std::size_t i = 0; i < strides.size(); ++i) {
    if (paddings[i] < 0) fail("the padding is negative");
    result.push_back({strides[i], dilations[i], {paddings[i], paddings[i]}});
  }
  return result;
}

/// The batch axis is optional.
Array convolve(const Call& c, decltype(ops::convolve) formula, const std::vector<ops::Sweep>& axes,
               std::int64_t groups) {
  const Array x = c.tensor(0);
  const Array weight = c.tensor(1);
  const ops::Axes missing = x.rank() + 1 == weight.rank() ? ops::Axes{0} : ops::Axes();
  return squeeze(
      formula(unsqueeze(x, missing), weight, c.optional_tensor(2), axes, groups, product_dtype(c, x, weight)),
      missing);
}

Datum convolution(const Call& c) {
  std::vector<ops::Sweep> axes = sweeps(c);
  if (!c.flag(6)) return convolve(c, ops::convolve, axes, c.integer(8));
  const std::vector<std::int64_t> output_padding = per_axis(c, 7);
  for (std::size_t i = 0; i < axes.size(); ++i)
    axes[i].padding.after = axes[i].padding.after - output_padding[i];
  return convolve(c, ops::convolve_transposed, axes, c.integer(8));
}

}  // namespace

Rules product_rules() {
  return {
      {"aten.matmul", 2, matmul},
      {"aten.dot", 2, matmul_of_rank<1>},
      {"aten.mm", 2, matmul_of_rank<2>},
      {"aten.bmm", 2, matmul_of_rank<3>},
      {"aten.addmm", 5, add_product<2>},
      {"aten.baddbmm", 5, add_product<3>},
      {"aten.linear", 3, linear},

      // `_convolution` has four more operands, which steer cuDNN.
      {"aten.convolution aten._convolution", {9, 13}, convolution},
      {"aten.conv1d aten.conv2d aten.conv3d", 7,
       [](const Call& c) { return convolve(c, ops::convolve, sweeps(c), c.integer(6)); }},
  };
}

}  // namespace tidemill::frontend::torch
