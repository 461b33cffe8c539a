// Matrix products, convolutions and attention.

#include "ops/products.h"

#include <limits>

#include "frontend/coreml/rules.h"
#include "ops/attention.h"
#include "ops/convolution.h"
#include "support/error.h"

namespace tidemill::frontend::coreml {
namespace {

Results matmul(const Call& c) {
  const auto factor = [&](std::string_view key, std::string_view transposed) {
    const Array x = c.tensor(key);
    return c.flag(transposed) && x.rank() > 1 ? transpose(x, -1, -2) : x;
  };
  const Array x = factor("x", "transpose_x");
  const Array y = factor("y", "transpose_y");
  // Since iOS 17 a constant may have another type than the variable, whose type the result takes.
  return {matmul(x, y, y.dtype() == c.declared_dtype() ? y.dtype() : x.dtype())};
}

Results linear(const Call& c) {
  return {linear(c.tensor("x"), c.tensor("weight"), c.optional_tensor("bias"), c.tensor("x").dtype())};
}

struct Geometry {
  /// They are padded only if the padding is `custom`.
  std::vector<ops::Sweep> sweeps;
  bool same;
  bool extra_goes_before;

  /// Splits the padding of a `same` convolution between the two ends.
  ops::Padding balance(const Expr& total) const {
    const Expr before = (max(total, 0) + (extra_goes_before ? 1 : 0)) / 2;
    return {before, total - before};
  }
};

Geometry read_geometry(const Call& c) {
  const int rank = c.tensor("x").rank() - 2;
  if (rank < 1) fail("`x` must have a spatial axis");
  const std::string type = c.text("pad_type", "valid");
  Geometry geometry{.same = type == "same" || type == "same_lower",
                    .extra_goes_before = type == "same_lower"};
  if (!geometry.same && type != "valid" && type != "custom") fail("the pad_type `{}` is not known", type);
  const auto strides = c.integers("strides", rank, 1);
  const auto dilations = c.integers("dilations", rank, 1);
  const auto pad = c.integers("pad", 2 * std::int64_t{rank}, 0);
  for (std::size_t i = 0; i < strides.size(); ++i) {
    if (strides[i] < 1) fail("strides must be positive");
    geometry.sweeps.push_back({strides[i], dilations[i],
                               type == "custom" ? ops::Padding{pad[2 * i], pad[2 * i + 1]} : ops::Padding()});
  }
  return geometry;
}

Results conv(const Call& c) {
  const Array x = c.tensor("x");
  const Array weight = c.tensor("weight");
  Geometry geometry = read_geometry(c);
  for (int axis = 2; geometry.same && axis < x.rank(); ++axis) {
    ops::Sweep& sweep = geometry.sweeps[axis - 2];
    const Expr last_start = (ceil_div(x.size(axis), sweep.stride) - 1) * sweep.stride;
    sweep.padding = geometry.balance(max(last_start + sweep.reach(weight.size(axis)) - x.size(axis), 0));
  }
  return {convolve(x, weight, c.optional_tensor("bias"), geometry.sweeps, c.integer("groups", 1), x.dtype())};
}

Results conv_transpose(const Call& c) {
  const Array x = c.tensor("x");
  const Array weight = c.tensor("weight");
  Geometry geometry = read_geometry(c);
  const Shape wanted = c.has("output_shape") ? c.sizes("output_shape") : Shape();
  if (!wanted.empty() && std::ssize(wanted) != x.rank())
    fail("`output_shape` must have {} elements", x.rank());
  for (int axis = 2; (geometry.same || !wanted.empty()) && axis < x.rank(); ++axis) {
    ops::Sweep& sweep = geometry.sweeps[axis - 2];
    const Expr whole = (x.size(axis) - 1) * sweep.stride + sweep.reach(weight.size(axis));
    const Expr surplus = whole - (wanted.empty() ? x.size(axis) * sweep.stride : wanted[axis]);
    sweep.padding = geometry.same ? geometry.balance(surplus)
                                  : ops::Padding{sweep.padding.before, surplus - sweep.padding.before};
  }
  return {convolve_transposed(x, weight, c.optional_tensor("bias"), geometry.sweeps, c.integer("groups", 1),
                              x.dtype())};
}

Results attention(const Call& c) {
  const ops::Attention attention{.queries = c.tensor("query"),
                                 .keys = c.tensor("key"),
                                 .values = c.tensor("value"),
                                 .mask = c.optional_tensor("attn_mask"),
                                 .masked_row = std::numeric_limits<double>::quiet_NaN()};
  return {attend(attention, attention.queries.dtype())};
}

}  // namespace

Rules product_rules() {
  return {
      {"matmul", matmul},
      {"linear", linear},
      {"conv", conv},
      {"conv_transpose", conv_transpose},
      {"scaled_dot_product_attention", attention},
  };
}

}  // namespace tidemill::frontend::coreml
