// What happens between the host and the GPU.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <thread>

#include "cuda/gpu_test.h"
#include "ops/indexing.h"
#include "ops/norms.h"
#include "ops/products.h"
#include "ops/reductions.h"
#include "tidemill/error.h"

namespace tidemill::testing {
namespace {

namespace cuda = runtime::cuda;
using enum DType;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

using GpuCalls = OnGpu;
using GpuLoops = OnGpu;

TEST_F(GpuCalls, SteadyOnesReplayAGraphAndAllocateNothing) {
  Program p;
  const Array x = p.input(F32, {p.size(), 40});
  p.result(ops::softmax(contract(x, p.weight(random_tensor(F32, {50, 40})), F32), -1));
  const auto call = [&](std::int64_t rows, int seed) {
    return p.agrees({random_tensor(F32, {rows, 40}, seed)}, 1e-4);
  };
  for (const std::int64_t rows : {30, 30, 20, 20}) ASSERT_TRUE(call(rows, 0));
  const Tally replays("cuGraphLaunch"), kernels("cuLaunchKernel"), products("cublasLtMatmul");
  const Tally allocations("cuMemAlloc_v2"), uploads("uploaded bytes");
  for (int seed = 1; seed < 5; ++seed) ASSERT_TRUE(call(seed % 2 == 0 ? 30 : 20, seed));
  EXPECT_TALLY(replays, 4);
  EXPECT_TALLY(kernels, 0);
  EXPECT_TALLY(products, 0);
  EXPECT_TALLY(allocations, 0);
  EXPECT_TALLY(uploads, 100 * 40 * 4);
  // The memory moves as it grows, and no graph may keep its old place.
  for (const std::int64_t rows : {300, 30, 30, 300, 30}) ASSERT_TRUE(call(rows, 7));
}

TEST_F(GpuCalls, FunctionsShareAWeightAndSeeItWhenBoundAgain) {
  const Tensor weight = tensor_of(F32, {4}, {1});
  std::array<Program, 2> programs;
  std::array<std::int64_t, 2> allocated{};
  for (int i = 0; i < 2; ++i) {
    Program& p = programs[i];
    p.result(p.input(F32, {4}) + p.weight(weight));
    p.executable().set_weights({weight});
    const Tally allocations("cuMemAlloc_v2");
    for (int call = 0; call < 3; ++call) EXPECT_EQ(p.run({weight})[0].get(0), 2);
    allocated[i] = allocations.count();
  }
  EXPECT_EQ(allocated[0] - allocated[1], Tally::is_kept() ? 1 : 0);
  weight.set(0, 5);
  programs[0].executable().set_weights({weight});
  EXPECT_EQ(programs[0].run({Tensor(F32, {4})})[0].get(0), 5);
}

TEST_F(GpuCalls, TensorsOnTheGpuPassInStreamOrderWithoutCopies) {
  Program p;
  const Array total = p.input(F32, {64});
  const Array sum = total + p.input(F32, {64});
  p.graph.overwrite(0, sum.value());
  p.result(sum * 2.0);
  const cuda::Gpu::Current current(cuda::Gpu::numbered(*gpu_under_test()));
  const cuda::Stream stream;
  const std::shared_ptr<void> memory = cuda::allocate_on_gpu(1024);
  // In the second case, neither starts on 16 bytes.
  for (const int offset : {0, 4}) {
    const auto place = [&](int bytes) {
      return Tensor(F32, {64}, {memory, cuda::advance(memory.get(), offset + bytes)});
    };
    const std::vector inputs{place(0), place(512)};
    const Tensor ones = tensor_of(F32, {64}, {1});
    for (const Tensor& input : inputs) stream.upload(input.data(), ones.data(), ones.bytes());
    std::vector<Tensor> results;
    const Tally uploads("uploaded bytes"), downloads("downloaded bytes");
    for (int call = 0; call < 6; ++call)
      results = p.executable().run_on_gpu(inputs, {{true, true}, stream.get()});
    EXPECT_TALLY(uploads, 0);
    EXPECT_TALLY(downloads, 0);
    EXPECT_EQ(stream.read<float>(results[0].data<float>() + 63), 14);
    EXPECT_EQ(stream.read<float>(inputs[0].data()), 7);
  }
}

TEST_F(GpuCalls, ACallOnAnotherStreamSparesAResultThatIsStillToBeRead) {
  Program p;
  p.result(p.input(F32, {1}) * 2.0);
  const cuda::Gpu::Current current(cuda::Gpu::numbered(*gpu_under_test()));
  const std::array<cuda::Stream, 2> streams;
  const std::shared_ptr<void> kept = cuda::allocate_on_gpu(4);
  const auto call = [&](double x, const cuda::Stream& stream) {
    return p.executable().run_on_gpu({{tensor_of(F32, {1}, {x})}}, {{false}, stream.get()})[0];
  };
  streams[0].copy(kept.get(), call(1, streams[0]).data(), 4);
  EXPECT_EQ(streams[1].read<float>(call(5, streams[1]).data()), 10);
  EXPECT_EQ(streams[0].read<float>(kept.get()), 2);
}

TEST_F(GpuCalls, AStreamThatIsBeingCapturedIsRefused) {
  Program p;
  p.result(p.input(F32, {1}) * 2.0);
  const cuda::Gpu::Current current(cuda::Gpu::numbered(*gpu_under_test()));
  const cuda::Stream stream;
  const auto call = [&] {
    return p.executable().run_on_gpu({{tensor_of(F32, {1}, {3})}}, {{false}, stream.get()})[0];
  };
  call();
  EXPECT_NE(stream.capture([&] { EXPECT_THAT(call, ThrowsMessage<Error>(HasSubstr("is being captured"))); }),
            nullptr);
  EXPECT_EQ(stream.read<float>(call().data()), 6);
}

TEST_F(GpuCalls, ABadIndexIsFoundInAReplayAndSparesTheCallersTensor) {
  Program p;
  const Array cache = p.input(F32, {4, 8});
  const Array pages = p.input(I64, {2});
  p.graph.locate(12, "index_put");
  const ops::Selection chosen = select_slices(cache, 0, pages, ops::Negative::Refused);
  p.graph.overwrite(0, scatter(cache, chosen, ops::full(p.graph, F32, 1.0), ir::Op::Add).value());
  const cuda::Gpu::Current current(cuda::Gpu::numbered(*gpu_under_test()));
  const cuda::Stream stream;
  const Tensor on_gpu(F32, {4, 8}, cuda::allocate_on_gpu(128));
  stream.zero(on_gpu.data(), on_gpu.bytes());
  const auto call = [&](double page) {
    p.executable().run_on_gpu({{on_gpu, tensor_of(I64, {2}, {0, page})}}, {{true, false}, stream.get()});
  };
  for (int i = 0; i < 3; ++i) call(1);
  for (const int bad : {4, -1})
    EXPECT_THAT(
        [&] { call(bad); },
        ThrowsMessage<Error>(HasSubstr(fmt::format("test.mlir:12: index_put: index {} is out", bad))));
  EXPECT_EQ(stream.read<float>(on_gpu.data()), 3);
  call(1);
  EXPECT_EQ(stream.read<float>(on_gpu.data()), 4);
}

TEST_F(GpuCalls, TheFirstFailureIsReportedAndNothingIndexesAnEmptyTensor) {
  Program p;
  const Array table = p.input(F32, {p.size(), 1000});
  const Array rows = p.input(I64, {1});
  p.graph.locate(1, "first");
  const Array found = gather(table, select_slices(table, 0, rows, ops::Negative::Refused));
  p.graph.locate(2, "second");
  p.result(gather(table, select_slices(table, 0, cast(found, I64) + 9, ops::Negative::Refused)));
  for (const std::int64_t height : {0, 2}) {
    EXPECT_THAT([&] { p.run({Tensor(F32, {height, 1000}), tensor_of(I64, {1}, {2})}); },
                ThrowsMessage<Error>(HasSubstr("test.mlir:1: first: index 2 is out of range")));
  }
}

TEST_F(GpuCalls, ThreadsMayCallAtOnce) {
  std::array<std::jthread, 3> threads;
  for (std::jthread& thread : threads) {
    thread = std::jthread([] {
      Program p;
      p.result(ops::softmax(p.input(F32, {p.size(), 40}), -1));
      for (const std::int64_t rows : {2, 2, 2, 9, 9, 9, 50, 50})
        EXPECT_TRUE(p.agrees({random_tensor(F32, {rows, 40})}, 1e-5));
    });
  }
}

TEST_F(GpuLoops, TeamsOfEverySize) {
  for (const DType dtype : {F16, F64, I8}) {
    Program p;
    const Array x = p.input(dtype, {p.size() * 8, p.size() * 8});
    const DType wide = dtype == F16 ? F32 : dtype;
    p.result(reduce(ir::Op::Add, x, {{0}}, wide));
    p.result(reduce(ir::Op::Add, x, {{1}}, wide));
    p.result(ops::apply(ir::Op::Sub,
                        {cast(x, wide), broadcast_to(reduce(ir::Op::Max, x, {{1}, true}, wide), x.shape())}));
    for (const auto [rows, columns] : {std::array{8, 8}, {8, 4104}, {1032, 24}, {40, 264}}) {
      const Tensor values(dtype, {rows, columns});
      const Tensor whole = random_tensor(I8, {rows, columns}, 0, 9);
      for (std::int64_t i = 0; i < values.size(); ++i) values.set(i, whole.get(i));
      ASSERT_TRUE(p.agrees({values}, 1e-30));
    }
  }
}

TEST_F(GpuLoops, LongSortsCrossBlocks) {
  Program p;
  const Array x = p.input(F32, {2, p.size()});
  p.result(x.with(p.graph.argsort(ops::floor(x * 20.0).value(), x.size(1), true)));
  for (const std::int64_t length : {512, 513, 2500})
    EXPECT_TRUE(p.agrees({random_tensor(F32, {2, length})}, 0));
}

}  // namespace
}  // namespace tidemill::testing
