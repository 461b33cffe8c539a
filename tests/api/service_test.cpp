// What a server does to the library: calls from many threads, and calls without end. `make soak` also runs
// these under TSan.

#include <malloc.h>
#include <unistd.h>

#include <mutex>
#include <thread>

#include "helpers.h"
#include "tidemill/debugger.h"
#include "tidemill/tidemill.h"

namespace tidemill::test {
namespace {

using enum DType;

Tensor filled(DType dtype, const std::vector<std::int64_t>& shape, double value) {
  return tensor_of(dtype, shape, std::vector(bytes_of(dtype, shape) / size_of(dtype), value));
}

Weights weights_with_bias(double bias) {
  Weights weights;
  weights.add("w:qs", filled(F32, {2, 3}, 1));
  weights.add("b", filled(F32, {2}, bias));
  return weights;
}

void on_threads(int count, const std::function<void(int)>& work) {
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int i = 0; i < count; ++i) threads.emplace_back(work, i);
}

TEST(Concurrency, CallsShareAFunctionAndHandTheirResultsOn) {
  Function linear = Model(PROGRAMS "/pair.mlir").function("linear");
  linear.compile({.threads = 3});
  linear.bind(weights_with_bias(10));
  std::mutex mutex;
  Tensor handed_on;
  on_threads(4, [&](int caller) {
    // The last is large enough to be cut into tasks.
    const std::int64_t rows = std::array{1, 7, 300, 40000}[caller];
    const Tensor x = filled(F32, {rows, 3}, caller);
    for (int i = 0; i < 20; ++i) {
      Tensor y = linear({{x}}).front();
      EXPECT_EQ(values_of(y), std::vector<double>(2 * rows, 10 + (3 * caller)));
      const std::scoped_lock lock(mutex);
      std::swap(handed_on, y);
    }
  });
}

TEST(Concurrency, ThreadsLowerCompileAndRunFunctionsOfOneModel) {
  const Model loops(PROGRAMS "/loops.mlir");
  const Model pair(PROGRAMS "/pair.mlir");
  const Weights weights = weights_with_bias(1);
  on_threads(4, [&](int caller) {
    Function squares = loops.function();
    squares.compile({.threads = 2, .cache = caller % 2 == 0});
    Function linear = pair.function("linear");
    linear.bind(weights);
    const Function take = pair.function("take");
    for (int i = 0; i < 10; ++i) {
      EXPECT_EQ(squares({{filled(F32, {3}, 2), filled(I64, {}, 3)}})[0].get(0), 256);
      EXPECT_EQ(linear({{filled(F32, {20000, 3}, 1)}})[0].get(39999), 4);
      EXPECT_THROW(take({{filled(F32, {4}, 1), filled(I64, {2}, 4)}}), Error);
    }
  });
}

TEST(Concurrency, WeightsAndOptionsChangeBetweenOtherThreadsCalls) {
  Function linear = Model(PROGRAMS "/pair.mlir").function("linear");
  linear.bind(weights_with_bias(0));
  const std::vector inputs{Tensor(F32, {50, 3})};
  on_threads(4, [&](int caller) {
    for (int i = 0; i < 8; ++i) {
      if (caller == 0) linear.bind(weights_with_bias(i));
      if (caller == 1) linear.compile({.threads = 1 + (i % 3)});
      if (caller == 2) EXPECT_FALSE(Debugger(linear).find_nan(inputs));
      const std::vector<double> y = values_of(linear(inputs)[0]);
      EXPECT_EQ(y, std::vector(100, y[0])) << "a call saw two sets of weights";
    }
  });
}

struct Holdings {
  double heap_bytes;
  double mapped_bytes;
  std::ptrdiff_t files;
  std::ptrdiff_t threads;
};

Holdings holdings() {
  const auto entries = [](const char* folder) {
    return std::distance(std::filesystem::directory_iterator(folder), {});
  };
  double pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  const struct mallinfo2 heap = mallinfo2();
  return {static_cast<double>(heap.uordblks + heap.hblkhd), pages * getpagesize(), entries("/proc/self/fd"),
          entries("/proc/self/task")};
}

/// Sizes grow only during the warm-up, whose last call is the largest. After it, none comes twice.
TEST(Leaks, TenThousandCallsWithChangingShapes) {
  const Model pair(PROGRAMS "/pair.mlir");
  Function linear = pair.function("linear");
  linear.bind(weights_with_bias(1));
  const Function take = pair.function("take");
  Function squares = Model(PROGRAMS "/loops.mlir").function();
  Function logits = Model(PROGRAMS "/count.mlir").function("prefill_bs2");
  logits.bind(Weights(), Missing::Random);
  // Threads that start late would bring their own memory.
  for (Function* function : {&linear, &squares, &logits}) function->compile({.threads = 1});
  const auto call = [&](std::int64_t size) {
    ASSERT_EQ(linear({{Tensor(F32, {size, 3})}})[0].get((2 * size) - 1), 1);
    ASSERT_EQ(squares({{filled(F32, {3}, 1), filled(I64, {}, size % 5)}})[0].get(0), 1);
    const std::vector inputs{Tensor(I64, {2, size}), Tensor(I64, {2}), Tensor(I64, {2, 1 + (size % 7)}),
                             Tensor(F32, {size, 4})};
    ASSERT_EQ(logits(inputs)[0].shape()[1], size);
    ASSERT_THROW(take({{Tensor(F32, {4}), filled(I64, {2}, 4.0 + size)}}), Error);
  };
  constexpr std::int64_t kCalls = 10000;
  const auto after_largest = [&] {
    for (int i = 0; i < 3; ++i) call(kCalls + 1);
    return holdings();
  };
  for (int size = 1; size < 100; ++size) call(size);
  const Holdings before = after_largest();
  for (std::int64_t i = 0; i < kCalls; ++i) call(1 + (i * 7919 % kCalls));
  const Holdings after = after_largest();
  // The least leak would be 32 bytes a call.
  EXPECT_LT(after.heap_bytes - before.heap_bytes, kCalls);
  EXPECT_LT(after.mapped_bytes - before.mapped_bytes, 8 << 20);
  EXPECT_EQ(after.files, before.files);
  EXPECT_EQ(after.threads, before.threads);
}

TEST(Leaks, ModelsThatComeAndGo) {
  const auto serve = [](int count) {
    for (int i = 0; i < count; ++i) {
      Function linear = Model(PROGRAMS "/pair.mlir").function("linear");
      linear.compile({.threads = 1});
      linear.bind(weights_with_bias(i));
      EXPECT_EQ(linear({{Tensor(F32, {2, 3})}})[0].get(0), i);
    }
    return holdings();
  };
  const Holdings before = serve(20);
  const Holdings after = serve(100);
  EXPECT_LT(after.heap_bytes - before.heap_bytes, 32 << 10);
  EXPECT_LT(after.mapped_bytes - before.mapped_bytes, 1 << 20);
  EXPECT_EQ(after.files, before.files);
}

}  // namespace
}  // namespace tidemill::test
