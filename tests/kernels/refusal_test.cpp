// A call that is refused for its arguments leaves the inputs that it would have updated as they were.

#include <gmock/gmock.h>

#include "kernels/harness.h"
#include "ops/control.h"
#include "ops/indexing.h"
#include "tidemill/error.h"

namespace tidemill::testing {
namespace {

using enum DType;

Array taken(Array x, Array indices) {
  return gather(x, select_slices(x, 0, indices, ops::Negative::Refused));
}

/// `later` gets the updated cache, and an argument for which 1 is right and `wrong` is not.
void expect_cache_is_kept(const std::function<Array(Array cache, Array argument)>& later, double wrong) {
  Program p;
  const Array cache = p.input(F32, {1000, 4});
  const Array places = p.input(I64, {2});
  const Array argument = p.input(I64, {2});
  const Array updated =
      scatter(cache, select_slices(cache, 0, places, ops::Negative::Refused), ops::full(p.graph, F32, 7.0));
  p.result(later(updated, argument));
  p.graph.overwrite(0, updated.value());
  EXPECT_LT(p.statistics(Sizes(p.graph.symbols.size())).arena_bytes, 4000) << "the update is not in place";

  std::vector inputs{tensor_of(F32, {1000, 4}, {3}), tensor_of(I64, {2}, {0, 1}),
                     tensor_of(I64, {2}, {wrong, 1})};
  EXPECT_THROW(p.run(inputs), Error);
  EXPECT_TRUE(matches(inputs[0], tensor_of(F32, {1000, 4}, {3}), 0));
  inputs[2] = tensor_of(I64, {2}, {1});
  EXPECT_TRUE(p.agrees(inputs, 0));
}

TEST(Refusal, OfAnIndexIntoTheUpdatedCache) { expect_cache_is_kept(taken, 1000); }

TEST(Refusal, OfAnIndexThatComesFromTheUpdatedCache) {
  const auto chase = [](Array cache, Array argument) {
    return taken(cache, argument + cast(slice(select(cache, 0, 0), 0, {0, 2}), I64));
  };
  expect_cache_is_kept(chase, 995);
}

TEST(Refusal, UndoesUpdatesThatOverlapAndRepeat) {
  for (const DType dtype : {F8E4M3FN, F16, F32, I64}) {
    Program p;
    const Array cache = p.input(dtype, {300, 20});
    const Array places = p.input(I64, {p.size()});
    const Array limit = p.input(I64, {});
    const ops::Selection rows = select_slices(cache, 0, places, ops::Negative::Refused);
    const Array added = cache.with(
        p.graph.scatter(cache.value(), gather(ops::full(p.graph, dtype, 1.0, cache.shape()), rows).value(),
                        rows.map, ir::Op::Add));
    const Array updated = replace_slice(added, 0, {1, 2}, ops::full(p.graph, dtype, 4.0, {2, 20}));
    p.result(taken(limit + places, cast(select(select(updated, 0, 1), 0, 0), I64) - limit));
    p.graph.overwrite(0, updated.value());

    const Tensor before = random_tensor(dtype, {300, 20});
    std::vector inputs{random_tensor(dtype, {300, 20}), tensor_of(I64, {4}, {2, 0, 2, 299}),
                       tensor_of(I64, {}, {0})};
    EXPECT_THROW(p.run(inputs), Error);
    EXPECT_TRUE(matches(inputs[0], before, 0));
    inputs[2] = tensor_of(I64, {}, {1});
    EXPECT_TRUE(p.agrees(inputs, 0.1));
  }
}

TEST(Refusal, OfADivisor) {
  expect_cache_is_kept([](Array, Array argument) { return 6 / argument; }, 0);
}

TEST(Refusal, OfASize) {
  const auto first_rows = [](Array cache, Array count) {
    return slice(cache, 0, {0, ops::measure(select(count, 0, 0), 0, 9)});
  };
  expect_cache_is_kept(first_rows, 10);
}

TEST(Refusal, OfAnIndexInALoop) {
  const auto chase = [](Array, Array indices) {
    return ops::loop(indices.graph(), 3, {}, {indices}, [](const ir::Expr&, const ops::Arrays& held) {
      return ops::Trip{{taken(held[0], held[0])}};
    })[0];
  };
  expect_cache_is_kept(chase, 2);
}

TEST(Refusal, OfSizesThatOverflowInAValueThatIsNeverStored) {
  Program p;
  const ir::Expr n = p.size() + 1;
  const Array vast = broadcast_to(p.input(F32, {n, 1, 1, 1, 1}), {n, n, n, n, n});
  const ir::Expr count = element_count(vast.shape());
  p.result(-reindex(reshape(vast, {count}), {}, {(count + 5) / 7}));
  EXPECT_TRUE(p.agrees({random_tensor(F32, {3, 1, 1, 1, 1})}, 0));
  if (gpu_under_test()) return;
  EXPECT_THAT([&] { p.run({Tensor(F32, {40000, 1, 1, 1, 1})}); },
              ::testing::ThrowsMessage<Error>(::testing::HasSubstr("overflows")));
}

}  // namespace
}  // namespace tidemill::testing
