// Convolutions, their gradients, and the windows that they are made of.

#include "ops/convolution.h"

#include "frontend/torch/operands.h"
#include "frontend/torch/rules.h"
#include "ops/einsum.h"
#include "ops/pooling.h"

namespace tidemill::frontend::torch {
namespace {

using Sweeps = std::vector<ops::Sweep>;

Shape kernel_of(Array weight) {
  if (weight.rank() < 3) fail("{} is not a kernel", weight.shape_string());
  return {weight.shape().begin() + 2, weight.shape().end()};
}

/// The padding may be the word `valid` or `same`.
Sweeps read_sweeps(const Call& c, const Shape& kernel, int stride_at, int padding_at, int dilation_at) {
  const int rank = static_cast<int>(kernel.size());
  const bool is_named = c[padding_at].get_if<std::string_view>() != nullptr;
  if (is_named && c.text(padding_at) != "valid" && c.text(padding_at) != "same")
    fail("the padding `{}` is not known", c.text(padding_at));
  const auto strides = per_axis(c, stride_at, rank);
  const auto paddings = is_named ? Axes(rank) : per_axis(c, padding_at, rank);
  const auto dilations = per_axis(c, dilation_at, rank);
  Sweeps sweeps;
  for (int i = 0; i < rank; ++i) {
    if (paddings[i] < 0) fail("the padding is negative");
    ops::Sweep& sweep = sweeps.emplace_back(ops::Sweep{strides[i], dilations[i], {paddings[i], paddings[i]}});
    if (is_named && c.text(padding_at) == "same")
      sweep.padding = {(sweep.reach(kernel[i]) - 1) / 2, sweep.reach(kernel[i]) / 2};
  }
  return sweeps;
}

/// The batch axis is optional.
Array run_convolution(const Call& c, decltype(ops::convolve) formula, const Sweeps& sweeps,
                      std::int64_t groups) {
  const Array x = c.tensor(0);
  const Array weight = c.tensor(1);
  const Axes missing = x.rank() + 1 == weight.rank() ? Axes{0} : Axes();
  return squeeze(formula(unsqueeze(x, missing), weight, c.optional_tensor(2), sweeps, groups,
                         product_dtype(c, x, weight)),
                 missing);
}

Datum forward_convolution(const Call& c, int groups_at) {
  return run_convolution(c, ops::convolve, read_sweeps(c, kernel_of(c.tensor(1)), 3, 4, 5),
                         c.integer(groups_at));
}

Datum transposed_convolution(const Call& c, int dilation_at, int output_padding_at, int groups_at) {
  Sweeps sweeps = read_sweeps(c, kernel_of(c.tensor(1)), 3, 4, dilation_at);
  const auto extra = per_axis(c, output_padding_at, static_cast<int>(sweeps.size()));
  for (std::size_t i = 0; i < sweeps.size(); ++i)
    sweeps[i].padding.after = sweeps[i].padding.after - extra[i];
  return run_convolution(c, ops::convolve_transposed, sweeps, c.integer(groups_at));
}

/// The gradient by the kernel of a convolution of `x`.
Array kernel_gradient(Array gradient, Array x, Array weight, const Sweeps& sweeps, std::int64_t groups) {
  const Shape kernel = kernel_of(weight);
  const Expr places = element_count(kernel_of(gradient));
  const Array windows = window_elements(x, sliding_windows(x, kernel, sweeps), 0.0);
  return reshape(
      ops::einsum("ngop,ngcpk->gock",
                  {reshape(gradient, {x.size(0), groups, weight.size(0) / groups, places}),
                   reshape(windows, {x.size(0), groups, weight.size(1), places, element_count(kernel)})},
                  weight.dtype()),
      weight.shape());
}

Datum convolution_backward(const Call& c) {
  const Array gradient = float_tensor(c, 0);
  const Array x = float_tensor(c, 1);
  const Array weight = float_tensor(c, 2);
  const std::int64_t groups = c.integer(9);
  const Sweeps sweeps = read_sweeps(c, kernel_of(weight), 4, 5, 6);
  Axes summed = ops::axis_range(2, gradient.rank());
  summed.push_back(0);
  const Array by_bias = sum(gradient, {summed, false});
  if (c.flag(7)) {
    const Array by_input = convolve(gradient, weight, {}, sweeps, groups, x.dtype());
    return wanted_gradients(c, {by_input, kernel_gradient(x, gradient, weight, sweeps, groups), by_bias});
  }
  // The end of the input that no window reached has a gradient too.
  Sweeps back = sweeps;
  for (int i = 0; i < std::ssize(back); ++i) {
    const Expr covered = (gradient.size(2 + i) - 1) * back[i].stride + back[i].reach(weight.size(2 + i));
    back[i].padding.after = covered - back[i].padding.before - x.size(2 + i);
  }
  const Array by_input = convolve_transposed(gradient, weight, {}, back, groups, x.dtype());
  return wanted_gradients(c, {by_input, kernel_gradient(gradient, x, weight, sweeps, groups), by_bias});
}

/// Reads the operands `kernel_size, dilation, padding, stride` from position `i`.
ops::Windows patches(const Call& c, Array image, int i) {
  const Axes sizes = per_axis(c, i, 2);
  const Shape kernel(sizes.begin(), sizes.end());
  return sliding_windows(image, kernel, read_sweeps(c, kernel, i + 3, i + 2, i + 1));
}

Datum image_to_columns(const Call& c) {
  const Array elements = window_elements(c.tensor(0), patches(c, c.tensor(0), 1), 0.0);
  return merge_axes(transpose(merge_axes(merge_axes(elements, -2, -1), -3, -2), -1, -2), -3, -2);
}

Datum columns_to_image(const Call& c) {
  const Shape sizes = c.sizes(1);
  const ops::Windows windows = patches(c, ops::full(c.graph(), DType::Bool, 0.0, sizes), 2);
  const Shape taps{windows[0].taps, windows[1].taps};
  const Array columns = transpose(
      split_axis(c.tensor(0), -2, {c.tensor(0).size(-2) / element_count(taps), element_count(taps)}), -1, -2);
  return like_input(
      c, add_into_windows(split_axis(split_axis(columns, -2, {windows[0].count, windows[1].count}), -1, taps),
                          windows, sizes));
}

}  // namespace

Rules convolution_rules() {
  return {
      // `_convolution` has up to four more operands, which steer cuDNN.
      {"aten.convolution aten.convolution_overrideable aten._convolution aten._convolution.deprecated",
       {9, 13},
       [](const Call& c) {
         return c.flag(6) ? transposed_convolution(c, 5, 7, 8) : forward_convolution(c, 8);
       }},
      {"aten.conv1d aten.conv2d aten.conv3d aten.conv1d.padding aten.conv2d.padding aten.conv3d.padding", 7,
       [](const Call& c) { return forward_convolution(c, 6); }},
      {"aten.conv_transpose1d aten.conv_transpose2d.input aten.conv_transpose3d.input", 8,
       [](const Call& c) { return transposed_convolution(c, 7, 5, 6); }},
      {"aten.convolution_backward", 11, convolution_backward},
      {"aten.im2col", 5, image_to_columns},
      {"aten.col2im", 6, columns_to_image},
  };
}

}  // namespace tidemill::frontend::torch
