#include "codegen/shuffles.h"

#include <fmt/format.h>

#include <bit>
#include <numeric>

namespace tidemill::codegen {
namespace {

/// Exchanges the odd blocks of a with the even blocks of b.
std::pair<Value, Value> swap_blocks(const Value& a, const Value& b, int block) {
  const int lanes = a.type.lanes;
  return {shuffle(a, b, lanes, [&](int i) { return (i & block) != 0 ? lanes + i - block : i; }),
          shuffle(a, b, lanes, [&](int i) { return (i & block) != 0 ? lanes + i : i + block; })};
}

Value reduce_mask(std::string_view op, const Value& mask) {
  if (mask.type.lanes == 1) return mask;
  return mask.function->call(Scalar::I1, fmt::format("llvm.vector.reduce.{}.{}", op, mask.type.suffix()),
                             {mask});
}

}  // namespace

Value shuffle(const Value& a, const Value& b, int lanes, const std::function<int(int)>& source) {
  std::vector<std::int64_t> mask(lanes);
  for (int i = 0; i < lanes; ++i) mask[i] = source(i);
  return a.function->instruction({a.type.scalar, lanes},
                                 fmt::format("shufflevector {}, {}, {}", a.typed(), b.typed(),
                                             a.function->constants(Scalar::I32, mask).typed()));
}

Value permute(const Value& table, const Value& positions, int width) {
  // LLVM knows the instruction only where the table and the positions each fill one vector.
  const int lanes = positions.type.lanes;
  if (lanes > width) {
    const Value front = permute(table, slice(positions, 0, lanes / 2), width);
    return shuffle(front, permute(table, slice(positions, lanes / 2, lanes / 2), width), lanes,
                   std::identity());
  }
  if (const int size = table.type.lanes; size > width) {
    const auto half = static_cast<int>(std::bit_ceil<unsigned>(size) / 2);
    const Value within = positions & (half - 1);
    const Value low = permute(slice(table, 0, half), within, width);
    const Value rest = shuffle(table, table, half, [&](int i) { return std::min(half + i, size - 1); });
    return select(positions < half, low, permute(rest, within, width));
  }
  const Value full = shuffle(table, table, width, [&](int i) { return i % table.type.lanes; });
  std::vector<Value> entries;
  entries.reserve(lanes);
  for (int i = 0; i < lanes; ++i) {
    entries.push_back(table.function->instruction(
        table.type.scalar, fmt::format("extractelement {}, {}", full.typed(), lane(positions, i).typed())));
  }
  return from_lanes(entries);
}

Value slice(const Value& x, int first, int lanes) {
  if (lanes == 1) return lane(x, first);
  return lanes == x.type.lanes ? x : shuffle(x, x, lanes, [&](int i) { return first + i; });
}

Value lane(const Value& x, int position) {
  if (x.type.lanes == 1) return x;
  return x.function->instruction(x.type.scalar,
                                 fmt::format("extractelement {}, i64 {}", x.typed(), position));
}

Value from_lanes(std::span<const Value> scalars) {
  if (scalars.size() == 1) return scalars[0];
  Value vector{scalars[0].function, {scalars[0].type.scalar, static_cast<int>(scalars.size())}, "poison"};
  for (std::size_t i = 0; i < scalars.size(); ++i) {
    vector = vector.function->instruction(
        vector.type, fmt::format("insertelement {}, {}, i64 {}", vector.typed(), scalars[i].typed(), i));
  }
  return vector;
}

Value lane_numbers(Function& function, Type type) {
  std::vector<std::int64_t> numbers(type.lanes);
  std::iota(numbers.begin(), numbers.end(), 0);
  return function.constants(type.scalar, numbers);
}

Value first_lanes(const Value& count, int lanes) {
  return lane_numbers(*count.function, {Scalar::I32, lanes}) <
         convert("trunc", smaller(count, lanes), Scalar::I32);
}

Value any_lane(const Value& mask) { return reduce_mask("or", mask); }
Value all_lanes(const Value& mask) { return reduce_mask("and", mask); }

Value fold(Value x, int lanes, const Combine& combine) {
  while (x.type.lanes > lanes) {
    const int half = x.type.lanes / 2;
    const Value low = slice(x, 0, half);
    x = combine(low, slice(x, half, half));
  }
  return x;
}

Value fold_each(std::vector<Value> vectors, const Combine& combine) {
  const auto count = static_cast<int>(vectors.size());
  const int lanes = vectors[0].type.lanes;
  if (count > lanes) {
    const Value front = fold_each({vectors.begin(), vectors.begin() + count / 2}, combine);
    const Value back = fold_each({vectors.begin() + count / 2, vectors.end()}, combine);
    return shuffle(front, back, count, [](int i) { return i; });
  }
  for (int block = 1; block < count; block *= 2) {
    for (int i = 0; i < count; i += 2 * block) {
      const auto [even, odd] = swap_blocks(vectors[i], vectors[i + block], block);
      vectors[i] = combine(even, odd);
    }
  }
  return fold(vectors[0], count, combine);
}

std::vector<Value> transpose(std::vector<Value> rows) {
  const auto lanes = static_cast<int>(rows.size());
  // Processors shuffle most cheaply inside groups of four lanes, where two interleavings transpose.
  const auto interleave = [&](const Value& a, const Value& b, int half) {
    return shuffle(a, b, lanes, [&](int i) { return (i & ~3) + 2 * half + (i & 3) / 2 + (i & 1) * lanes; });
  };
  for (int round = 0; round < 2; ++round) {
    const std::vector<Value> before = rows;
    for (int i = 0; i < lanes; ++i) {
      const int first = (i & ~3) + (i & 3) / 2;
      rows[i] = interleave(before[first], before[first + 2], i & 1);
    }
  }
  for (int block = 4; block < lanes; block *= 2) {
    for (int i = 0; i < lanes; ++i) {
      if ((i & block) == 0) std::tie(rows[i], rows[i + block]) = swap_blocks(rows[i], rows[i + block], block);
    }
  }
  return rows;
}

}  // namespace tidemill::codegen
