#pragma once

#include "ops/arithmetic.h"

/// Reading an array between its elements. Element i lies at the coordinate i.
namespace tidemill::ops {

enum class Interpolation : std::uint8_t { Nearest, Linear, Cubic };

/// How the elements of a resized axis lie over those of its source.
enum class Alignment : std::uint8_t {
  Origin,     ///< The first elements coincide.
  Corners,    ///< The first elements coincide, and so do the last.
  HalfPixel,  ///< The outer edges coincide.
};

struct Resizing {
  Expr size;
  Interpolation interpolation;
  Alignment alignment;
  /// Results for each source element, if that is not the ratio of the sizes. Corners ignores it.
  std::optional<double> scale;
};

/// Nearest takes the element whose cell holds the position: floor(i * step), or for HalfPixel
/// floor((i + 0.5) * step). It keeps the element type, and the others give floats.
Array resize(Array x, std::int64_t axis, const Resizing& resizing);
/// Widens the filter when it shrinks an axis, as Pillow does.
Array resize_antialiased(Array x, std::int64_t axis, const Resizing& resizing);
/// Replaces an axis by its values at a vector of coordinates. The ends repeat, and Nearest rounds down.
Array interpolate(Array x, std::int64_t axis, Array coordinates, Interpolation interpolation);

/// What lies outside an image.
enum class Border : std::uint8_t {
  Constant,
  Clamp,
  MirrorAtCentres,  ///< About the outermost elements.
  MirrorAtEdges,    ///< About their outer edges.
};

/// x[batch, channels, spatial...] at one coordinate array [batch, points...] for each spatial axis, giving
/// [batch, channels, points...]. Nearest rounds ties to even.
Array sample_grid(Array x, const std::vector<Array>& coordinates, Interpolation interpolation, Border border,
                  double fill = 0);

}  // namespace tidemill::ops
