// Padding, resizing and sampling.

#include <algorithm>
#include <cmath>

#include "frontend/torch/operands.h"
#include "frontend/torch/rules.h"
#include "ops/gradients.h"
#include "ops/products.h"
#include "ops/sampling.h"

namespace tidemill::frontend::torch {
namespace {

using ops::Alignment;
using ops::Extension;
using ops::Interpolation;

/// Operand 1 has a pair for each axis, from the last one back.
std::vector<ops::Padding> paddings(const Call& c) {
  const Shape amounts = c.sizes(1);
  if (amounts.size() % 2 != 0) fail("the paddings do not come in pairs");
  std::vector<ops::Padding> pairs;
  for (std::size_t i = amounts.size(); i > 0; i -= 2) pairs.push_back({amounts[i - 2], amounts[i - 1]});
  return pairs;
}

Datum pad_with_value(const Call& c, int value_at) {
  const Array x = c.tensor(0);
  if (!c.has(value_at)) return pad(x, paddings(c), 0.0);
  const Array value = as_array(c.graph(), c[value_at], x.dtype());
  if (value.uniform()) return pad(x, paddings(c), value.value()->number);
  return like_input(c, where(pad(ops::full(c.graph(), DType::Bool, 1.0, x.shape()), paddings(c), 0.0),
                             pad(x, paddings(c), 0.0), value));
}

template <Extension extension>
Datum pad_with_itself(const Call& c) {
  Array x = c.tensor(0);
  std::vector<ops::Padding> amounts = paddings(c);
  // What wraps around is what a negative amount has left.
  if (extension == Extension::Wrap) {
    std::vector<ops::Padding> crops;
    for (ops::Padding& amount : amounts) {
      crops.push_back({min(amount.before, 0), min(amount.after, 0)});
      amount = {max(amount.before, 0), max(amount.after, 0)};
    }
    x = pad(x, crops, 0.0);
  }
  return extend(x, amounts, extension);
}

Datum pad_by_mode(const Call& c) {
  if (c.text(2) == "constant") return pad_with_value(c, 3);
  if (c.text(2) == "reflect") return pad_with_itself<Extension::Reflect>(c);
  if (c.text(2) == "replicate") return pad_with_itself<Extension::Replicate>(c);
  if (c.text(2) == "circular") return pad_with_itself<Extension::Wrap>(c);
  fail("the mode `{}` is not known", c.text(2));
}

/// A scale that is a short binary fraction keeps a dynamic size an expression.
Expr scaled_size(const Call& c, const Expr& size, double scale) {
  constexpr std::int64_t kDenominator = 1024;
  if (const double numerator = scale * kDenominator;
      numerator == std::floor(numerator) && std::abs(numerator) < 0x1p20)
    return size * static_cast<std::int64_t>(numerator) / kDenominator;
  return as_size(c, c.as("aten.Int.float", {c.as("aten.mul", {size, scale})}));
}

/// The operands are `self, output_size`, then `align_corners` unless it is Nearest, then the scales. They
/// come one by one, or as a list that stands for the sizes.
template <Interpolation interpolation, Alignment alignment = Alignment::HalfPixel, auto formula = ops::resize>
Datum upsample(const Call& c) {
  Array x = c.tensor(0);
  const int rank = x.rank() - 2;
  const int scales_at = interpolation == Interpolation::Nearest ? 2 : 3;
  const bool aligns_corners = scales_at == 3 && c.flag(2);
  const Call scales(
      c.interpreter(), c.op(),
      c[scales_at].get_if<List>() ? std::span(c.list(scales_at)) : c.operands().subspan(scales_at));
  if (rank < 1 || (c.has(1) ? std::ssize(c.list(1)) : scales.count()) != rank)
    fail("the sizes do not suit {}", x.shape_string());
  for (int i = rank - 1; i >= 0; --i) {
    const std::optional<double> scale = scales.has(i) ? std::optional(scales.real(i)) : std::nullopt;
    const Expr size = c.has(1) ? c.sizes(1)[i] : scaled_size(c, x.size(2 + i), scales.real(i));
    x = formula(x, 2 + i, {size, interpolation, aligns_corners ? Alignment::Corners : alignment, scale});
  }
  const DType dtype = c.tensor(0).dtype();
  if (is_float(dtype) || interpolation == Interpolation::Nearest) return like_input(c, x);
  fail("only floats are interpolated, not {}", name_of(dtype));
}

template <Interpolation interpolation>
constexpr auto antialias = upsample<interpolation, Alignment::HalfPixel, ops::resize_antialiased>;

/// The operands are the gradient and those of `forward`, with the input's shape after the result's.
template <Lowering forward>
Datum upsample_backward(const Call& c) {
  List operands(c.operands().begin() + 1, c.operands().end());
  operands.erase(operands.begin() + 1);
  return linear_gradient(c, c.sizes(2), forward, operands);
}

template <Extension extension>
Datum pad_backward(const Call& c) {
  return linear_gradient(c, c.tensor(1).shape(), pad_with_itself<extension>, c.operands().last(1));
}

/// The grid's last axis holds coordinates from -1 to 1, for the last spatial axis first.
Datum sample_at_grid(const Call& c) {
  const Array x = float_tensor(c, 0);
  const Array grid = float_tensor(c, 1);
  const bool aligns_corners = c.flag(4);
  if (std::min(c.integer(2), c.integer(3)) < 0 || std::max(c.integer(2), c.integer(3)) > 2)
    fail("a mode is not known");
  c.graph().require_equal(grid.size(-1), x.rank() - 2, "the grid does not have a coordinate for each axis");
  std::vector<Array> coordinates;
  for (int axis = 2; axis < x.rank(); ++axis) {
    const Array size = count_beside(x.size(axis), grid);
    const Array shifted = select(grid, -1, x.rank() - 1 - axis) + 1;
    coordinates.push_back(aligns_corners ? shifted * ((size - 1) / 2) : shifted * (size / 2) - 0.5);
  }
  const Interpolation interpolations[] = {Interpolation::Linear, Interpolation::Nearest,
                                          Interpolation::Cubic};
  const ops::Border borders[] = {ops::Border::Constant, ops::Border::Clamp,
                                 aligns_corners ? ops::Border::MirrorAtCentres : ops::Border::MirrorAtEdges};
  return like_input(c, sample_grid(x, coordinates, interpolations[c.integer(2)], borders[c.integer(3)]));
}

Datum sample_at_grid_backward(const Call& c) {
  const auto by_operand = [&](int i) {
    return pull_back(float_tensor(c, 0), float_tensor(c, 1 + i), [&](Array x) {
      List operands(c.operands().begin() + 1, c.operands().end());
      operands[i] = x;
      return stored_form(sample_at_grid({c.interpreter(), c.op(), operands}));
    });
  };
  return wanted_gradients(c, {by_operand(0), by_operand(1)});
}

Datum affine_grid(const Call& c) {
  const Array matrices = float_tensor(c, 0);
  const Shape sizes = c.sizes(1);
  if (sizes.size() < 3) fail("{} is not the shape of images", c.graph().str(sizes));
  const Shape points(sizes.begin() + 2, sizes.end());
  const DType dtype = ops::working_type(matrices.dtype());
  std::vector<Array> columns{ops::full(c.graph(), dtype, 1.0, points)};
  for (int axis = 0; axis < std::ssize(points); ++axis) {
    const Expr& size = points[axis];
    const Array offsets = ops::positions(c.graph(), dtype, 2 * Expr::axis(axis, size) + 1 - size, points);
    columns.insert(columns.begin(), offsets / count_beside(c.flag(2) ? max(size - 1, 1) : size, matrices));
  }
  return split_axis(contract(merge_axes(stack(columns, -1), 0, -2), matrices, matrices.dtype()), 1, points);
}

}  // namespace

Rules image_rules() {
  using enum Interpolation;
  return {
      {"aten.pad", 4, pad_by_mode},
      {"aten.constant_pad_nd", 3, [](const Call& c) { return pad_with_value(c, 2); }},
      {"aten.reflection_pad1d aten.reflection_pad2d aten.reflection_pad3d", 2,
       pad_with_itself<Extension::Reflect>},
      {"aten.replication_pad1d aten.replication_pad2d aten.replication_pad3d", 2,
       pad_with_itself<Extension::Replicate>},
      {"aten._pad_circular", 2, pad_with_itself<Extension::Wrap>},

      {"aten.upsample_nearest1d aten.upsample_nearest2d aten.upsample_nearest3d aten.upsample_nearest1d.vec "
       "aten.upsample_nearest2d.vec aten.upsample_nearest3d.vec",
       {3, 5},
       upsample<Nearest, Alignment::Origin>},
      {"aten._upsample_nearest_exact1d aten._upsample_nearest_exact2d aten._upsample_nearest_exact3d "
       "aten._upsample_nearest_exact1d.vec aten._upsample_nearest_exact2d.vec "
       "aten._upsample_nearest_exact3d.vec",
       {3, 5},
       upsample<Nearest>},
      {"aten.upsample_linear1d aten.upsample_bilinear2d aten.upsample_trilinear3d aten.upsample_linear1d.vec "
       "aten.upsample_bilinear2d.vec aten.upsample_trilinear3d.vec",
       {4, 6},
       upsample<Linear>},
      {"aten.upsample_bicubic2d aten.upsample_bicubic2d.vec", {4, 5}, upsample<Cubic>},
      {"aten._upsample_bilinear2d_aa aten._upsample_bilinear2d_aa.vec", {4, 5}, antialias<Linear>},
      {"aten._upsample_bicubic2d_aa aten._upsample_bicubic2d_aa.vec", {4, 5}, antialias<Cubic>},

      {"aten.grid_sampler aten.grid_sampler_2d aten.grid_sampler_3d", 5, sample_at_grid},
      {"aten.affine_grid_generator", 3, affine_grid},

      {"aten.reflection_pad1d_backward aten.reflection_pad2d_backward aten.reflection_pad3d_backward", 3,
       pad_backward<Extension::Reflect>},
      {"aten.replication_pad1d_backward aten.replication_pad2d_backward aten.replication_pad3d_backward", 3,
       pad_backward<Extension::Replicate>},
      {"aten.upsample_nearest1d_backward aten.upsample_nearest2d_backward aten.upsample_nearest3d_backward",
       {4, 6},
       upsample_backward<upsample<Nearest, Alignment::Origin>>},
      {"aten._upsample_nearest_exact1d_backward aten._upsample_nearest_exact2d_backward "
       "aten._upsample_nearest_exact3d_backward",
       {4, 6},
       upsample_backward<upsample<Nearest>>},
      {"aten.upsample_linear1d_backward aten.upsample_bilinear2d_backward aten.upsample_trilinear3d_backward",
       {5, 7},
       upsample_backward<upsample<Linear>>},
      {"aten.upsample_bicubic2d_backward", 6, upsample_backward<upsample<Cubic>>},
      {"aten._upsample_bilinear2d_aa_backward", 6, upsample_backward<antialias<Linear>>},
      {"aten._upsample_bicubic2d_aa_backward", 6, upsample_backward<antialias<Cubic>>},
      {"aten.grid_sampler_2d_backward aten.grid_sampler_3d_backward", {6, 7}, sample_at_grid_backward},
  };
}

}  // namespace tidemill::frontend::torch
