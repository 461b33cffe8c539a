#include "codegen/cuda/instructions.h"

#include <fmt/ranges.h>

#include "codegen/shuffles.h"

namespace tidemill::codegen::cuda {
namespace {

std::string typed_list(const std::vector<Value>& values) {
  std::vector<std::string> items;
  for (const Value& value : values) items.push_back(value.typed());
  return fmt::to_string(fmt::join(items, ", "));
}

Value pure(Scalar result, std::string_view text, std::string_view constraints, const std::vector<Value>& x) {
  return x[0].function->instruction(
      result, fmt::format(R"(call {} asm "{}", "{}"({}) nounwind memory(none))", Type(result).str(), text,
                          constraints, typed_list(x)));
}

/// LLVM must not move it into a branch that only some lanes take.
std::string collective(std::string_view result, std::string_view text, std::string_view constraints,
                       const std::vector<Value>& x) {
  return fmt::format(
      R"(call {} asm sideeffect "{}", "{}"({}) convergent nounwind memory(inaccessiblemem: readwrite))",
      result, text, constraints, typed_list(x));
}

Value exchange(const Value& x, std::string_view mode, const Value& selector) {
  std::vector<Value> pieces;
  if (x.type.lanes > 1) {
    for (int i = 0; i < x.type.lanes; ++i) pieces.push_back(exchange(lane(x, i), mode, selector));
    return from_lanes(pieces);
  }
  if (x.type.bits() == 64) return bitcast(exchange(bitcast(x, Scalar::I32), mode, selector), x.type.scalar);
  const Value word = x.type.is_float() ? bitcast(x, Scalar::I32) : convert("zext", x, Scalar::I32);
  const Value moved = x.function->instruction(
      Scalar::I32, collective("i32", fmt::format("shfl.sync.{}.b32 $0, $1, $2, 31, -1;", mode), "=r,r,r",
                              {word, convert("trunc", selector, Scalar::I32)}));
  return x.type.is_float() ? bitcast(moved, x.type.scalar) : convert("trunc", moved, x.type.scalar);
}

}  // namespace

void barrier(Function& function) {
  function.statement(R"(call void asm sideeffect "bar.sync 0;", "~{memory}"() convergent nounwind)");
}

Value from_partner(const Value& x, const Operand& flipped) {
  return exchange(x, "bfly", coerce(*x.function, flipped, Scalar::I64));
}

Value from_lane(const Value& x, const Value& source) { return exchange(x, "idx", source); }

Value ballot(const Value& condition) {
  return condition.function->instruction(
      Scalar::I32, collective("i32", "vote.sync.ballot.b32 $0, $1, -1;", "=r,b", {condition}));
}

TileSums multiply_tile(DType half, const std::array<Value, 4>& left, const std::array<Value, 2>& right,
                       const TileSums& sums) {
  constexpr std::string_view kFour = "{float, float, float, float}";
  Function& function = *left[0].function;
  const std::string text = fmt::format(
      "mma.sync.aligned.m16n8k16.row.col.f32.{0}.{0}.f32 {{$0, $1, $2, $3}}, {{$4, $5, $6, $7}}, {{$8, $9}}, "
      "{{$10, $11, $12, $13}};",
      name_of(half));
  const Value all =
      function.instruction(Scalar::F32, collective(kFour, text, "=f,=f,=f,=f,r,r,r,r,r,r,f,f,f,f",
                                                   {left[0], left[1], left[2], left[3], right[0], right[1],
                                                    sums[0], sums[1], sums[2], sums[3]}));
  TileSums result;
  for (int i = 0; i < 4; ++i)
    result[i] = function.instruction(Scalar::F32, fmt::format("extractvalue {} {}, {}", kFour, all.name, i));
  return result;
}

Value pick_bytes(const Value& a, const Value& b, int selector) {
  return pure(Scalar::I32, fmt::format("prmt.b32 $0, $1, $2, {};", selector), "=r,r,r", {a, b});
}

Value pack_pair(DType half, const Value& low, const Value& high) {
  return pure(Scalar::I32, fmt::format("cvt.rn.{}x2.f32 $0, $1, $2;", name_of(half)), "=r,f,f", {high, low});
}

Value multiply_pairs(const Value& a, const Value& b) {
  return pure(Scalar::I32, "mul.rn.f16x2 $0, $1, $2;", "=r,r,r", {a, b});
}

Value power_of_two(const Value& x) { return pure(Scalar::F32, "ex2.approx.ftz.f32 $0, $1;", "=f,f", {x}); }

Value atomic_max(const Value& address, const Value& x) {
  return x.function->instruction(x.type,
                                 fmt::format("atomicrmw umax {}, {} monotonic", address.typed(), x.typed()));
}

}  // namespace tidemill::codegen::cuda
