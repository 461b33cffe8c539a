#include "helpers.h"
#include "tidemill/tidemill.h"

namespace tidemill::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class Api : public testing::Test {
 protected:
  static Weights make_weights(double bias, const std::string& scope = "") {
    Weights weights;
    weights.add("w:qs", tensor_of(DType::F32, {2, 3}, {1, 0, 0, 1, 1, 1}), scope);
    weights.add("b", tensor_of(DType::F32, {2}, {bias, bias}), scope);
    return weights;
  }

  std::vector<double> call_linear() const {
    return values_of(linear({{tensor_of(DType::F32, {1, 3}, {1, 2, 3})}}).front());
  }

  const Model model{PROGRAMS "/pair.mlir"};
  Function linear = model.function("linear");
};

TEST_F(Api, DescribesItsFunctions) {
  EXPECT_THAT(model.function_names(), ElementsAre("linear", "take"));
  EXPECT_THAT([&] { model.function(); }, FailsWith("linear, take"));
  EXPECT_THAT([&] { model.function("give"); }, FailsWith("give", "linear, take"));
  const Signature& signature = linear.signature();
  ASSERT_EQ(signature.sizes.size(), 1);
  EXPECT_EQ(signature.inputs.at(0).type_string(), "f32[" + signature.sizes[0].name + ",3]");
  EXPECT_EQ(signature.weights.at(0).name(), "model::w:qs");
  EXPECT_EQ(signature.narrowest_float, DType::F32);
  EXPECT_TRUE(model.function("take").signature().inputs.at(0).overwritten);
}

TEST_F(Api, TakesNewWeightsAndOptionsInAnyOrder) {
  EXPECT_THAT([&] { call_linear(); }, FailsWith("model::w:qs", "model::b", "missing"));
  linear.bind(make_weights(10));
  EXPECT_THAT(call_linear(), ElementsAre(11, 16));
  linear.compile({.threads = 1, .cache = false});
  EXPECT_THAT(call_linear(), ElementsAre(11, 16));
  linear.bind(make_weights(20));
  EXPECT_THAT(call_linear(), ElementsAre(21, 26));
}

TEST_F(Api, PrefersWeightsOfTheVeryScope) {
  EXPECT_THAT([&] { linear.bind(make_weights(0, "other")); }, FailsWith("model::b", "missing"));
  Weights weights = make_weights(10);
  weights.add("b", Tensor(DType::F32, {2}), "model");
  linear.bind(weights);
  EXPECT_THAT(call_linear(), ElementsAre(1, 6));
}

TEST_F(Api, MakesUpOnlyWhatIsMissing) {
  Weights weights;
  weights.add("w:qs", Tensor(DType::F32, {2, 3}));
  EXPECT_EQ(linear.bind(weights, Missing::Random), 1);
  weights.add("b", Tensor(DType::I16, {2}));
  EXPECT_THAT([&] { linear.bind(weights, Missing::Random); }, FailsWith("model::b", "i16[2]", "f32[2]"));
}

TEST_F(Api, ListsEveryProblemWithInputs) {
  const std::vector<NamedTensor> given{
      {"arg0", Tensor(DType::F32, {5})}, {"arg1", Tensor(DType::I32, {2})}, {"arg2", Tensor(DType::F32, {})}};
  EXPECT_THAT([&] { model.function("take").arrange_inputs(given); },
              FailsWith("arg0 is f32[5]", "arg1 is i32[2]", "named arg2"));
}

TEST_F(Api, UpdatesInputsInPlace) {
  const std::vector inputs{tensor_of(DType::F32, {4}, {1, 2, 3, 4}), tensor_of(DType::I64, {2}, {3, 0})};
  EXPECT_THAT(values_of(model.function("take")(inputs).front()), ElementsAre(4, 1));
  EXPECT_THAT(values_of(inputs[0]), ElementsAre(-1, -2, -3, -4));
}

TEST_F(Api, ChecksWeightsAgainstEveryFunction) {
  EXPECT_THAT(check(model).problems, IsEmpty());
  Weights weights = make_weights(0);
  EXPECT_THAT(check(model, weights), testing::FieldsAre(IsEmpty(), IsEmpty()));
  weights.add("w:d", Tensor(DType::F32, {}));
  EXPECT_THAT(check(model, weights).remarks,
              ElementsAre(HasSubstr("never read: w:d"), HasSubstr("not their scales")));
  EXPECT_THAT(check(model, make_weights(0, "other")).problems,
              ElementsAre(HasSubstr("model::w:qs"), HasSubstr("model::b")));
}

}  // namespace
}  // namespace tidemill::test
