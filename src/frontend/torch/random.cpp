// Random numbers and dropout. Generators are not read: each op has a seed of its own.

#include "ops/random.h"

#include <cmath>
#include <numbers>

#include "frontend/interpreter/interpreter.h"
#include "frontend/torch/operands.h"
#include "frontend/torch/rules.h"
#include "ops/activations.h"
#include "ops/sorting.h"

namespace tidemill::frontend::torch {
namespace {

Array draw_uniform(const Call& c, const Shape& shape) {
  return ops::random_uniform(c.graph(), shape, c.interpreter().next_seed());
}
Array draw_normal(const Call& c, const Shape& shape) {
  return ops::random_normal(c.graph(), shape, c.interpreter().next_seed());
}
Array draw_like_input(const Call& c) { return draw_uniform(c, c.tensor(0).shape()); }

/// Rounding to 16 bits could reach 1, so there the fraction is cut to the bits that the type has.
Array fraction_as(Array uniform, DType dtype) {
  if (!is_narrow_float(dtype)) return convert(uniform, dtype);
  const double steps = std::ldexp(2, format_of(dtype).mantissa_bits);
  return rounded(floor(uniform * steps) / steps, dtype);
}

/// In every overload, the options are the last four operands, or come before a memory format.
template <bool is_like>
Datum rand(const Call& c) {
  const Array uniform = is_like ? draw_like_input(c) : draw_uniform(c, c.sizes(0));
  return fraction_as(uniform,
                     options(c, c.count() - 4 - is_like, is_like ? c.tensor(0).dtype() : DType::F32));
}

template <bool is_like>
Datum randn(const Call& c) {
  const Array normal = draw_normal(c, is_like ? c.tensor(0).shape() : c.sizes(0));
  return rounded(normal, options(c, c.count() - 4 - is_like, is_like ? c.tensor(0).dtype() : DType::F32));
}

Array draw_integers(const Call& c, const Shape& shape, const Expr& low, const Expr& high, DType dtype) {
  c.graph().require_le(low + 1, high, "the range is empty");
  const Array wide = ops::random_integers(c.graph(), shape, c.interpreter().next_seed());
  return convert(truncated_remainder(wide, count_beside(high - low, wide)) + count_beside(low, wide), dtype);
}

template <int bounds>
Datum randint(const Call& c) {
  return draw_integers(c, c.sizes(bounds), bounds == 2 ? c.size(0) : 0, c.size(bounds - 1),
                       options(c, c.count() - 4, DType::I64));
}

template <int bounds>
Datum randint_like(const Call& c) {
  const Array x = c.tensor(0);
  return draw_integers(c, x.shape(), bounds == 2 ? c.size(1) : 0, c.size(bounds),
                       options(c, c.count() - 5, x.dtype()));
}

Datum permutation(const Call& c) {
  const Array keys = ops::random_integers(c.graph(), {c.size(0)}, c.interpreter().next_seed());
  return convert(argsort(keys, 0, false), options(c, c.count() - 4, DType::I64));
}

/// The mean and the deviation are operands 0 and 1. If both are numbers, a shape follows.
Datum normal_around(const Call& c) {
  const Promoted x = promote_first(c, 2, Promotion::ToFloat);
  const bool has_shape = c[2].get_if<List>() != nullptr;
  const Shape shape = has_shape ? c.sizes(2) : broadcast_shapes(c.graph(), x[0].shape(), x[1].shape());
  return rounded(x[0] + x[1] * draw_normal(c, shape), has_shape ? options(c, 4, DType::F32) : x.dtype);
}

Array normal_like_input(const Call& c) { return c.real(1) + c.real(2) * draw_normal(c, c.tensor(0).shape()); }
Array exponential_like_input(const Call& c) { return -log1p(-draw_like_input(c)); }

template <int probability_at>
Datum bernoulli(const Call& c) {
  return like_input(c, less(draw_like_input(c), as_array(c.graph(), c[probability_at], DType::F32)));
}

Datum multinomial(const Call& c) {
  const Array weights = float_tensor(c, 0);
  if (c.flag(2)) return random_categorical(log(weights), c.size(1), c.interpreter().next_seed());
  // The earliest of independent exponential clocks.
  return argsort(weights / maximum(exponential_like_input(c), 0x1p-25), -1, true, c.size(1));
}

/// Which elements of operand 0 survive, given the probability that is operand 1. Whole channels may go
/// together.
Array survivors(const Call& c, bool by_channel) {
  if (std::isnan(c.real(1)) || c.real(1) < 0 || c.real(1) > 1) fail("{} is not a probability", c.real(1));
  Shape shape = c.tensor(0).shape();
  for (std::size_t axis = 2; by_channel && axis < shape.size(); ++axis) shape[axis] = 1;
  return greater_equal(draw_uniform(c, shape), c.real(1));
}

bool drops_any(const Call& c) { return c.flag_or(2, true) && c.real(1) != 0; }

Array keep_only(const Call& c, Array kept) {
  return like_input(c, c.tensor(0) * where(kept, c.real(1) == 1 ? 0 : 1 / (1 - c.real(1)), 0));
}

template <bool by_channel>
Datum dropout(const Call& c) {
  return drops_any(c) ? keep_only(c, survivors(c, by_channel)) : c.tensor(0);
}

Datum dropout_with_mask(const Call& c) {
  if (!drops_any(c)) return List{c[0], ops::full(c.graph(), DType::Bool, 1.0, c.tensor(0).shape())};
  const Array kept = survivors(c, false);
  return List{keep_only(c, kept), kept};
}

/// Drops to SELU's lower limit, and restores the mean and the variance.
template <bool by_channel>
Datum alpha_dropout(const Call& c) {
  constexpr double kLimit = -1.7580993408473766;
  if (!drops_any(c)) return c.tensor(0);
  const double p = c.real(1);
  const double gain = p == 1 ? 0 : 1 / std::sqrt((1 - p) * (1 + p * kLimit * kLimit));
  return like_input(c, gain * (where(survivors(c, by_channel), c.tensor(0), kLimit) - p * kLimit));
}

/// The slopes, given the operands `lower, upper, training` from position `i`.
Array random_slopes(const Call& c, int i) {
  const Array fraction = c.flag(i + 2) ? draw_like_input(c) : ops::full(c.graph(), DType::F32, 0.5);
  return where(greater(float_tensor(c, 0), 0), 1, c.real(i) + (c.real(i + 1) - c.real(i)) * fraction);
}

Datum rrelu_with_noise(const Call& c) {
  const Array slopes = random_slopes(c, 2);
  const Array result = like_input(c, c.tensor(0) * slopes);
  if (c.flag(4)) c.update(1, [&] { return like_input(c, slopes); });
  if (c.op().result_types.size() == 1) return result;
  return List{result, c.flag(4) ? like_input(c, slopes) : c[1]};
}

}  // namespace

Rules random_rules() {
  return {
      {"aten.rand aten.rand.generator", {5, 6}, rand<false>},
      {"aten.rand_like aten.rand_like.generator", {6, 7}, rand<true>},
      {"aten.randn aten.randn.generator", {5, 6}, randn<false>},
      {"aten.randn_like aten.randn_like.generator", {6, 7}, randn<true>},
      {"aten.randint aten.randint.generator", {6, 7}, randint<1>},
      {"aten.randint.low aten.randint.low_generator", {7, 8}, randint<2>},
      {"aten.randint_like", 7, randint_like<1>},
      {"aten.randint_like.low_dtype", 8, randint_like<2>},
      {"aten.randperm aten.randperm.generator", {5, 6}, permutation},
      {"aten.random.from", 4,
       [](const Call& c) {
         return draw_integers(c, c.tensor(0).shape(), c.size(1), c.size(2), c.tensor(0).dtype());
       }},
      {"aten.random.to", 3,
       [](const Call& c) {
         return draw_integers(c, c.tensor(0).shape(), 0, c.size(1), c.tensor(0).dtype());
       }},
      {"aten.multinomial", 4, multinomial},
      {"aten.bernoulli", 2, bernoulli<0>},
      {"aten.bernoulli.p aten.bernoulli.float aten.bernoulli.Tensor", 3, bernoulli<1>},
      {"aten.normal.Tensor_float aten.normal.float_Tensor aten.normal.Tensor_Tensor aten.normal.float_float",
       {3, 8},
       normal_around},
      {"aten.normal", 4, [](const Call& c) { return like_input(c, normal_like_input(c)); }},
      {"aten.log_normal", 4, [](const Call& c) { return like_input(c, exp(normal_like_input(c))); }},
      {"aten.uniform", 4,
       [](const Call& c) {
         return like_input(
             c, c.real(1) + (c.real(2) - c.real(1)) * fraction_as(draw_like_input(c), c.tensor(0).dtype()));
       }},
      {"aten.exponential", 3,
       [](const Call& c) { return like_input(c, exponential_like_input(c) / c.real(1)); }},
      {"aten.geometric", 3,
       [](const Call& c) {
         return like_input(c, floor(exponential_like_input(c) / -std::log1p(-c.real(1))) + 1);
       }},
      {"aten.cauchy", 4,
       [](const Call& c) {
         return like_input(
             c, c.real(1) + c.real(2) * ops::apply(Op::Tan, {std::numbers::pi * (draw_like_input(c) - 0.5)}));
       }},

      {"aten.dropout", 3, dropout<false>},
      {"aten.feature_dropout", 3, dropout<true>},
      {"aten.alpha_dropout", 3, alpha_dropout<false>},
      {"aten.feature_alpha_dropout", 3, alpha_dropout<true>},
      {"aten.native_dropout", 3, dropout_with_mask},
      {"aten.native_dropout_backward", 3,
       pointwise<[](Array g, Array kept, Array scale) { return g * (kept * scale); }>},
      {"aten.rrelu", 5, [](const Call& c) { return like_input(c, c.tensor(0) * random_slopes(c, 1)); }},
      {"aten.rrelu_with_noise", 6, rrelu_with_noise},
  };
}

}  // namespace tidemill::frontend::torch
