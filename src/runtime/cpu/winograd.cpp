#include "runtime/cpu/winograd.h"

#include <cmath>

namespace tidemill::runtime {
namespace {

using codegen::Square;
using codegen::Transformed;
using schedule::kFilterSide;

constexpr int kTaps = kFilterSide * kFilterSide;
/// Larger transformed filters are made again for each call.
constexpr std::size_t kMostKeptBytes = 20 << 20;
constexpr std::size_t kMostTransformedBytes = 128 << 20;

/// A side of 4 rounds some ten times more than a plain sum does, which is still far less than int16.
int side_for(const schedule::ProductStep& step) {
  return step.product_class == schedule::ProductClass::ScaledInt16 ? 4 : 2;
}

std::int64_t points_for(int side) { return std::int64_t{side + 2} * (side + 2); }

/// Both sides are in the time of one multiply-add for each channel and filter.
bool pays(const schedule::ProductStep& step, Arithmetic direct, double pixels, double squares, bool is_kept) {
  const auto channels = static_cast<double>(step.image->kernel.nest.columns.constant());
  const auto filters = static_cast<double>(round_up(step.columns.constant(), codegen::kLineWords));
  const double for_each_square = 1.1 + 8 / channels + 8 / filters;
  const double for_filters = is_kept ? 12 : 128;
  const double direct_speed = direct == Arithmetic::F32 ? 0.9 : 1.5;
  return static_cast<double>(points_for(side_for(step))) * (squares * for_each_square + for_filters) <
         kTaps * pixels / direct_speed;
}

/// What follows the panels of transformed filters, for each of them.
struct FilterNotes {
  float energy;
  bool are_whole;
};

std::size_t transformed_bytes(const schedule::ProductStep& step, std::int64_t panel_columns) {
  const std::size_t words = points_for(side_for(step)) * (step.depth.constant() / kTaps) * panel_columns;
  // The notes take whole lines, so that the next copy is aligned.
  return ceil_div(step.columns.constant(), panel_columns) * (words + codegen::kLineWords) * sizeof(float);
}

}  // namespace

/// Takes some squares through a run of panels. The squares of all the images are numbered line by line.
class Winograd::Task {
 public:
  struct Sizes {
    std::int64_t height;
    std::int64_t width;
    /// In squares.
    std::int64_t down;
    std::int64_t across;
  };

  Task(const Winograd& owner, const Sizes& sizes, Span squares, Failures& failures, Scratch& scratch)
      : w_(owner), sizes_(sizes), squares_(squares), failures_(failures), scratch_(scratch) {}

  void run(Span columns, const float* filters, const BoundNest& epilogue) const {
    for_runs_of_squares([&](const Run& run) { transform_image(run); });
    const auto* notes = reinterpret_cast<const FilterNotes*>(filters + w_.panels_ * w_.panel_words());
    for_pieces(columns, w_.width_, [&](Span some) {
      const std::int64_t panel = some.begin / w_.width_;
      multiply(filters + panel * w_.panel_words(), some.size());
      for_runs_of_squares([&](const Run& run) { finish(run, some, notes[panel].energy, epilogue); });
    });
  }

 private:
  /// Neighbouring squares, and the results that they cover.
  struct Run {
    /// Counted from the task's first.
    Span squares;
    std::int64_t image;
    Span lines;
    Span pixels;
  };
  /// So many pixels make whole strips, and their results stay in the first-level cache.
  static constexpr std::int64_t kRunPixels = 2 * kTileRows;

  template <class Body>
  void for_runs_of_squares(const Body& body) const {
    for (std::int64_t first = squares_.begin; first < squares_.end;) {
      const auto [line, place] = std::div(first, sizes_.across);
      const std::int64_t count = std::min({kRunPixels / side_, sizes_.across - place, squares_.end - first});
      const std::int64_t top = line % sizes_.down * side_;
      body(Run{{first - squares_.begin, first - squares_.begin + count},
               line / sizes_.down,
               {top, std::min(top + side_, sizes_.height)},
               {place * side_, std::min((place + count) * side_, sizes_.width)}});
      first += count;
    }
  }

  /// One square's points, among those of all the task's.
  Square among_all(Rows first_points, std::int64_t square, std::int64_t point_stride) const {
    return {first_points.from(square).start, (side_ + 2) * point_stride, point_stride};
  }

  /// With zeros where the squares hang over the image's edge.
  Square fetch(const Run& run) const {
    const std::int64_t first_line = run.image * (sizes_.height + 2) + run.lines.begin;
    const std::int64_t length = run.squares.size() * side_;
    const bool hangs_over = run.lines.size() < side_ || run.pixels.size() < length;
    if (w_.image_.is_plain() && !hangs_over) {
      const Rows top = w_.image_.in_place(first_line);
      return {top.from(run.pixels.begin).start, w_.image_.in_place(first_line + 1).start - top.start,
              top.stride};
    }
    const std::int64_t line_stride = (length + 2) * left_.stride;
    auto* start = scratch_.fetched.get<float>((side_ + 2) * line_stride);
    if (hangs_over) std::fill_n(start, (side_ + 2) * line_stride, 0.0F);
    for (std::int64_t line = 0; line < run.lines.size() + 2; ++line) {
      w_.image_({first_line + line, run.pixels.begin, run.pixels.end + 2, 0, w_.channels_,
                 start + line * line_stride, left_.stride});
    }
    return {start, line_stride, left_.stride};
  }

