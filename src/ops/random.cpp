#include "ops/random.h"

#include <numbers>

#include "ops/reductions.h"
#include "ops/views.h"

namespace tidemill::ops {
namespace {

/// MurmurHash3's finaliser.
Array scramble(Array x) {
  x = (x ^ (x / 0x1p16)) * double{0x85EBCA6B};
  x = (x ^ (x / 0x1p13)) * double{0xC2B2AE35};
  return x ^ (x / 0x1p16);
}

/// 32 bits for each element. The streams of one seed are independent.
Array random_bits(ir::Graph& graph, const Shape& shape, std::uint64_t seed, int stream) {
  const std::uint64_t key = ir::mix_hash(ir::mix_hash(seed, stream), seed);
  const auto word = [&](int shift) {
    return full(graph, DType::U32, static_cast<std::int64_t>(key >> shift));
  };
  Array salt = word(32);
  // Each trip of a loop draws anew.
  for (int scope = graph.scope(); scope != ir::kAtEntry; scope = graph.symbols[scope].scope) {
    const ir::Symbol& trip = graph.symbols[scope];
    if (trip.origin == ir::Symbol::Origin::Loop)
      salt = scramble(salt + positions(graph, DType::U32, Expr::symbol(scope, trip.range)));
  }
  const Array counter = positions(graph, DType::U32, flatten(axes_of(shape), shape), shape);
  return scramble(scramble(counter ^ word(0)) + salt);
}

/// 24 bits, which f32 holds exactly.
Array unit_interval(Array bits) { return cast(bits / 0x1p8, DType::F32) * 0x1p-24; }

}  // namespace

Array random_uniform(ir::Graph& graph, const Shape& shape, std::uint64_t seed) {
  return unit_interval(random_bits(graph, shape, seed, 0));
}

// Box and Muller's transform.
Array random_normal(ir::Graph& graph, const Shape& shape, std::uint64_t seed) {
  const Array radius = sqrt(-2 * log(1 - random_uniform(graph, shape, seed)));
  return radius * cos(2 * std::numbers::pi * unit_interval(random_bits(graph, shape, seed, 1)));
}

Array random_integers(ir::Graph& graph, const Shape& shape, std::uint64_t seed) {
  return cast(random_bits(graph, shape, seed, 0) / 4, DType::I64) * 0x1p32 +
         cast(random_bits(graph, shape, seed, 1), DType::I64);
}

// The largest logit after adding Gumbel noise. The noise is finite, so a logit of -inf is never drawn.
Array random_categorical(Array logits, const Expr& samples, std::uint64_t seed) {
  Shape shape = logits.shape();
  shape.insert(shape.begin() + resolve_axis(-1, logits.rank()), samples);
  const Array noise = -log(-log(maximum(random_uniform(logits.graph(), shape, seed), 0x1p-25)));
  return arg_extreme(ir::Op::Max, unsqueeze(logits, {-2}) + noise, -1, false);
}

}  // namespace tidemill::ops
