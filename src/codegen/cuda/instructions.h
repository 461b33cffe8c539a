#pragma once

#include <array>

#include "codegen/function.h"
#include "tidemill/tensor.h"

/// PTX instructions that plain LLVM IR cannot say. They are inline assembly, which unlike the intrinsics is
/// spelled the same in every LLVM.
namespace tidemill::codegen::cuda {

/// Every thread of the block must reach it.
void barrier(Function& function);

// Every lane of the warp must reach these.

/// `x`, of any type, as the lane has it whose number differs from this one's in the bits of `flipped`.
Value from_partner(const Value& x, const Operand& flipped);
Value from_lane(const Value& x, const Value& source);
/// An i32 with a bit for each lane in which the condition holds.
Value ballot(const Value& condition);

/// One lane's share of a tile. With g = lane / 4 and t = lane % 4, and two 16-bit numbers in each word:
/// - `left`, 16 x 16: rows g, g + 8, g, g + 8, at depths 2t, 2t, 2t + 8, 2t + 8 and the next.
/// - `right`, 8 x 16: row g, at depths 2t and 2t + 8, and the next.
/// - the f32 sums, 16 x 8: row g and then row g + 8, each at columns 2t and 2t + 1.
using TileSums = std::array<Value, 4>;
TileSums multiply_tile(DType half, const std::array<Value, 4>& left, const std::array<Value, 2>& right,
                       const TileSums& sums);

/// Each hexadecimal digit of `selector` picks one of the eight bytes of a and b. Adding 8 fills the byte with
/// its sign.
Value pick_bytes(const Value& a, const Value& b, int selector);
/// Two f32 as a word of f16 or bf16, rounded to nearest.
Value pack_pair(DType half, const Value& low, const Value& high);
/// Words of two f16.
Value multiply_pairs(const Value& a, const Value& b);
/// Within 2 units in the last place.
Value power_of_two(const Value& x);
/// Unsigned. Returns what was there.
Value atomic_max(const Value& address, const Value& x);

}  // namespace tidemill::codegen::cuda
