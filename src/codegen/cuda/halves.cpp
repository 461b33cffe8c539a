#include "codegen/cuda/halves.h"

#include <cmath>

#include "codegen/conversions.h"
#include "codegen/cuda/instructions.h"
#include "codegen/shuffles.h"

namespace tidemill::codegen::cuda {
namespace {

/// Four E4M3 numbers, with either bias, as f16. All 256 values are exact. Hopper's own conversion knows only
/// E4M3FN, and would read an E4M3FNUZ as twice its value, its 240 as NaN, and its NaN as zero.
void widen_e4m3(const Value& word, DType dtype, std::vector<Value>& pairs) {
  const FloatFormat format = format_of(dtype);
  const Value magnitudes = word & 0x7F7F7F7F;
  // The top bit of each byte says whether it is NaN.
  const Value nans = format.specials == FloatFormat::Specials::AllOnesNan
                         ? magnitudes + 0x01010101
                         : word & ((magnitudes + 0x7F7F7F7F) ^ -1);
  const std::uint32_t scale = encode_float(DType::F16, std::ldexp(1.0F, 15 - format.bias));
  for (const auto& [extend, signs] : {std::pair{0x9180, 0x9988}, {0xB3A2, 0xBBAA}}) {
    const Value fields = (pick_bytes(word, word, extend) << 7) & 0xBF80BF80;
    pairs.push_back(multiply_pairs(fields | pick_bytes(nans, nans, signs),
                                   word.function->constant(Scalar::I32, scale << 16 | scale)));
  }
}

}  // namespace

std::optional<DType> loaded_type(const schedule::Nest& nest) {
  const schedule::Term& root = nest.terms[nest.root];
  return root.kind == schedule::Term::Kind::Load ? std::optional(root.stored) : std::nullopt;
}

std::vector<Value> fetch_pairs(GpuFunction::Part& part, DType half, const Value& batch, const Value& row,
                               const Value& vector, int lanes) {
  const schedule::Term& root = part.nest.terms[part.nest.root];
  const std::optional<DType> stored = loaded_type(part.nest);
  const bool is_e4m3 = half == DType::F16 && lanes % 4 == 0 && stored && is_fp8(*stored) &&
                       format_of(*stored).exponent_bits == 4;
  std::vector<Value> pairs;
  part.at(batch, row, vector, lanes, [&] {
    if (stored != half && !is_e4m3) {
      const Value x = part.root();
      for (int i = 0; i < lanes; i += 2) pairs.push_back(pack_pair(half, lane(x, i), lane(x, i + 1)));
      return;
    }
    const Value bits = part.addressing.load(root.slot, memory_scalar(root.stored), root.expr);
    const Value words = bitcast(broadcast(bits, lanes), Scalar::I32);
    for (int i = 0; i < words.type.lanes; ++i)
      is_e4m3 ? widen_e4m3(lane(words, i), root.stored, pairs) : pairs.push_back(lane(words, i));
  });
  return pairs;
}

}  // namespace tidemill::codegen::cuda