  void transform_image(const Run& run) const {
    Square from = fetch(run);
    for (std::int64_t square = run.squares.begin; square < run.squares.end; ++square) {
      codegen::TransformArguments arguments{from, among_all(left_, square, left_point_stride_), w_.channels_};
      w_.transform_image_(&arguments);
      energies_[square] = arguments.energy;
      from.start += side_ * from.point_stride;
    }
  }

  /// The strips take turns to fetch the next point's filters.
  void multiply(const float* filters, std::int64_t columns) const {
    const std::int64_t words = w_.channels_ * w_.width_;
    const std::int64_t step = std::min(ceil_div(4 * w_.width_, height_ / kTileRows), w_.width_);
    if (columns < w_.width_) std::fill_n(sums_.start, w_.points_ * sums_point_stride_, 0.0F);
    for (std::int64_t point = 0; point < w_.points_; ++point, filters += words) {
      for (std::int64_t first = 0; first < height_; first += kTileRows) {
        w_.engine_.multiply(kTileRows,
                            {left_.from(first, point * left_point_stride_),
                             {filters, 0, w_.width_},
                             columns,
                             w_.channels_,
                             sums_.from(first, point * sums_point_stride_),
                             false,
                             nullptr,
                             {filters + words + first / kTileRows * w_.channels_ * step / 4, step}});
      }
    }
  }

  void finish(const Run& run, Span columns, float filter_energy, const BoundNest& epilogue) const {
    const Rows results{scratch_.values.get<float>(side_ * kRunPixels * w_.width_), w_.width_};
    std::array<double, kRunPixels + codegen::kErrorLanes> errors{};
    for (std::int64_t i = 0; i < run.squares.size(); ++i) {
      const std::int64_t square = run.squares.begin + i;
      codegen::TransformArguments arguments{
          among_all(sums_, square, sums_point_stride_),
          {results.from(i * side_).start, kRunPixels * w_.width_, w_.width_},
          w_.width_};
      w_.transform_sums_(&arguments);
      std::fill_n(errors.begin() + i * side_, side_, least_share_ * energies_[square] * filter_energy);
    }
    for (std::int64_t line = run.lines.begin; line < run.lines.end; ++line) {
      const Rows sums = results.from((line - run.lines.begin) * kRunPixels);
      const std::int64_t first = (run.image * sizes_.height + line) * sizes_.width + run.pixels.begin;
      for_pieces({0, run.pixels.size()}, kTileRows, [&](Span some) {
        std::uint8_t failed = 0;
        w_.judge_(sums.from(some.begin).start, sums.stride, some.size(), 1, &errors[some.begin], &failed);
        if (failed == 0) return;
        // Pixel by pixel, so that what is done again does not depend on where the task began.
        for (std::int64_t pixel = some.begin; pixel < some.end; ++pixel) {
          w_.judge_(sums.from(pixel).start, 0, 1, 1, &errors[pixel], &failed);
          if (failed != 0) failures_.add(0, first + pixel, columns.begin);
        }
      });
      epilogue({0, first, first + run.pixels.size(), columns.begin, columns.end, sums.start, sums.stride});
    }
  }

