// Affine quantisation: PyTorch's quantised types, the ops that spell it out on integers, and its imitation.

#include "ops/quantization.h"

#include "frontend/torch/operands.h"
#include "frontend/torch/rules.h"

namespace tidemill::frontend::torch {
namespace {

/// Reads the operands `self, scale, zero_point`, and then the axis if there is a scale for each channel.
template <bool by_channel>
class Affine {
 public:
  /// The position of the operand after these.
  static constexpr int kNext = 3 + by_channel;

  explicit Affine(const Call& c)
      : scale_(parameter(c, 1)),
        zero_point_(c.has(2) ? parameter(c, 2) : ops::full(c.graph(), DType::F32, 0.0)) {}

  /// As floats, not yet clamped. PyTorch multiplies by the reciprocal, which may round otherwise than
  /// dividing.
  Array levels(Array x) const { return round_even(x * (1 / scale_)) + zero_point_; }
  Array reals(Array levels) const { return ops::dequantize(levels, scale_, zero_point_); }

 private:
  static Array parameter(const Call& c, int i) {
    const Array given = as_array(c.graph(), c[i], DType::F32);
    return by_channel ? per_channel(given, c.tensor(0), c.integer(3)) : reshape(given, {});
  }

  Array scale_;
  Array zero_point_;
};

DType quantized_type(std::int64_t code) {
  if (code < 12 || code > 14) fail("the dtype code {} is not that of a supported quantised type", code);
  return code == 12 ? DType::I8 : code == 13 ? DType::U8 : DType::I32;
}

template <bool by_channel>
Datum quantize_to_type(const Call& c) {
  const Affine<by_channel> affine(c);
  const DType dtype = quantized_type(c.integer(affine.kNext));
  const Array wide = cast(affine.levels(float_tensor(c, 0)), DType::I64);
  const Array integers = convert(clamp(wide, ops::full(c.graph(), DType::I64, ops::lowest(dtype)),
                                       ops::full(c.graph(), DType::I64, ops::highest(dtype))),
                                 dtype);
  return Quantized{integers, affine.reals(integers)};
}

template <bool by_channel>
Datum label_as_quantized(const Call& c) {
  return Quantized{c.tensor(0), Affine<by_channel>(c).reals(c.tensor(0))};
}

const Quantized& quantized(const Call& c) {
  if (!c[0].get_if<Quantized>()) fail("expected a quantised tensor, not {}", c[0].describe());
  return std::get<Quantized>(c[0]);
}

/// Here and below, the next operands are the least and the greatest level.
template <bool by_channel>
Datum quantize_to_integers(const Call& c) {
  const Affine<by_channel> affine(c);
  const DType dtype = dtype_operand(c, affine.kNext + 2, DType::I8);
  return convert(clamp(affine.levels(float_tensor(c, 0)), c.real(affine.kNext), c.real(affine.kNext + 1)),
                 dtype);
}

template <bool by_channel>
Datum dequantize_integers(const Call& c) {
  const Affine<by_channel> affine(c);
  return rounded(affine.reals(c.tensor(0)), dtype_operand(c, affine.kNext + 3, DType::F32));
}

/// A second result says where nothing was clamped.
template <bool by_channel>
Datum imitate_quantization(const Call& c) {
  const Affine<by_channel> affine(c);
  const Array levels = affine.levels(float_tensor(c, 0));
  const Array clamped = clamp(levels, c.real(affine.kNext), c.real(affine.kNext + 1));
  const Array result = like_input(c, affine.reals(clamped));
  return c.op().result_types.size() == 1 ? Datum(result) : List{result, equal(levels, clamped)};
}

}  // namespace

Rules quantization_rules() {
  return {
      {"aten.quantize_per_tensor aten.quantize_per_tensor.tensor_qparams", 4, quantize_to_type<false>},
      {"aten.quantize_per_channel", 5, quantize_to_type<true>},
      {"aten._make_per_tensor_quantized_tensor", 3, label_as_quantized<false>},
      {"aten._make_per_channel_quantized_tensor", 4, label_as_quantized<true>},
      {"aten.dequantize.self aten.dequantize.tensor", 1, [](const Call& c) { return quantized(c).reals; }},
      {"aten.int_repr", 1, [](const Call& c) { return quantized(c).integers; }},

      {"quantized_decomposed.quantize_per_tensor quantized_decomposed.quantize_per_tensor.tensor", 6,
       quantize_to_integers<false>},
      {"quantized_decomposed.quantize_per_channel", 7, quantize_to_integers<true>},
      {"quantized_decomposed.dequantize_per_tensor quantized_decomposed.dequantize_per_tensor.tensor",
       {6, 7},
       dequantize_integers<false>},
      {"quantized_decomposed.dequantize_per_channel", {7, 8}, dequantize_integers<true>},

      {"aten.fake_quantize_per_tensor_affine aten.fake_quantize_per_tensor_affine.tensor_qparams "
       "aten.fake_quantize_per_tensor_affine_cachemask",
       5, imitate_quantization<false>},
      {"aten.fake_quantize_per_channel_affine aten.fake_quantize_per_channel_affine_cachemask", 6,
       imitate_quantization<true>},
  };
}

}  // namespace tidemill::frontend::torch
