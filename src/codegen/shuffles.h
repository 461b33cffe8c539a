#pragma once

#include "codegen/function.h"

namespace tidemill::codegen {

using Combine = std::function<Value(const Value&, const Value&)>;
inline Value add(const Value& a, const Value& b) { return a + b; }

/// Lane i is lane `source(i)` of a followed by b.
Value shuffle(const Value& a, const Value& b, int lanes, const std::function<int(int)>& source);
/// Lane i is the lane of `table` that lane i of `positions` names. On x86 that is one instruction
/// for each of the processor's vectors of `width` lanes in the table, and in the positions.
Value permute(const Value& table, const Value& positions, int width);
Value slice(const Value& x, int first, int lanes);
Value lane(const Value& x, int position);
Value from_lanes(std::span<const Value> scalars);
/// 0, 1, 2 and so on.
Value lane_numbers(Function& function, Type type);
/// A mask of the lanes below `count`, which is not negative.
Value first_lanes(const Value& count, int lanes);
Value any_lane(const Value& mask);
Value all_lanes(const Value& mask);

/// Combines halves until `lanes` are left.
Value fold(Value x, int lanes, const Combine& combine);
/// Lane i of the result combines all lanes of vectors[i], for less work than folding each. The number of
/// vectors is a power of two.
Value fold_each(std::vector<Value> vectors, const Combine& combine);
/// As many vectors of 32-bit lanes as each has lanes.
std::vector<Value> transpose(std::vector<Value> rows);

}  // namespace tidemill::codegen
