// Fourier transforms, whole and short-time.

#include "ops/fourier.h"

#include "frontend/torch/operands.h"
#include "frontend/torch/rules.h"
#include "ops/pooling.h"

namespace tidemill::frontend::torch {
namespace {

/// Which side of a transform is real, and so has only half of its spectrum stored.
enum class RealSide : std::uint8_t { Neither, Input, Output };
/// What the result is divided by, in the order of ATen's codes.
enum class Scaling : std::uint8_t { None, Root, Length };

struct Transform {
  RealSide real_side;
  bool inverse;
  Axes axes;
  /// Of the signal along each axis. -1 keeps the operand's.
  Shape lengths;
  Scaling scaling;
};

/// A real signal has no imaginary part.
Complex signal_of(const Call& c) {
  return c[0].get_if<Complex>() ? c.complex(0) : Complex{promote_first(c, 1, Promotion::ToFloat)[0], {}};
}

Complex with_parts(const Complex& z, const auto& change) {
  return {change(z.real), z.imaginary ? change(z.imaginary) : Array()};
}

Datum run_transform(Complex z, Transform plan) {
  if (plan.axes.empty() || plan.axes.size() != plan.lengths.size())
    fail("the axes and the sizes do not suit each other");
  ops::resolve_axes(plan.axes, z.real.rank());
  const std::int64_t last = plan.axes.back();
  const bool ends_real = plan.real_side == RealSide::Output;
  for (std::size_t i = 0; i < plan.axes.size(); ++i) {
    const Expr given = z.real.size(plan.axes[i]);
    const bool is_halved = ends_real && plan.axes[i] == last;
    if (plan.lengths[i] == -1) plan.lengths[i] = is_halved ? 2 * (given - 1) : given;
    if (!is_halved) z = with_parts(z, [&](Array x) { return with_length(x, plan.axes[i], plan.lengths[i]); });
  }
  // The real transforms run in one direction each. The other is that of the conjugate.
  const auto conjugate_if = [&](bool wanted) {
    if (!z.imaginary) z.imaginary = ops::full(z.real.graph(), z.real.dtype(), 0.0, z.real.shape());
    if (wanted) z.imaginary = -z.imaginary;
  };
  if (plan.real_side == RealSide::Input) {
    if (z.imaginary) fail("the signal must be real");
    z = real_fourier(z.real, last);
    conjugate_if(plan.inverse);
  }
  for (const std::int64_t axis : plan.axes) {
    if (axis != last || plan.real_side == RealSide::Neither) z = fourier(z, axis, plan.inverse);
  }
  if (ends_real) {
    conjugate_if(!plan.inverse);
    z = {inverse_real_fourier(z, last, plan.lengths.back()), {}};
  }
  const Array count = count_beside(element_count(plan.lengths), z.real);
  if (plan.scaling != Scaling::None)
    z = with_parts(z, [&](Array x) { return x / (plan.scaling == Scaling::Root ? sqrt(count) : count); });
  return ends_real ? Datum(z.real) : z;
}

/// The functions of `torch.fft`, with the operands `self, n, dim, norm`. The middle two may be lists.
template <RealSide real_side, bool inverse>
Datum named_transform(const Call& c) {
  const Complex z = signal_of(c);
  Shape lengths = !c.has(1) ? Shape() : c[1].get_if<List>() ? c.sizes(1) : Shape{c.size(1)};
  const Axes axes = c.has(2)
                        ? axes_operand(c, 2)
                        : ops::axis_range(c.has(1) ? -static_cast<int>(lengths.size()) : -z.real.rank(), 0);
  if (!c.has(1)) lengths.assign(axes.size(), -1);
  const std::string_view norm = c.has(3) ? c.text(3) : "backward";
  if (norm != "backward" && norm != "forward" && norm != "ortho") fail("the norm `{}` is not known", norm);
  const Scaling scaling = norm == "ortho"                   ? Scaling::Root
                          : (norm == "backward") == inverse ? Scaling::Length
                                                            : Scaling::None;
  return run_transform(z, {real_side, inverse, axes, lengths, scaling});
}

/// The ops behind them, with the operands `self, dim, normalization`.
Datum coded_transform(const Call& c, RealSide real_side, bool inverse, const Expr& last_length = -1) {
  if (c.integer(2) < 0 || c.integer(2) > 2) fail("the normalization {} is not known", c.integer(2));
  Shape lengths(c.list(1).size(), -1);
  if (!lengths.empty()) lengths.back() = last_length;
  return run_transform(signal_of(c),
                       {real_side, inverse, c.integers(1), lengths, static_cast<Scaling>(c.integer(2))});
}

template <int direction>
Datum shift_spectrum(const Call& c) {
  const Shape shape = signal_of(c).real.shape();
  List shifts, axes;
  for (const int axis : ops::resolve_axes(c.has(1) ? c.integers(1) : ops::axis_range(0, std::ssize(shape)),
                                          std::ssize(shape))) {
    shifts.emplace_back(direction * (shape[axis] / 2));
    axes.emplace_back(Expr(axis));
  }
  return c.as("aten.roll", {c[0], shifts, axes});
}

template <bool one_sided>
Datum frequencies(const Call& c) {
  const Expr count = one_sided ? c.size(0) / 2 + 1 : c.size(0);
  const Expr term = Expr::axis(0, count);
  const Expr half = c.size(0) / 2;
  const Array cycles =
      ops::positions(c.graph(), DType::F64, one_sided ? term : (term + half) % c.size(0) - half, {count});
  return convert(cycles / (count_beside(c.size(0), cycles) * c.real(1)), options(c, 2, DType::F32));
}

/// Reads the operands `n_fft, hop_length, win_length, window` from position 1.
struct Framing {
  Framing(const Call& c, DType dtype) : size(c.size(1)), hop(c.integer_or(2, c.integer(1) / 4)) {
    const Array given =
        c.has(4) ? float_tensor(c, 4) : ops::full(c.graph(), dtype, 1.0, {c.optional_size(3).value_or(size)});
    const Expr spare = size - given.size(0);
    c.graph().require_le(0, spare, "the window is longer than a frame");
    window = pad(given, std::vector<ops::Padding>{{spare / 2, spare - spare / 2}}, 0.0);
  }

