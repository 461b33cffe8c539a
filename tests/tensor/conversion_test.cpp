// Every value of every narrow float, against the formats' published facts and no bit tricks.

#include <bit>
#include <cmath>
#include <limits>

#include "helpers.h"
#include "tensor/dtype.h"

namespace tidemill::test {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

struct Definition {
  DType dtype;
  int fraction_bits;
  double least;
  double greatest;
  bool has_infinity;
  bool has_negative_zero;

  int sign() const { return size_of(dtype) == 1 ? 0x80 : 0x8000; }

  /// Patterns count upwards from zero, in steps that double with each binade after the first two. The last
  /// entry is the one that would follow the greatest.
  std::vector<double> ladder() const {
    std::vector<double> values{0};
    for (double step = least; values.back() <= greatest;) {
      values.push_back(values.back() + step);
      if (values.back() == std::ldexp(step, fraction_bits + 1)) step *= 2;
    }
    return values;
  }
};

class Conversion : public testing::TestWithParam<Definition> {
 protected:
  static float decode(int bits) { return decode_float(GetParam().dtype, bits); }

  /// Checks both signs. `rung` is the place on the ladder that the magnitude must round to.
  void expect_encoding(float magnitude, int rung) const {
    const Definition& format = GetParam();
    for (const int sign : {0, format.sign()}) {
      const float value = sign != 0 ? -magnitude : magnitude;
      const int bits = encode_float(format.dtype, value);
      if (rung == overflow_ && !format.has_infinity) {
        ASSERT_TRUE(std::isnan(decode(bits))) << value;
      } else {
        ASSERT_EQ(bits, rung == 0 && !format.has_negative_zero ? 0 : sign + rung) << value;
      }
    }
  }

  const std::vector<double> ladder_ = GetParam().ladder();
  const int overflow_ = static_cast<int>(ladder_.size()) - 1;
};

TEST_P(Conversion, DecodesEveryPattern) {
  const Definition& format = GetParam();
  ASSERT_EQ(ladder_[overflow_ - 1], format.greatest);
  for (int bits = 0; bits < 2 * format.sign(); ++bits) {
    const int rung = bits % format.sign();
    const bool is_infinite = rung == overflow_ && format.has_infinity;
    if ((rung >= overflow_ && !is_infinite) || (bits == format.sign() && !format.has_negative_zero)) {
      ASSERT_TRUE(std::isnan(decode(bits))) << bits;
      continue;
    }
    ASSERT_EQ(std::fabs(decode(bits)), is_infinite ? kInfinity : ladder_[rung]) << bits;
    ASSERT_EQ(std::signbit(decode(bits)), bits >= format.sign()) << bits;
  }
}

TEST_P(Conversion, EncodesEveryValueAndBothSidesOfEveryTie) {
  for (int rung = 0; rung < overflow_ && !HasFailure(); ++rung) {
    const auto tie = static_cast<float>((ladder_[rung] + ladder_[rung + 1]) / 2);
    expect_encoding(static_cast<float>(ladder_[rung]), rung);
    expect_encoding(std::nextafter(tie, 0.0F), rung);
    expect_encoding(tie, rung + (rung % 2));
    expect_encoding(std::nextafter(tie, kInfinity), rung + 1);
  }
}

TEST_P(Conversion, EncodesExtremes) {
  expect_encoding(std::numeric_limits<float>::denorm_min(), 0);
  expect_encoding(std::numeric_limits<float>::max(), overflow_);
  expect_encoding(kInfinity, overflow_);
  for (const float nan :
       {kNan, -kNan, std::bit_cast<float>(0x7F800001U), std::bit_cast<float>(0xFFFFFFFFU)}) {
    EXPECT_TRUE(std::isnan(decode(encode_float(GetParam().dtype, nan))));
  }
}

INSTANTIATE_TEST_SUITE_P(NarrowFloats, Conversion,
                         testing::Values(Definition{DType::F8E4M3FN, 3, 0x1p-9, 448, false, true},
                                         Definition{DType::F8E4M3FNUZ, 3, 0x1p-10, 240, false, false},
                                         Definition{DType::F8E5M2, 2, 0x1p-16, 57344, true, true},
                                         Definition{DType::F8E5M2FNUZ, 2, 0x1p-17, 57344, false, false},
                                         Definition{DType::F16, 10, 0x1p-24, 65504, true, true},
                                         Definition{DType::BF16, 7, 0x1p-133, 0x1.FEp127, true, true}),
                         [](const auto& test) { return std::string(name_of(test.param.dtype)); });

TEST(Rounding, TakesAnF64ThroughF32) {
  const double just_above_a_tie = 1 + 0x1p-11 + 0x1p-40;
  EXPECT_EQ(round_to(DType::F16, just_above_a_tie), 1);
}

}  // namespace
}  // namespace tidemill::test
