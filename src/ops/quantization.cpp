#include "ops/quantization.h"

#include "ops/reductions.h"
#include "ops/views.h"
#include "support/error.h"

namespace tidemill::ops {
namespace {

using ir::Op;

Array shifted_left(Operand x, Operand bits) { return apply(Op::ShiftLeft, {x, bits}); }
Array shifted_right(Operand x, Operand bits) { return apply(Op::ShiftRight, {x, bits}); }
Array masked(Operand x, Operand mask) { return apply(Op::And, {x, mask}); }
Array count_ones(Array x) { return apply(Op::PopCount, {x}); }

/// The block that each position of `shape` lies in, given how many there are along each axis.
Index block_index(ir::Graph& graph, const Shape& shape, std::span<const Expr> blocks) {
  if (blocks.size() != shape.size()) fail("blocks {} do not suit {}", graph.str(blocks), graph.str(shape));
  Index map = axes_of(shape);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    graph.require_le(1, blocks[axis], "there must be a block");
    graph.require_equal(shape[axis] % blocks[axis], 0, "elements are left over from the blocks");
    map[axis] = blocks[axis] == 1 ? 0 : map[axis] / max(shape[axis] / blocks[axis], 1);
  }
  return map;
}

Array as_real(Array x) { return is_float(x.dtype()) ? x : convert(x, DType::F32); }

Array per_element(Array parameter, Array x) {
  if (parameter.rank() == 0) return as_real(parameter);
  return as_real(reindex(parameter, x.shape(), block_index(x.graph(), x.shape(), parameter.shape())));
}

}  // namespace

Array unpack_bits(Array bytes, int bits, const Shape& shape, DType dtype) {
  ir::Graph& graph = bytes.graph();
  if (bytes.dtype() != DType::U8 || bytes.rank() != 1) fail("packed bits must be a vector of bytes");
  if (bits < 1 || bits > 8) fail("cannot unpack integers of {} bits", bits);
  graph.require_equal(bytes.size(0), ceil_div(element_count(shape) * bits, 8),
                      "the packed bits have the wrong length");
  const Expr element = flatten(axes_of(shape), shape);
  const bool straddles = 8 % bits != 0;
  const Expr byte = straddles ? element * bits / 8 : element / (8 / bits);
  const Expr first_bit = straddles ? element * bits % 8 : element % (8 / bits) * bits;
  // Lanes of 32 bits are the only ones that every processor shifts by different amounts.
  const auto load = [&](const Expr& place) { return convert(reindex(bytes, shape, {place}), DType::I32); };
  Array word = load(byte);
  if (straddles) word = word | shifted_left(load((element * bits + bits - 1) / 8), 8);
  if (bits == 8) return convert(word, dtype);
  const Array code =
      masked(shifted_right(word, positions(graph, DType::I32, first_bit, shape)), (1 << bits) - 1);
  const int sign = 1 << (bits - 1);
  return convert(dtype == DType::I8 ? apply(Op::Xor, {code, sign}) - sign : code, dtype);
}

Array per_channel(Array parameter, Array x, std::int64_t axis) {
  if (!parameter || element_count(parameter.shape()) == 1)
    return parameter ? reshape(parameter, {}) : parameter;
  Shape shape(x.rank(), 1);
  shape[resolve_axis(axis, x.rank())] = x.size(axis);
  return reshape(parameter, std::move(shape));
}

Array dequantize(Array x, Array scale, Array zero_point) {
  const bool is_shifted = zero_point && zero_point.uniform() != 0;
  return (is_shifted ? as_real(x) - per_element(zero_point, x) : as_real(x)) * per_element(scale, x);
}

Array quantize(Array x, Array scale, Array zero_point, DType dtype) {
  if (!is_integer(dtype)) fail("cannot quantise to {}", name_of(dtype));
  const Array steps = round_even(x / per_element(scale, x));
  const auto limit = [](ir::Number number) { return static_cast<double>(std::get<std::int64_t>(number)); };
  return cast(clamp(zero_point ? steps + per_element(zero_point, x) : steps, limit(lowest(dtype)),
                    limit(highest(dtype))),
              dtype);
}

Array depalettize(Array codes, Array palettes, std::int64_t vector_axis) {
  if (palettes.rank() != codes.rank() + 2 || !is_integer(codes.dtype()))
    fail("palettes {} do not suit {}{}", palettes.shape_string(), name_of(codes.dtype()),
         codes.shape_string());
  const Expr& length = palettes.size(-1);
  Expr element = 0;
  if (length != 1) {
    codes = repeat_each(codes, vector_axis, length);
    element = Expr::axis(resolve_axis(vector_axis, codes.rank()), codes.size(vector_axis)) % length;
  }
  Index map = block_index(codes.graph(), codes.shape(), std::span(palettes.shape()).first(codes.rank()));
  map.push_back(element);
  return codes.with(codes.graph().table(transpose(palettes, -1, -2).value(), std::move(map), codes.value()));
}

// An element's place among the nonzeros is the count of ones before it. That is kept only for each word of
// the mask, which costs two bits for an element.
Array expand_sparse(Array nonzeros, Array mask) {
  constexpr int kWord = 32;
  ir::Graph& graph = mask.graph();
  if (nonzeros.rank() != 1 || is_float(mask.dtype())) fail("sparse data must be a vector, and its mask bits");
  if (nonzeros.size(0) == 0) return full(graph, nonzeros.dtype(), 0.0, mask.shape());
  const Expr size = element_count(mask.shape());
  graph.require_le(size, std::int64_t{1} << kWord, "the sparse tensor is too large");
  const Expr words = ceil_div(size, kWord);
  const Padding tail{0, words * kWord - size};
  const Array bits =
      convert(reshape(pad(reshape(mask, {size}), {&tail, 1}, 0.0), {words, kWord}), DType::U32);
  const Array packed = sum(shifted_left(bits, convert(positions_along(bits, 1), DType::U32)), {{1}, false});
  const Array ones_so_far = mask.with(graph.scan(Op::Add, count_ones(packed).value(), DType::U32));

  const Expr element = flatten(axes_of(mask.shape()), mask.shape());
  const auto of_word = [&](Array x) { return reindex(x, mask.shape(), {element / kWord}); };
  const Array rest =
      shifted_right(of_word(packed), positions(graph, DType::U32, element % kWord, mask.shape()));
  const Array place = of_word(ones_so_far) - count_ones(rest);
  const Array value = mask.with(graph.table(nonzeros.value(), {}, place.value()));
  return rounded(where(equal(masked(rest, 1), 1), value, 0), nonzeros.dtype());
}

}  // namespace tidemill::ops
