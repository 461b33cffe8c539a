#include "ops/sampling.h"

#include <cmath>

#include "ops/indexing.h"
#include "ops/reductions.h"
#include "ops/views.h"
#include "support/error.h"

namespace tidemill::ops {
namespace {

// The free parameter of Keys's cubic filter: OpenCV's choice, and Pillow's.
constexpr double kCubic = -0.75;
constexpr double kAntialiasedCubic = -0.5;

/// An element that takes part in an interpolation. An absent weight is 1.
struct Neighbour {
  Array coordinate;
  Array weight;
};

Array cubic_within_one(Array distance, double a) {
  return ((a + 2) * distance - (a + 3)) * square(distance) + 1;
}
Array cubic_beyond_one(Array distance, double a) {
  return (((distance - 5) * distance + 8) * distance - 4) * a;
}

std::vector<Neighbour> taps_at(Array coordinates, Interpolation interpolation) {
  const Array below = floor(coordinates);
  const Array t = coordinates - below;
  if (interpolation == Interpolation::Nearest) return {{below, {}}};
  if (interpolation == Interpolation::Linear) return {{below, 1 - t}, {below + 1, t}};
  return {{below - 1, cubic_beyond_one(t + 1, kCubic)},
          {below, cubic_within_one(t, kCubic)},
          {below + 1, cubic_within_one(1 - t, kCubic)},
          {below + 2, cubic_beyond_one(2 - t, kCubic)}};
}

Array number(Array like, const Expr& value) {
  return positions(like.graph(), working_type(like.dtype()), value);
}

/// The index of the nearest element that exists. NaN gives 0.
Array clamped_index(Array coordinates, const Expr& size) {
  return clamp(cast(coordinates, DType::I64), 0, positions(coordinates.graph(), DType::I64, size - 1));
}

/// A vector, or a matrix whose rows run along `axis`, with unit axes after it as far as `x` has any.
Array lying_along(Array x, std::int64_t axis, Array weights) {
  return unsqueeze(weights, axis_range(resolve_axis(axis, x.rank()) + 1 - x.rank(), 0));
}

Array elements_at(Array x, std::int64_t axis, Array coordinates) {
  x.graph().require_le(1, x.size(axis), "an empty axis cannot be sampled");
  return gather(x, select_slices(x, axis, clamped_index(coordinates, x.size(axis)), Negative::Refused));
}

/// The source elements for each result, in the type that PyTorch computes it in.
Array step_of(Array x, std::int64_t axis, const Resizing& resizing) {
  ir::Graph& graph = x.graph();
  const DType dtype = x.dtype() == DType::F64 ? DType::F64 : DType::F32;
  const auto real = [&](const Expr& value) { return positions(graph, dtype, value); };
  graph.require_le(0, resizing.size, "a size is negative");
  if (resizing.alignment == Alignment::Corners)
    return real(x.size(axis) - 1) / real(max(resizing.size - 1, 1));
  if (!resizing.scale) return real(x.size(axis)) / real(resizing.size);
  if (std::isnan(*resizing.scale) || *resizing.scale <= 0) fail("a scale must be positive");
  return full(graph, dtype, 1 / *resizing.scale);
}

Array count_up(Array like, const Expr& size) {
  return positions(like.graph(), like.dtype(), Expr::axis(0, size), {size});
}

Array mirrored(Array coordinates, Array low, Array span) {
  const Array folded = truncated_remainder(abs(coordinates - low), 2 * span);
  return where(greater(span, 0), minimum(folded, 2 * span - folded) + low, 0);
}

Array within_border(Array coordinates, const Expr& size, Border border) {
  if (border == Border::Constant) return coordinates;
  const Array last = number(coordinates, size - 1);
  if (border != Border::Clamp) {
    const double margin = border == Border::MirrorAtEdges ? 0.5 : 0;
    coordinates = mirrored(coordinates, full(last.graph(), last.dtype(), -margin), last + 2 * margin);
  }
  return clamp(coordinates, 0, last);
}

/// Sums over the taps of the spatial axes that `chosen` has not yet fixed.
Array sum_taps(Array x, const std::vector<std::vector<Neighbour>>& taps, std::vector<Array> chosen,
               Border border, double fill) {
  if (chosen.size() < taps.size()) {
    Array total;
    const std::vector<Neighbour>& choices = taps[chosen.size()];
    chosen.emplace_back();
    for (const Neighbour& tap : choices) {
      chosen.back() = tap.coordinate;
      Array term = sum_taps(x, taps, chosen, border, fill);
      if (tap.weight) term = term * unsqueeze(tap.weight, {1});
      total = total ? total + term : term;
    }
    return total;
  }
  Shape shape = chosen[0].shape();
  shape.insert(shape.begin() + 1, x.size(1));
  Index at = axes_of(shape);
  Index map{at[0], at[1]};
  at.erase(at.begin() + 1);
  Array inside = full(x.graph(), DType::Bool, 1.0);
  for (int axis = 2; const Array& coordinates : chosen) {
    const Expr& size = x.size(axis++);
    map.push_back(x.graph().lookup(clamped_index(coordinates, size).value(), at, size, false));
    inside = inside & greater_equal(coordinates, 0) & less(coordinates, number(coordinates, size));
  }
  const Array elements = reindex(x, std::move(shape), std::move(map));
  return border == Border::Constant ? where(unsqueeze(inside, {1}), elements, fill) : elements;
}

}  // namespace

Array interpolate(Array x, std::int64_t axis, Array coordinates, Interpolation interpolation) {
  if (interpolation != Interpolation::Nearest && !is_float(x.dtype())) x = convert(x, DType::F32);
  Array total;
  for (const Neighbour& tap : taps_at(coordinates, interpolation)) {
    Array term = elements_at(x, axis, tap.coordinate);
    if (tap.weight) term = term * lying_along(x, axis, tap.weight);
    total = total ? total + term : term;
  }
  return total;
}

Array resize(Array x, std::int64_t axis, const Resizing& resizing) {
  const auto& [size, interpolation, alignment, scale] = resizing;
  const Array step = step_of(x, axis, resizing);
  const Expr repeats = size / x.size(axis);
  const bool is_multiple = repeats.is_constant() && repeats.constant() > 0 &&
                           repeats * x.size(axis) == size &&
                           scale.value_or(repeats.constant()) == static_cast<double>(repeats.constant());
  if (is_multiple && repeats == 1) return x;
  if (is_multiple && interpolation == Interpolation::Nearest && alignment != Alignment::Corners)
    return repeat_each(x, axis, repeats);

  const Array index = count_up(step, size);
  Array coordinates = (alignment == Alignment::HalfPixel ? index + 0.5 : index) * step;
  if (alignment == Alignment::HalfPixel && interpolation != Interpolation::Nearest)
    coordinates = coordinates - 0.5;
  if (interpolation == Interpolation::Linear) coordinates = maximum(coordinates, 0);
  return interpolate(x, axis, coordinates, interpolation);
}

Array resize_antialiased(Array x, std::int64_t axis, const Resizing& resizing) {
  const int along = resolve_axis(axis, x.rank());
  const bool is_cubic = resizing.interpolation == Interpolation::Cubic;
  const int radius = is_cubic ? 2 : 1;
  const Array step = step_of(x, axis, resizing);
  const Array stretch = maximum(step, 1);
  const Array centres = unsqueeze((count_up(step, resizing.size) + 0.5) * step, {1});
  // However the step is defined, it is at most this.
  const Expr largest_step = ceil_div(x.size(axis), max(resizing.size - 1, 1));
  const Array coordinates =
      maximum(floor(centres - radius * stretch + 0.5), 0) + count_up(step, 2 * radius * largest_step + 1);
  const Array distance = abs((coordinates - centres + 0.5) / stretch);
  const Array filter = !is_cubic ? 1 - distance
                                 : where(less(distance, 1), cubic_within_one(distance, kAntialiasedCubic),
                                         cubic_beyond_one(distance, kAntialiasedCubic));
  const Array counts = less(distance, radius) & less(coordinates, number(step, x.size(axis)));
  const Array weights = where(counts, filter, 0);
  const Array terms = elements_at(convert(x, step.dtype()), axis, coordinates) *
                      lying_along(x, axis, weights / sum(weights, {{1}}));
  return sum(where(lying_along(x, axis, counts), terms, 0), {{along + 1}, false});
}

Array sample_grid(Array x, const std::vector<Array>& coordinates, Interpolation interpolation, Border border,
                  double fill) {
  if (coordinates.empty() || std::ssize(coordinates) + 2 != x.rank())
    fail("{} coordinates do not suit {}", coordinates.size(), x.shape_string());
  x.graph().require_equal(x.size(0), coordinates[0].size(0), "batch sizes differ");
  std::vector<std::vector<Neighbour>> taps;
  for (int axis = 2; Array along : coordinates) {
    const Expr& size = x.size(axis++);
    x.graph().require_le(1, size, "an empty axis cannot be sampled");
    along = broadcast_to(along, coordinates[0].shape());
    // The cubic filter reaches past the border even from inside, so there each tap is brought back.
    if (interpolation != Interpolation::Cubic) along = within_border(along, size, border);
    taps.push_back(
        taps_at(interpolation == Interpolation::Nearest ? round_even(along) : along, interpolation));
    if (interpolation != Interpolation::Cubic) continue;
    for (Neighbour& tap : taps.back()) tap.coordinate = within_border(tap.coordinate, size, border);
  }
  return sum_taps(x, taps, {}, border, fill);
}

}  // namespace tidemill::ops
