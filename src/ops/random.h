#pragma once

#include "ops/array.h"

/// Random numbers are a hash of a seed and the element's position, so every call and every thread count gives
/// the same ones. Ops that should be independent need different seeds.
namespace tidemill::ops {

/// f32 from 0 up to but without 1.
Array random_uniform(ir::Graph& graph, const Shape& shape, std::uint64_t seed);
/// f32 with mean 0 and deviation 1.
Array random_normal(ir::Graph& graph, const Shape& shape, std::uint64_t seed);
/// i64 from 0 to 2^62 - 1.
Array random_integers(ir::Graph& graph, const Shape& shape, std::uint64_t seed);
/// Draws with replacement from logits[..., classes], giving i64 [..., samples].
Array random_categorical(Array logits, const Expr& samples, std::uint64_t seed);

}  // namespace tidemill::ops
