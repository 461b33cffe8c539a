#include <bit>
#include <cmath>

#include "kernels/harness.h"
#include "ops/reductions.h"

namespace tidemill::testing {
namespace {

using enum DType;
using ir::Op;

constexpr std::array kNarrowFloats{F8E4M3FN, F8E4M3FNUZ, F8E5M2, F8E5M2FNUZ, F16, BF16};

Tensor every_value(DType dtype) {
  Tensor tensor(dtype, {std::int64_t{1} << (8 * size_of(dtype))});
  for (std::int64_t bits = 0; bits < tensor.size(); ++bits) {
    if (is_half(dtype)) {
      tensor.data<std::uint16_t>()[bits] = bits;
    } else {
      tensor.data<std::uint8_t>()[bits] = bits;
    }
  }
  return tensor;
}

/// Each value of the type, each tie between two, the neighbours of both, and what lies past the ends.
Tensor rounding_cases(DType dtype) {
  const Tensor all = every_value(dtype);
  std::vector<double> cases{kInfinity, -kInfinity, kNan, 3e38, -3e38, 1e-45, -1e-45};
  for (std::int64_t i = 1; i < all.size(); ++i) {
    const double half_step = (all.get(i) - all.get(i - 1)) / 2;
    for (const double centre : {all.get(i), all.get(i) - half_step, all.get(i) + half_step}) {
      const auto x = static_cast<float>(centre);
      cases.insert(cases.end(), {x, std::nextafter(x, INFINITY), std::nextafter(x, -INFINITY)});
    }
  }
  return tensor_of(F32, {std::ssize(cases)}, cases);
}

ON_EACH_TARGET(Conversions);

TEST_P(Conversions, DecodeEveryValue) {
  for (const DType dtype : kNarrowFloats) {
    Program p(target());
    p.result(cast(p.input(dtype, {p.size()}), F32));
    EXPECT_TRUE(p.agrees({every_value(dtype)}, 0));
  }
}

TEST_P(Conversions, RoundEveryValueAndTie) {
  for (const DType dtype : kNarrowFloats) {
    Program stored(target());
    stored.result(cast(stored.input(F32, {stored.size()}), dtype));
    Program held(target());
    held.result(cast(cast(held.input(F32, {held.size()}), dtype), F32));
    const Tensor cases = rounding_cases(dtype);
    EXPECT_TRUE(stored.agrees({cases}, 0)) << name_of(dtype);
    EXPECT_TRUE(held.agrees({cases}, 0)) << name_of(dtype);
  }
}

std::vector<double> awkward(DType dtype) {
  if (is_float(dtype))
    return {0,      -0.0, 1,     -1,    0.5,       -2.5,       3.5,  7, 300,
            -70000, 1e10, -1e19, 1e-40, kInfinity, -kInfinity, kNan, 2};
  const double top = std::ldexp(1.0, static_cast<int>(8 * size_of(dtype)) - 1);
  return {0, 1, -1, 2, -7, 100, 5, -top, top / 2, 3, -128};
}

TEST(Casts, BetweenEveryPairOfTypes) {
  const std::array types{Bool, I8, I16, I32, I64, U8, U16, U32, F8E4M3FN, F16, BF16, F32, F64};
  for (const DType from : types) {
    Program p;
    const Array x = p.input(from, {17});
    for (const DType to : types) p.result(cast(x, to));
    EXPECT_TRUE(p.agrees({tensor_of(from, {17}, awkward(from))}, 0));
  }
}

TEST(Elementwise, ExactOpsOnEveryPairOfAwkwardValues) {
  for (const DType dtype : {Bool, I8, U8, I32, I64, F8E4M3FNUZ, F16, BF16, F32, F64}) {
    const std::vector<double> values = awkward(dtype);
    const auto count = std::ssize(values);
    Program p;
    const Array a = broadcast_to(p.input(dtype, {count, 1}), {count, count});
    const Array b = broadcast_to(p.input(dtype, {count}), {count, count});
    for (auto code = static_cast<int>(Op::Neg); code < static_cast<int>(Op::Select); ++code) {
      const auto op = static_cast<Op>(code);
      const ir::OpInfo& facts = info(op);
      const bool approximate = (op >= Op::Exp && op <= Op::Hypot) || op == Op::Pow;
      const bool defined =
          facts.domain != (is_float(dtype) ? ir::OpInfo::Domain::Bits : ir::OpInfo::Domain::Floats);
      const bool needs_numbers = op == Op::Neg || op == Op::Sub || op == Op::Div || op == Op::Rem ||
                                 op == Op::ShiftLeft || op == Op::ShiftRight;
      // A NaN's sign is not kept.
      if (op == Op::CopySign && is_narrow_float(dtype)) continue;
      if (approximate || !defined || (dtype == Bool && needs_numbers)) continue;
      std::vector<ir::Value> operands{b.value()};
      if (facts.arity == 2) operands.insert(operands.begin(), a.value());
      p.result(a.with(p.graph.elementwise(op, operands, facts.compares ? Bool : dtype)));
    }
    EXPECT_TRUE(p.agrees({tensor_of(dtype, {count, 1}, values), tensor_of(dtype, {count}, values)}, 0));
  }
}

TEST(Elementwise, MathsIsWithinThreeUnitsInTheLastPlace) {
  // A prime stride through all bit patterns meets every exponent, of both signs, with NaN among them.
  constexpr std::uint32_t kStride = 8209;
  Tensor x(F32, {UINT32_MAX / kStride});
  for (std::int64_t i = 0; i < x.size(); ++i) x.data<std::uint32_t>()[i] = i * kStride;
  const std::array specials{kInfinity, -kInfinity, -0.0, 1.0, 88.72, 88.73, -103.9, 131071.0};
  for (std::size_t i = 0; i < specials.size(); ++i) x.set(static_cast<std::int64_t>(i) + 1, specials[i]);
  for (const Op op : {Op::Exp, Op::Expm1, Op::Log, Op::Log1p, Op::Sin, Op::Cos, Op::Tanh, Op::Erf}) {
    Program p;
    p.result(ops::apply(op, {p.input(F32, {p.size()})}));
    const Tensor got = p.run({x})[0];
    const Tensor wanted = p.reference({x})[0];
    for (std::int64_t i = 0; i < x.size(); ++i) {
      const float y = wanted.data<float>()[i];
      const std::int64_t distance =
          std::int64_t{got.data<std::int32_t>()[i]} - std::bit_cast<std::int32_t>(y);
      ASSERT_TRUE(std::isnan(y) ? std::isnan(got.get(i)) : std::abs(distance) <= (std::isinf(y) ? 0 : 3))
          << info(op).name << '(' << x.get(i) << ") gave " << got.get(i) << ", " << distance << " units from "
          << y;
    }
  }
}

TEST(Elementwise, LibraryMaths) {
  for (const DType dtype : {F32, F64}) {
    Program p;
    const Array x = p.input(dtype, {37});
    for (const Array y : {exp(x), log(x), sin(x), cos(x), tanh(x), erf(x), pow(abs(x), x), pow(x, x)})
      p.result(y);
    for (auto code = static_cast<int>(Op::Exp2); code <= static_cast<int>(Op::Hypot); ++code) {
      const auto op = static_cast<Op>(code);
      p.result(info(op).arity == 1 ? ops::apply(op, {x}) : ops::apply(op, {-0.5, x}));
    }
    EXPECT_TRUE(p.agrees({random_tensor(dtype, {37})}, 6 * unit_roundoff(dtype)));
  }
}

TEST(Casts, OfBits) {
  for (const auto& [a, b] :
       {std::pair{F32, I32}, {F64, I64}, {F16, U16}, {BF16, F16}, {F8E5M2, I8}, {U8, I8}}) {
    Program p;
    const Array x = p.input(a, {37});
    const Array y = x.with(p.graph.elementwise(Op::Bitcast, {x.value()}, b));
    p.result(y);
    p.result(x.with(p.graph.elementwise(Op::Bitcast, {y.value()}, a)));
    EXPECT_TRUE(p.agrees({random_tensor(a, {37}, 0, 100)}, 0)) << name_of(a);
  }
}

TEST(Rounding, ACastReadsARoundedValue) {
  Program p;
  p.result(cast(rounded(p.input(F16, {100}) * 1000.0, F16), F32));
  EXPECT_TRUE(p.agrees({random_tensor(F16, {100})}, 0));
}

TEST(Rounding, AComparisonOrAFloorReadsARoundedValue) {
  Program p;
  const Array x = rounded(p.input(BF16, {8, 100}) * 77.7, BF16);
  const Array peaks = reduce(Op::Max, x, {{1}}, BF16);
  p.result(peaks);
  p.result(equal(x, peaks));
  p.result(floor(x));
  EXPECT_TRUE(p.agrees({random_tensor(BF16, {8, 100})}, 0));
}

TEST(Rounding, Fp8ResultsAlwaysRound) {
  Program p;
  const Array x = p.input(F8E4M3FNUZ, {256});
  const Array y = p.input(BF16, {256});
  p.result(rounded(rounded(x * y, F8E4M3FNUZ) + rounded(-x, F8E4M3FNUZ), F8E4M3FNUZ));
  EXPECT_TRUE(p.agrees({every_value(F8E4M3FNUZ), random_tensor(BF16, {256})}, 0));
}

TEST(Rounding, ExactRoundsEveryOpAndWideNone) {
  const auto through_overflow = [](Precision precision) {
    Program p(Target::host(), precision);
    const Array x = p.input(F16, {1});
    const Array large = rounded(x * x, F16);
    p.result(rounded((precision == Precision::Wide ? cast(cast(large, F32), F16) : large) / x, F16));
    return p.run({tensor_of(F16, {1}, {1000})})[0].get(0);
  };
  EXPECT_EQ(through_overflow(Precision::Exact), kInfinity);
  EXPECT_EQ(through_overflow(Precision::Wide), 1000);
}

}  // namespace
}  // namespace tidemill::testing