  const Winograd& w_;
  const Sizes& sizes_;
  Span squares_;
  Failures& failures_;
  Scratch& scratch_;
  const std::int64_t side_ = w_.side_;
  const std::int64_t height_ = round_up(squares_.size(), kTileRows);
  /// The odd lines keep rows and points in different cache sets.
  const std::int64_t left_point_stride_ =
      height_ * (w_.channels_ | codegen::kLineWords) | codegen::kLineWords;
  const std::int64_t sums_point_stride_ = height_ * w_.width_ + codegen::kLineWords;
  const Rows left_{scratch_.left.get<float>(w_.points_ * left_point_stride_),
                   w_.channels_ | codegen::kLineWords};
  const Rows sums_{scratch_.sums.get<float>(w_.points_ * sums_point_stride_), w_.width_};
  float* energies_ = scratch_.errors.get<float>(height_);
  /// Unrelated operands give a pixel's sums the energy of the filters times that of the mean number in its
  /// square. A pixel fails below a thousandth of that, where its error would be 30 times the usual.
  const double least_share_ =
      1e-3 / static_cast<double>(w_.points_ * w_.channels_) / codegen::kLeastEnergyOfError;
};

bool Winograd::may_pay(const schedule::ProductStep& step, Arithmetic direct, const codegen::Target& target) {
  if (!step.image || !step.b.is_constant || direct == Arithmetic::BF16) return false;
  const int side = side_for(step);
  const auto pixels = static_cast<double>(step.rows.range().high);
  return step.image->kernel.nest.columns % codegen::kLineWords == 0 &&
         transformed_bytes(step, target.tile_columns()) <= kMostTransformedBytes &&
         pays(step, direct, pixels, pixels / (side * side), true);
}

Winograd::Winograd(const schedule::ProductStep& step, Arithmetic direct, CodeLibrary& library)
    : step_(step),
      direct_(direct),
      side_(side_for(step)),
      points_(points_for(side_)),
      channels_(step.image->kernel.nest.columns.constant()),
      filters_(step.columns.constant()),
      image_(step.image->kernel, library),
      engine_(Arithmetic::F32, kTileRows, library),
      transform_image_(
          library.routine<codegen::Transform>(codegen::emit_transform, Transformed::Image, side_)),
      transform_filter_(
          library.routine<codegen::Transform>(codegen::emit_transform, Transformed::Filter, side_)),
      transform_sums_(library.routine<codegen::Transform>(codegen::emit_transform, Transformed::Sums, side_)),
      judge_(library.routine<codegen::Judge>(codegen::emit_judge)) {}

void Winograd::request_weights(KeptWeights& kept) {
  const std::size_t bytes = transformed_bytes(step_, width_);
  if (bytes <= kMostKeptBytes)
    kept_ = kept.request(step_.b,
                         {KeptWeights::Use::Transformed, Arithmetic::F32, bytes, is_narrower(step_.b, 2)});
}

void Winograd::transform_filters(const Call& call, const Source& filters, float* memory) const {
  constexpr std::int64_t kChannelsAtOnce = 32;
  auto* notes = reinterpret_cast<FilterNotes*>(memory + panels_ * panel_words());
  call.pool.run(panels_, [&](std::int64_t panel, int worker) {
    Scratch& scratch = call.scratch[worker];
    const Span columns{panel * width_, std::min((panel + 1) * width_, filters_)};
    notes[panel] = {0, true};
    for_pieces({0, channels_}, kChannelsAtOnce, [&](Span channels) {
      const std::int64_t count = channels.size() * width_;
      const std::span taps(scratch.right.get<float>(kTaps * count), kTaps * count);
      std::ranges::fill(taps, 0.0F);
      for (int tap = 0; tap < kTaps; ++tap) {
        const Span depth{tap * channels_ + channels.begin, tap * channels_ + channels.end};
        engine_.pack_right(filters, columns, {depth, depth.size()}, &taps[tap * count], scratch);
      }
      codegen::TransformArguments arguments{{taps.data(), kFilterSide * count, count},
                                            {memory + panel * panel_words() + channels.begin * width_,
                                             (side_ + 2) * channels_ * width_, channels_ * width_},
                                            count};
      transform_filter_(&arguments);
      notes[panel].energy += arguments.energy;
      notes[panel].are_whole =
          notes[panel].are_whole && std::ranges::all_of(taps, [](float x) { return x == std::trunc(x); });
    });
  });
}

bool Winograd::run(const Call& call, const Source& filters, const BoundNest& epilogue, Failures& failures) {
  const std::int64_t pixels = call.size(step_.rows);
  const std::int64_t height = call.size(step_.image->height);
  const std::int64_t width = call.size(step_.image->width);
  const Task::Sizes sizes{height, width, ceil_div(height, side_), ceil_div(width, side_)};
  const std::int64_t squares = pixels / (height * width) * sizes.down * sizes.across;
  const bool is_kept = kept_ != nullptr && kept_->memory != nullptr;
  if (!pays(step_, direct_, static_cast<double>(pixels), static_cast<double>(round_up(squares, kTileRows)),
            is_kept))
    return false;

  float* memory =
      is_kept ? kept_->memory : call.shared.get<float>(transformed_bytes(step_, width_) / sizeof(float));
  if (!is_kept || !kept_->packed.words) transform_filters(call, filters, memory);
  if (is_kept) kept_->packed.words = memory;
  // Small integers must stay exact, and only a side of 2 keeps them so.
  const std::span notes(reinterpret_cast<const FilterNotes*>(memory + panels_ * panel_words()), panels_);
  if (side_ > 2 && std::ranges::all_of(notes, &FilterNotes::are_whole)) return false;

  image_.bind(call);
  // Each task reads all its filters, and holds all its squares.
  constexpr std::int64_t kMostSquares = 48;
  const Grid grid =
      spread_product({1, {squares, kTileRows, ceil_div(squares, kMostSquares)}, {filters_, width_}},
                     {static_cast<double>(points_ * channels_) / 2, 4, 8}, call.pool.size());
  call.pool.run(grid.tasks(), [&](std::int64_t task, int worker) {
    const Block block = grid.block(task);
    Task(*this, sizes, block.rows, failures, call.scratch[worker]).run(block.columns, memory, epilogue);
  });
  return true;
}

}  // namespace tidemill::runtime