  Expr size;
  std::int64_t hop;
  Array window;
};

/// One overload has `center, pad_mode` before `normalized, onesided, return_complex`.
Datum short_time_transform(const Call& c) {
  const bool has_centring = c[6].get_if<std::string_view>() != nullptr;
  const int at = has_centring ? 7 : 5;
  const Complex signal = signal_of(c);
  const Framing framing(c, signal.real.dtype());
  const Complex windowed = with_parts(signal, [&](Array x) {
    const Expr half = framing.size / 2;
    if (has_centring && c.flag(5)) x = std::get<Array>(c.as("aten.pad", {x, List{half, half}, c[6], None()}));
    return frames(x, -1, framing.size, framing.hop) * framing.window;
  });
  const RealSide side = c.flag_or(at + 1, !signal.imaginary) ? RealSide::Input : RealSide::Neither;
  const Datum spectra =
      c.as("aten.mT",
           {run_transform(windowed, {side, false, {-1}, {-1}, c.flag(at) ? Scaling::Root : Scaling::None})});
  return c.flag_or(at + 2, static_cast<bool>(signal.imaginary)) ? spectra : stored_form(spectra);
}

Datum inverse_short_time_transform(const Call& c) {
  const Complex spectra = c[0].get_if<Complex>() ? c.complex(0) : from_pairs(c.tensor(0));
  const Framing framing(c, spectra.real.dtype());
  const RealSide side = c.flag(9) ? RealSide::Neither : RealSide::Output;
  const Datum pieces =
      run_transform(with_parts(spectra, [](Array x) { return transpose(x, -1, -2); }),
                    {side, true, {-1}, {framing.size}, c.flag(6) ? Scaling::Root : Scaling::Length});
  const Expr whole = framing.size + (spectra.real.size(-1) - 1) * framing.hop;
  const Expr start = c.flag(5) ? framing.size / 2 : 0;
  const Expr length = c.optional_size(8).value_or(whole - 2 * start);
  const ops::Windows places =
      sliding_windows(ops::full(c.graph(), DType::Bool, 0.0, {whole}), {framing.size}, {{framing.hop}});
  const Array envelope = add_into_windows(
      broadcast_to(square(framing.window), {spectra.real.size(-1), framing.size}), places, {whole});
  const auto overlap = [&](Array x) {
    const Array signal = add_into_windows(x * framing.window, places, {whole}) / envelope;
    return with_length(slice(signal, -1, {start, whole - start}), -1, length);
  };
  return c.flag(9) ? Datum(with_parts(std::get<Complex>(pieces), overlap)) : overlap(std::get<Array>(pieces));
}

}  // namespace

Rules fourier_rules() {
  using enum RealSide;
  return {
      {"aten.fft_fft aten.fft_fft2 aten.fft_fftn", 4, named_transform<Neither, false>},
      {"aten.fft_ifft aten.fft_ifft2 aten.fft_ifftn", 4, named_transform<Neither, true>},
      {"aten.fft_rfft aten.fft_rfft2 aten.fft_rfftn", 4, named_transform<Input, false>},
      {"aten.fft_irfft aten.fft_irfft2 aten.fft_irfftn", 4, named_transform<Output, true>},
      {"aten.fft_hfft aten.fft_hfft2 aten.fft_hfftn", 4, named_transform<Output, false>},
      {"aten.fft_ihfft aten.fft_ihfft2 aten.fft_ihfftn", 4, named_transform<Input, true>},
      {"aten._fft_c2c", 4, [](const Call& c) { return coded_transform(c, Neither, !c.flag(3)); }},
      {"aten._fft_r2c", 4,
       [](const Call& c) { return coded_transform(c, c.flag(3) ? Input : Neither, false); }},
      {"aten._fft_c2r", 4, [](const Call& c) { return coded_transform(c, Output, true, c.size(3)); }},
      {"aten.fft_fftshift", 2, shift_spectrum<1>},
      {"aten.fft_ifftshift", 2, shift_spectrum<-1>},
      {"aten.fft_fftfreq", 6, frequencies<false>},
      {"aten.fft_rfftfreq", 6, frequencies<true>},
      {"aten.stft aten.stft.center", {8, 11}, short_time_transform},
      {"aten.istft", 10, inverse_short_time_transform},
  };
}

}  // namespace tidemill::frontend::torch
