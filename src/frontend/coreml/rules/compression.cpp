// Compressed weights, and quantised activations.

#include <bit>

#include "frontend/coreml/rules.h"
#include "ops/arithmetic.h"
#include "ops/quantization.h"
#include "ops/views.h"

namespace tidemill::frontend::coreml {
namespace {

/// `x`, and its scale and zero point for each channel.
struct Affine {
  Affine(const Call& c, std::string_view key)
      : x(c.tensor(key)),
        scale(per_channel(c.tensor("scale"), x, c.integer("axis", 0))),
        zero_point(per_channel(c.optional_tensor("zero_point"), x, c.integer("axis", 0))) {}
  Array x, scale, zero_point;
};

Array dequantize_channels(const Call& c, std::string_view key) {
  const auto [x, scale, zero_point] = Affine(c, key);
  return rounded(dequantize(x, scale, zero_point), scale.dtype());
}

Results quantize(const Call& c) {
  const auto [x, scale, zero_point] = Affine(c, "input");
  return {quantize(x, scale, zero_point, c.dtype("output_dtype"))};
}

Array dequantize_blocks(const Call& c, Array x) {
  const Array scale = c.tensor("scale");
  return rounded(dequantize(x, scale, c.optional_tensor("offset")), scale.dtype());
}

Array look_up(const Call& c, Array codes) {
  return depalettize(codes, c.tensor("lut"), c.integer("vector_axis", 0));
}

/// Before iOS 18, codes and masks are packed in bytes, and the shape is an argument.
Results lut_to_dense(const Call& c) {
  if (!c.has("shape")) return {look_up(c, c.tensor("indices"))};
  const Array palette = c.tensor("lut");
  const auto entries = static_cast<std::uint64_t>(palette.size(0).constant());
  if (!std::has_single_bit(entries)) fail("the size of `lut` must be a power of 2");
  const Array codes =
      unpack_bits(c.tensor("indices"), std::countr_zero(entries), c.sizes("shape"), DType::U8);
  Shape one_palette(codes.rank() + 2, 1);
  one_palette[codes.rank()] = palette.size(0);
  return {depalettize(codes, reshape(palette, std::move(one_palette)), 0)};
}

/// Where the mask is 0, the result means nothing.
Array spread(const Call& c, std::string_view key, Array mask) {
  const Results& given = c.values(key);
  const auto* nonzeros = given.size() == 1 ? std::get_if<Nonzeros>(given.data()) : nullptr;
  if (nonzeros && nonzeros->mask.value() != mask.value()) return expand_sparse(compacted(*nonzeros), mask);
  return nonzeros ? nonzeros->spread : expand_sparse(c.tensor(key), mask);
}

Results sparse_to_dense(const Call& c) {
  const Array mask =
      c.has("shape") ? unpack_bits(c.tensor("mask"), 1, c.sizes("shape"), DType::U8) : c.tensor("mask");
  const Array x = spread(c, "nonzero_data", mask);
  if (std::holds_alternative<Array>(c.values("nonzero_data")[0])) return {x};
  return {rounded(where(not_equal(mask, 0), x, 0), x.dtype())};
}

Results lut_to_sparse(const Call& c) {
  const Array mask = c.tensor("indices_mask");
  const Array x = look_up(c, spread(c, "indices_nonzero_data", mask));
  const Array wider = repeat_each(mask, c.integer("vector_axis", 0), c.tensor("lut").size(-1));
  return {wider, Nonzeros{x, wider}};
}

Results sparse_blockwise_shift_scale(const Call& c) {
  const Array mask = c.tensor("data_mask");
  return {mask, Nonzeros{dequantize_blocks(c, spread(c, "nonzero_data", mask)), mask}};
}

}  // namespace

Rules compression_rules() {
  return {
      {"quantize", quantize},
      {"dequantize", [](const Call& c) { return dequantize_channels(c, "input"); }},
      {"constexpr_affine_dequantize", [](const Call& c) { return dequantize_channels(c, "quantized_data"); }},
      {"constexpr_blockwise_shift_scale",
       [](const Call& c) { return dequantize_blocks(c, c.tensor("data")); }},
      {"constexpr_cast",
       [](const Call& c) { return convert(c.tensor("source_val"), c.dtype("output_dtype")); }},
      {"constexpr_lut_to_dense", lut_to_dense},
      {"constexpr_lut_to_sparse", lut_to_sparse},
      {"constexpr_sparse_blockwise_shift_scale", sparse_blockwise_shift_scale},
      {"constexpr_sparse_to_dense", sparse_to_dense},
  };
}

}  // namespace tidemill::frontend::coreml
