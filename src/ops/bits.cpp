#include "ops/bits.h"

#include "ops/arithmetic.h"
#include "ops/views.h"

namespace tidemill::ops {
namespace {

/// An integer type of the same size, which widens with zeros.
DType word_type(DType dtype) {
  const std::size_t bytes = size_of(dtype);
  return bytes == 1 ? DType::U8 : bytes == 2 ? DType::U16 : bytes == 4 ? DType::U32 : DType::I64;
}

Array as_type(Array x, DType dtype) { return x.dtype() == dtype ? x : bitcast(x, dtype); }

}  // namespace

Array reinterpret(Array x, DType dtype) {
  const auto from = static_cast<std::int64_t>(size_of(x.dtype()));
  const auto to = static_cast<std::int64_t>(size_of(dtype));
  if (from == to) return as_type(x, dtype);
  const Array words = as_type(x, word_type(x.dtype()));
  if (from > to) {
    const Array repeated = repeat_each(words, -1, from / to);
    const Expr shift = Expr::axis(0, repeated.size(-1)) % (from / to) * (8 * to);
    const Array shifts = positions(x.graph(), words.dtype(), shift, {repeated.size(-1)});
    return as_type(convert(apply(ir::Op::ShiftRight, {repeated, shifts}), word_type(dtype)), dtype);
  }
  const std::int64_t parts = to / from;
  x.graph().require_equal(x.size(-1) % parts, 0, "bytes are left over from the wider elements");
  const auto part = [&](std::int64_t i) {
    return convert(slice(words, -1, {i, x.size(-1) / parts, parts}), word_type(dtype));
  };
  Array whole = part(0);
  for (std::int64_t i = 1; i < parts; ++i)
    whole = whole | apply(ir::Op::ShiftLeft, {part(i), static_cast<double>(8 * from * i)});
  return as_type(whole, dtype);
}

}  // namespace tidemill::ops
