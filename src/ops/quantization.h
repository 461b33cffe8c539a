#pragma once

#include "ops/array.h"

/// Compressed tensors. Each element is a formula of the stored bytes, so that a product expands its weights
/// while it packs them, and no expanded copy exists.
namespace tidemill::ops {

/// Reads u8 `bytes` as one stream of `bits`-wide integers, low bit first. `dtype` is U8, or I8 for two's
/// complement.
Array unpack_bits(Array bytes, int bits, const Shape& shape, DType dtype);

/// A scalar, or a vector that runs along `axis`, with the rank of `x`.
Array per_channel(Array parameter, Array x, std::int64_t axis);

/// (x - zero_point) * scale. The parameters are scalars, or have the rank of `x` and an element for each
/// block of it. `zero_point` may be absent.
Array dequantize(Array x, Array scale, Array zero_point);
/// The inverse, to the nearest value of an integer type. Ties go to even.
Array quantize(Array x, Array scale, Array zero_point, DType dtype);

/// Looks each code up in palettes[block..., entry, element], which has a palette for each block of `codes`.
/// An entry's elements follow one another along `vector_axis`.
Array depalettize(Array codes, Array palettes, std::int64_t vector_axis);

/// Puts a vector's elements, in order, where `mask` is 1, and zeros where it is 0.
Array expand_sparse(Array nonzeros, Array mask);

}  // namespace tidemill::ops
