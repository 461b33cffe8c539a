#include <cmath>

#include "helpers.h"
#include "tidemill/statistics.h"

namespace tidemill::test {
namespace {

using testing::ElementsAre;

TEST(Tensor, TruncatesSaturatesAndWrapsIntegers) {
  EXPECT_THAT(values_of(tensor_of(DType::I8, {5}, {-1.9, 130, NAN, INFINITY, -INFINITY})),
              ElementsAre(-1, -126, 0, -1, 0));
  EXPECT_THAT(values_of(tensor_of(DType::U16, {1}, {-1})), ElementsAre(65535));
  EXPECT_THAT(values_of(tensor_of(DType::Bool, {3}, {0, 0.5, 256})), ElementsAre(0, 1, 1));
}

TEST(Tensor, HoldsAllOfI64) {
  const Tensor tensor(DType::I64, {});
  tensor.set_integer(0, INT64_MAX - 1);
  EXPECT_EQ(tensor.get_integer(0), INT64_MAX - 1);
}

TEST(Tensor, RefusesImpossibleShapes) {
  EXPECT_THAT([] { Tensor(DType::F32, {2, -1}); }, FailsWith("f32[2,-1]", "negative"));
  EXPECT_THAT([] { Tensor(DType::F32, {1LL << 32, 1LL << 32}); }, FailsWith("too large"));
  EXPECT_EQ(Tensor(DType::F32, {3, 0}).bytes(), 0);
}

TEST(Statistics, SummarizesEachTypeAcrossBlocks) {
  for (const DType dtype : {DType::F8E5M2, DType::F16, DType::BF16, DType::F32, DType::F64}) {
    const Tensor tensor = tensor_of(dtype, {70001}, {NAN, -3});
    tensor.set(40000, -INFINITY);
    tensor.set(70000, 7);
    const Summary found = summarize(tensor);
    EXPECT_THAT(found, testing::FieldsAre(1, 1, 69999, -3, 7, 4)) << name_of(dtype);
  }
  EXPECT_EQ(summarize(tensor_of(DType::C64, {1}, {0, NAN})).nans, 1);
  EXPECT_EQ(summarize(Tensor(DType::F32, {0})).finite, 0);
}

TEST(Statistics, ComparesValues) {
  const Tensor expected = tensor_of(DType::F32, {4}, {NAN, INFINITY, 30, 40});
  EXPECT_EQ(compare(expected, expected).snr_db(), INFINITY);
  const Difference near = compare(tensor_of(DType::F16, {4}, {NAN, INFINITY, 30, 40.5}), expected);
  EXPECT_THAT(near, testing::FieldsAre(1, 0.5, 3, 2500, 0.25));
  EXPECT_DOUBLE_EQ(near.snr_db(), 40);
  EXPECT_EQ(compare(tensor_of(DType::F32, {4}, {0, INFINITY, 30, 40}), expected).snr_db(), -INFINITY);
  EXPECT_THAT([&] { compare(Tensor(DType::F32, {2, 2}), expected); }, FailsWith("f32[2,2]", "f32[4]"));
}

TEST(Statistics, ComparesLargeIntegersExactly) {
  const Tensor a = tensor_of(DType::I64, {}, {0x1p60});
  const Tensor b = a.clone();
  b.set_integer(0, a.get_integer(0) + 1);
  EXPECT_EQ(compare(a, b).largest_error, 1);
}

}  // namespace
}  // namespace tidemill::test
