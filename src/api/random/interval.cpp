#include "api/random/interval.h"

#include <algorithm>
#include <functional>

namespace tidemill::random {
namespace {

using ir::Kind;
using ir::Op;
using ir::Range;

constexpr Range kAnything{-Range::kUnbounded, Range::kUnbounded};

Range hull(Range a, Range b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }

/// For a function that is monotonic in each argument.
template <class Function>
Range over_corners(Range a, Range b, Function function) {
  const auto at = [&](__int128_t x, __int128_t y) {
    return static_cast<std::int64_t>(std::clamp<__int128_t>(function(x, y), kAnything.low, kAnything.high));
  };
  const auto [low, high] =
      std::minmax({at(a.low, b.low), at(a.low, b.high), at(a.high, b.low), at(a.high, b.high)});
  return {low, high};
}

Range truth(bool always, bool never) { return {always ? 1 : 0, never ? 0 : 1}; }

Range bound_elementwise(Op op, Range a, Range b, bool is_bool) {
  const bool disjoint = a.high < b.low || b.high < a.low;
  const bool identical = !disjoint && a.low == a.high && b.low == b.high;
  const auto least = [](auto x, auto y) { return std::min(x, y); };
  const auto greatest = [](auto x, auto y) { return std::max(x, y); };
  switch (op) {
    case Op::Cast: return is_bool ? truth(a.low > 0 || a.high < 0, a.low == 0 && a.high == 0) : a;
    case Op::Neg: return {-a.high, -a.low};
    case Op::Abs: return {std::max<std::int64_t>({a.low, -a.high, 0}), std::max(a.high, -a.low)};
    case Op::Not: return is_bool ? Range{1 - a.high, 1 - a.low} : kAnything;
    case Op::Add: return over_corners(a, b, std::plus());
    case Op::Sub: return over_corners(a, b, std::minus());
    case Op::Mul: return over_corners(a, b, std::multiplies());
    case Op::Div: return b.low > 0 ? over_corners(a, b, std::divides()) : kAnything;
    case Op::Rem:
      if (b.low <= 0) return kAnything;
      return {std::clamp<std::int64_t>(a.low, 1 - b.high, 0),
              std::clamp<std::int64_t>(a.high, 0, b.high - 1)};
    case Op::Min: return over_corners(a, b, least);
    case Op::Max: return over_corners(a, b, greatest);
    case Op::And:
      if (is_bool) return over_corners(a, b, least);
      return a.low >= 0 && b.low >= 0 ? Range{0, std::min(a.high, b.high)} : kAnything;
    case Op::Or: return is_bool ? over_corners(a, b, greatest) : kAnything;
    case Op::Xor: return is_bool ? truth(disjoint, identical) : kAnything;
    case Op::Equal: return truth(identical, disjoint);
    case Op::NotEqual: return truth(disjoint, identical);
    case Op::Less: return truth(a.high < b.low, a.low >= b.high);
    case Op::LessEqual: return truth(a.high <= b.low, a.low > b.high);
    default: return kAnything;
  }
}

Range bound_exactly(const ir::Node& node, std::span<const Range> ranges,
                    std::span<const std::int64_t> symbols) {
  const auto operand = [&](std::size_t i) {
    return ranges[node.operands[std::min(i, node.operands.size() - 1)]->id];
  };
  Range range = operand(0);
  switch (node.kind) {
    case Kind::Elementwise:
      if (node.op != Op::Select)
        return bound_elementwise(node.op, range, operand(1), node.dtype == DType::Bool);
      return range.low != range.high ? hull(operand(1), operand(2)) : operand(range.low != 0 ? 1 : 2);
    case Kind::Reindex: {
      if (!node.padded) return range;
      const auto fill = std::clamp(std::get<std::int64_t>(node.number), kAnything.low, kAnything.high);
      return hull(range, {fill, fill});
    }
    case Kind::Concat:
      for (const ir::Value piece : node.operands) range = hull(range, ranges[piece->id]);
      return range;
    case Kind::Reduce: {
      if (node.op != Op::Add) return node.op == Op::Mul ? kAnything : range;
      const std::int64_t count =
          ir::element_count(std::span(node.operands[0]->shape).last(node.slot)).evaluate(symbols);
      return over_corners(range, {count, count}, std::multiplies());
    }
    case Kind::Scatter: return node.op == Op::Add || node.op == Op::Mul ? kAnything : hull(range, operand(1));
    case Kind::Sort:
      return {0, std::max<std::int64_t>(node.operands[0]->shape.back().evaluate(symbols) - 1, 0)};
    case Kind::Table:
    case Kind::Check: return range;
    default: return kAnything;
  }
}

}  // namespace

Range range_of(DType dtype) {
  if (dtype == DType::Bool) return {0, 1};
  if (dtype == DType::I64 || !is_integer(dtype)) return kAnything;
  const std::int64_t count = std::int64_t{1} << (8 * size_of(dtype));
  return is_signed_integer(dtype) ? Range{-count / 2, (count / 2) - 1} : Range{0, count - 1};
}

Range bound(const ir::Node& node, std::span<const Range> ranges, std::span<const std::int64_t> symbols) {
  const Range exact = bound_exactly(node, ranges, symbols);
  const Range type = range_of(node.dtype);
  const bool may_wrap = exact.low < type.low || exact.high > type.high;
  return may_wrap ? type : exact;
}

}  // namespace tidemill::random
