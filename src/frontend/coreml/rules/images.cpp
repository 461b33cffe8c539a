// Resizing, cropping and warping the last two axes.

#include <cmath>

#include "frontend/coreml/rules.h"
#include "ops/control.h"
#include "ops/indexing.h"
#include "ops/sampling.h"
#include "ops/views.h"

namespace tidemill::frontend::coreml {
namespace {

using ops::Alignment;
using ops::Interpolation;

enum class Sampling : std::uint8_t { Default, StrictCorners, Corners, OffsetCorners, Unaligned };

Sampling sampling_mode(const Call& c) {
  using enum Sampling;
  return c.choice<Sampling>("sampling_mode", "DEFAULT",
                            {{"DEFAULT", Default},
                             {"STRICT_ALIGN_CORNERS", StrictCorners},
                             {"ALIGN_CORNERS", Corners},
                             {"OFFSET_CORNERS", OffsetCorners},
                             {"UNALIGN_CORNERS", Unaligned}});
}

Array real(const Call& c, const Expr& size) { return ops::positions(c.graph(), DType::F32, size); }

/// `count` coordinates from `first` to `last`, along a last axis.
Array sample_points(const Call& c, Sampling mode, Array first, Array last, const Expr& count) {
  const Array index = ops::positions(c.graph(), DType::F32, Expr::axis(0, count), {count});
  const Array span = abs(last - first), points = real(c, count);
  Array distance = index * span / maximum(points - 1, 1);
  if (mode == Sampling::Corners) distance = where(equal(points, 1), span / 2, distance);
  if (mode == Sampling::Default) distance = index * (span + 1) / points;
  if (mode == Sampling::Unaligned) distance = (index + 0.5) * (span + 1) / points - 0.5;
  if (mode == Sampling::OffsetCorners) distance = (index + 0.5) * maximum(span, 1) / points;
  return clamp(first + sign(last - first) * distance, minimum(first, last), maximum(first, last));
}

/// Gives the last axes these sizes.
Results resize_to(const Call& c, const Shape& sizes, Sampling mode,
                  Interpolation interpolation = Interpolation::Linear) {
  Array x = c.tensor("x");
  for (int axis = -1; axis >= -std::ssize(sizes); --axis) {
    const Expr& size = sizes.end()[axis];
    if (mode == Sampling::Corners || mode == Sampling::OffsetCorners) {
      x = interpolate(x, axis, sample_points(c, mode, real(c, 0), real(c, x.size(axis) - 1), size),
                      interpolation);
      continue;
    }
    const Alignment alignment = mode == Sampling::StrictCorners ? Alignment::Corners
                                : mode == Sampling::Unaligned   ? Alignment::HalfPixel
                                                                : Alignment::Origin;
    x = resize(x, axis, {size, interpolation, alignment});
  }
  return like_x(c, x);
}

/// Given a size rather than a scale, Core ML takes the neighbours of the pixels' centres.
Results resize_nearest(const Call& c, const Shape& sizes) {
  return resize_to(c, sizes, Sampling::Unaligned, Interpolation::Nearest);
}

Shape target_sizes(const Call& c) {
  return {c.positive("target_size_height", 1), c.positive("target_size_width", 1)};
}

Expr scaled_size(const Call& c, std::string_view key, int axis) {
  const Expr& size = c.tensor("x").size(axis);
  const double scale = c.real(key, 1);
  if (std::isnan(scale) || scale <= 0 || scale >= kMaxSize) fail("`{}` is out of range", key);
  if (scale == std::floor(scale)) return size * truncate_to_integer(scale);
  // Versions of NumPy round the product differently, so a declared size is believed.
  const DeclaredShape& declared = c.declared_type().shape;
  if (std::ssize(declared) >= -axis && declared.end()[axis] != kDynamic) return declared.end()[axis];
  return measure(cast(real(c, size) * scale, DType::I64), 0);
}

Shape scaled_sizes(const Call& c) {
  return {scaled_size(c, "scale_factor_height", -2), scaled_size(c, "scale_factor_width", -1)};
}

Results upsample_bilinear(const Call& c) {
  const bool corners = c.flag("align_corners", true);
  const bool centres = c.flag("half_pixel_centers", !corners);
  if (corners && centres) fail("`align_corners` and `half_pixel_centers` exclude each other");
  return resize_to(c, scaled_sizes(c),
                   corners   ? Sampling::StrictCorners
                   : centres ? Sampling::Unaligned
                             : Sampling::Default);
}

Results resize(const Call& c) {
  Shape sizes = c.sizes("shape");
  const std::int64_t count = c.integer("resized_dims");
  if (count < 0 || count > std::ssize(sizes)) fail("`resized_dims` is out of range");
  sizes.erase(sizes.begin(), sizes.end() - count);
  for (int axis = -1; axis >= -count; --axis) {
    if (sizes.end()[axis] == 0) sizes.end()[axis] = c.tensor("x").size(axis);
  }
  const Sampling mode = sampling_mode(c);
  if (c.choice<bool>("interpolation_mode", "LINEAR", {{"LINEAR", true}, {"NEAREST_NEIGHBOR", false}}))
    return resize_to(c, sizes, mode);
  if (mode != Sampling::Default) fail("nearest neighbours are defined only for the DEFAULT sampling mode");
  return resize_nearest(c, sizes);
}

Results crop(const Call& c) {
  Array x = c.tensor("x");
  for (const auto& [axis, key] : {std::pair(-2, "crop_height"), {-1, "crop_width"}}) {
    const Shape amounts = c.sizes(key, 2);
    x = slice(x, axis, python_slice(x, axis, amounts[0], x.size(axis) - amounts[1], 1));
  }
  return {x};
}

Array images(const Call& c) {
  const Array x = c.tensor("x");
  if (x.rank() != 4) fail("`x` must be [batch,channels,height,width], not {}", x.shape_string());
  return x;
}

/// Resizes boxes[n, 4] of the images that indices[n] pick.
Array crop_boxes(const Call& c, Array boxes, Array indices) {
  struct Layout {
    bool centred, width_first;
  };
  const auto [centred, width_first] = c.choice<Layout>("box_coordinate_mode", "CORNERS_HEIGHT_FIRST",
                                                       {{"CORNERS_HEIGHT_FIRST", {false, false}},
                                                        {"CORNERS_WIDTH_FIRST", {false, true}},
                                                        {"CENTER_SIZE_HEIGHT_FIRST", {true, false}},
                                                        {"CENTER_SIZE_WIDTH_FIRST", {true, true}}});
  const Array x = images(c);
  boxes = convert(reshape(boxes, {indices.size(0), 4, 1}), DType::F32) * c.real("spatial_scale", 1);
  const Shape grid{indices.size(0), c.positive("target_height", 1), c.positive("target_width", 1)};
  std::vector<Array> coordinates;
  Array inside = ops::full(c.graph(), DType::Bool, 1.0);
  for (int axis = 0; axis < 2; ++axis) {
    const Array last = real(c, x.size(2 + axis) - 1);
    const Array scaled = c.flag("normalized_coordinates") ? boxes * last : boxes;
    const int column = width_first ? 1 - axis : axis;
    const Array a = select(scaled, 1, column), b = select(scaled, 1, column + 2);
    const Array points =
        sample_points(c, sampling_mode(c), centred ? a - b / 2 : a, centred ? a + b / 2 : b, grid[1 + axis]);
    coordinates.push_back(broadcast_to(unsqueeze(points, {2 - axis}), grid));
    inside = inside & greater_equal(coordinates.back(), 0) & less_equal(coordinates.back(), last);
  }
  const Array picked = gather(x, select_slices(x, 0, convert(indices, DType::I64), ops::Negative::Refused));
  return where(unsqueeze(inside, {1}),
               sample_grid(picked, coordinates, Interpolation::Linear, ops::Border::Clamp),
               c.real("pad_value", 0));
}

Results crop_resize(const Call& c) {
  const Array boxes = c.tensor(c.has("roi") ? "roi" : "boxes");
  const Expr& count = boxes.size(0);
  const auto counting = [&](const Expr& end, const Expr& period) {
    return ops::positions(c.graph(), DType::I64, Expr::axis(0, end) % period, {end});
  };
  if (!c.has("roi"))
    return like_x(
        c, crop_boxes(c, boxes, c.has("box_indices") ? c.tensor("box_indices") : counting(count, count)));
  // Before iOS 17, a box starts with its image's index, or else is cut from every image.
  const Array rows = merge_axes(boxes, 1, -1);
  if (rows.size(1) == 5)
    return like_x(c, unsqueeze(crop_boxes(c, slice(rows, 1, {1, 4}), select(rows, 1, 0)), {1}));
  const Expr batch = images(c).size(0);
  return like_x(c, split_axis(crop_boxes(c, repeat_each(rows, 0, batch), counting(count * batch, batch)), 0,
                              {count, batch}));
}

/// The coordinates are [batch, height, width], in the op's own units.
Results warp(const Call& c, Array rows, Array columns) {
  using enum ops::Border;
  const Array x = images(c);
  const auto lowest = c.choice<std::optional<double>>(
      "coordinates_mode", {},
      {{"unnormalized", std::nullopt}, {"normalized_minus_one_to_one", -1}, {"normalized_zero_to_one", 0}});
  const bool corners = c.flag("align_corners");
  const auto in_pixels = [&](Array coordinates, const Expr& size) {
    if (!lowest) return coordinates;
    const Array share = (coordinates - *lowest) / (1 - *lowest);
    return corners ? share * real(c, size - 1) : share * real(c, size) - 0.5;
  };
  return like_x(c, sample_grid(x, {in_pixels(rows, x.size(2)), in_pixels(columns, x.size(3))},
                               c.choice<Interpolation>("sampling_mode", {},
                                                       {{"bilinear", Interpolation::Linear},
                                                        {"nearest", Interpolation::Nearest}}),
                               c.choice<ops::Border>("padding_mode", {},
                                                     {{"constant", Constant},
                                                      {"border", Clamp},
                                                      {"reflection", MirrorAtCentres},
                                                      {"symmetric", MirrorAtEdges}}),
                               c.real("padding_value", 0)));
}

Results resample(const Call& c) {
  const Array pairs = convert(c.tensor("coordinates"), DType::F32);
  if (pairs.rank() != 4 || pairs.size(3) != 2) fail("`coordinates` must be [batch,height,width,2]");
  return warp(c, select(pairs, 3, 1), select(pairs, 3, 0));
}

Results affine(const Call& c) {
  const Shape grid{images(c).size(0), c.positive("output_height"), c.positive("output_width")};
  const Array matrix = reshape(c.tensor("transform_matrix"), {-1, 6, 1, 1});
  const auto across = [&](int axis) {
    const Array index = ops::positions(c.graph(), DType::F32, Expr::axis(axis, grid[axis]), grid);
    return (2 * index + 1 - real(c, grid[axis])) /
           real(c, c.flag("align_corners") ? max(grid[axis] - 1, 1) : grid[axis]);
  };
  const auto transformed = [&](int first) {
    return select(matrix, 1, first) * across(2) + select(matrix, 1, first + 1) * across(1) +
           select(matrix, 1, first + 2);
  };
  return warp(c, transformed(3), transformed(0));
}

}  // namespace

Rules image_rules() {
  return {
      {"resize", resize},
      {"resize_bilinear", [](const Call& c) { return resize_to(c, target_sizes(c), sampling_mode(c)); }},
      {"resize_nearest_neighbor", [](const Call& c) { return resize_nearest(c, target_sizes(c)); }},
      {"upsample_bilinear", upsample_bilinear},
      {"upsample_nearest_neighbor",
       [](const Call& c) {
         return resize_to(c, scaled_sizes(c), Sampling::Default, Interpolation::Nearest);
       }},
      {"crop", crop},
      {"crop_resize", crop_resize},
      {"resample", resample},
      {"affine", affine},
  };
}

}  // namespace tidemill::frontend::coreml
