// What Python does not reach. tests/generation has the rest.

#include "helpers.h"
#include "tidemill/tidemill.h"

namespace tidemill::test {
namespace {

using testing::ElementsAre;

/// Each token is followed by the next, modulo 8.
Generator counting_generator() {
  const Tensor table(DType::F32, {8, 8});
  for (int token = 0; token < 8; ++token) table.set((token * 8) + ((token + 1) % 8), 1);
  Weights weights;
  weights.add("table", table);
  return {Model(PROGRAMS "/count.mlir"), weights, {.page_size = 4, .context = 12}};
}

TEST(Generator, StreamsAndStopsEachRequestInItsOwnWay) {
  Generator generator = counting_generator();
  const std::vector<Request> requests{
      {.prompt = {5, 6}, .max_new_tokens = 3}, {.prompt = {0}, .stop_tokens = {2}}, {.prompt = {3}}};
  for (int round = 0; round < 2; ++round) {
    std::vector<std::int64_t> order;
    const std::vector<Completion> completions = generator.generate(requests, [&](const NewToken& token) {
      order.push_back(token.request);
      return token.token != 5;
    });
    EXPECT_THAT(order, ElementsAre(0, 1, 0, 1, 2, 0, 2));
    EXPECT_THAT(completions[0].tokens, ElementsAre(7, 0, 1));
    EXPECT_EQ(completions[0].finish, Finish::Length);
    EXPECT_THAT(completions[1].tokens, ElementsAre(1, 2));
    EXPECT_THAT(completions[2].tokens, ElementsAre(4, 5));
  }
  EXPECT_THAT([&] { generator.generate(std::vector<Request>{{.prompt = {1}}, {.prompt = {8}}}); },
              FailsWith("request 1", "vocabulary"));
  EXPECT_TRUE(generator.idle());
}

TEST(Generator, GoesOnAfterAnInterruptedStep) {
  Generator generator = counting_generator();
  generator.submit({.prompt = {1, 2, 3, 4}});
  for (const std::int64_t expected : {5, 6}) {
    EXPECT_THAT([&] { generator.step([](double) { throw Error("interrupted"); }); },
                FailsWith("interrupted"));
    EXPECT_EQ(generator.step().at(0).token, expected);
  }
  EXPECT_EQ(generator.statistics().peak_pages, 2);
}

}  // namespace
}  // namespace tidemill::test
