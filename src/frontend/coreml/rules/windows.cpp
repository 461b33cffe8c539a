// Convolutions and pooling, which place their windows by the same rules.

#include <algorithm>
#include <cctype>

#include "frontend/coreml/rules.h"
#include "ops/arithmetic.h"
#include "ops/pooling.h"
#include "ops/quantization.h"

namespace tidemill::frontend::coreml {
namespace {

struct Geometry {
  /// They are padded only if the padding is `custom`.
  std::vector<ops::Sweep> sweeps;
  bool same;
  bool extra_goes_before;

  /// Splits the padding of a `same` op between the two ends.
  ops::Padding balance(const Expr& total) const {
    const Expr before = (max(total, 0) + (extra_goes_before ? 1 : 0)) / 2;
    return {before, total - before};
  }
};

Geometry read_geometry(const Call& c) {
  const int rank = c.tensor("x").rank() - 2;
  if (rank < 1) fail("`x` must have a spatial axis");
  std::string type = c.text("pad_type", "valid");
  std::ranges::transform(type, type.begin(), [](unsigned char letter) { return std::tolower(letter); });
  Geometry geometry{.same = type == "same" || type == "same_lower",
                    .extra_goes_before = type == "same_lower"};
  if (!geometry.same && type != "valid" && type != "custom") fail("the pad_type `{}` is not known", type);
  const auto strides = c.integers("strides", rank, 1);
  const auto dilations = c.integers("dilations", rank, 1);
  const auto pad = type == "custom" ? c.integers("pad", 2 * std::int64_t{rank}, 0)
                                    : std::vector<std::int64_t>(2 * strides.size());
  c.ignore("pad");
  for (std::size_t i = 0; i < strides.size(); ++i) {
    if (strides[i] < 1) fail("strides must be positive");
    geometry.sweeps.push_back({strides[i], dilations[i], {pad[2 * i], pad[2 * i + 1]}});
  }
  return geometry;
}

/// `kernel` ends with the spatial sizes.
std::vector<ops::Sweep> padded_sweeps(const Call& c, const Shape& kernel) {
  const Array x = c.tensor("x");
  Geometry geometry = read_geometry(c);
  for (int back = 1; geometry.same && back <= std::ssize(geometry.sweeps) && back <= std::ssize(kernel);
       ++back) {
    ops::Sweep& sweep = geometry.sweeps.end()[-back];
    const Expr last_start = (ceil_div(x.size(-back), sweep.stride) - 1) * sweep.stride;
    sweep.padding = geometry.balance(max(last_start + sweep.reach(kernel.end()[-back]) - x.size(-back), 0));
  }
  return geometry.sweeps;
}

Array convolve_with(const Call& c, Array weight) {
  const Array x = c.tensor("x");
  return convolve(x, weight, c.optional_tensor("bias"), padded_sweeps(c, weight.shape()),
                  c.integer("groups", 1), x.dtype());
}

Results conv_quantized(const Call& c) {
  // Its other type, `lut`, has no argument that could hold the table.
  c.choice<bool>("quantization_type", {}, {{"linear", true}});
  c.ignore("nbits");
  const Array codes = c.tensor("weight");
  const Array scaled = dequantize(codes, per_channel(c.tensor("quant_scale"), codes, 0), {});
  return {convolve_with(c, scaled + per_channel(c.tensor("quant_bias"), codes, 0))};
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

ops::Windows windows(const Call& c) {
  const Shape kernel = c.sizes("kernel_sizes");
  return sliding_windows(c.tensor("x"), kernel, padded_sweeps(c, kernel), c.flag("ceil_mode"));
}

Results avg_pool(const Call& c) {
  return like_x(c, average_pool(c.tensor("x"), windows(c), !c.flag("exclude_padding_from_average")));
}

Results local_response_norm(const Call& c) {
  const Array x = c.tensor("x");
  const std::int64_t size = c.positive("size");
  const Array squares = transpose(square(x), 1, -1);
  const ops::Windows around = sliding_windows(squares, {size}, {{.padding = {size / 2, (size - 1) / 2}}});
  const Array energy = transpose(average_pool(squares, around, true), 1, -1);
  const Array exponent = ops::full(c.graph(), DType::F32, c.real("beta", 0.75));
  return like_x(c, x / pow(c.real("k", 1) + c.real("alpha", 1e-4) * energy, exponent));
}

}  // namespace

Rules window_rules() {
  return {
      {"conv", [](const Call& c) { return convolve_with(c, c.tensor("weight")); }},
      {"conv_quantized", conv_quantized},
      {"conv_transpose", conv_transpose},
      {"avg_pool", avg_pool},
      {"max_pool", [](const Call& c) { return max_pool(c.tensor("x"), windows(c)); }},
      {"l2_pool", [](const Call& c) { return like_x(c, sqrt(sum_pool(square(c.tensor("x")), windows(c)))); }},
      {"local_response_norm", local_response_norm},
  };
}

}  // namespace tidemill::frontend::coreml
