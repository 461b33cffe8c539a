#include <cmath>

#include "kernels/harness.h"
#include "ops/indexing.h"
#include "ops/products.h"
#include "runtime/cpu/partition.h"

namespace tidemill::testing {
namespace {

using enum DType;
using ir::Expr;

Array count_to(ir::Graph& graph, std::int64_t size) {
  return ops::positions(graph, F32, Expr::axis(0, size), {size});
}

TEST(Placement, ComputesOnlyTheCornerOfAGiantTable) {
  constexpr std::int64_t kGiant = 1 << 20;
  Program p;
  const Expr length = p.graph.add_symbol({"length", {1, kGiant}, 1});
  const Array x = p.input(F32, {8, length, length});
  const auto corner = [&](Array table) { return slice(slice(table, 0, {0, length}), 1, {0, length}); };
  const Array mask = upper_triangle(ops::full(p.graph, F32, 1.0, {kGiant, kGiant}), 1);
  const Array table = cos(unsqueeze(count_to(p.graph, kGiant), {1}) * count_to(p.graph, kGiant));
  p.result(x * corner(table) + corner(mask));
  EXPECT_LE(p.statistics({100}).arena_bytes, 100 * 100 * 4 + 1024);
  const Tensor y = p.run({tensor_of(F32, {8, 3, 3}, {2})})[0];
  EXPECT_FLOAT_EQ(y.get(5), 2 * std::cos(2.0) + 1);
  EXPECT_FLOAT_EQ(y.get(7), 2 * std::cos(2.0));
}

TEST(Placement, NeverWidensOrBroadcastsAWeight) {
  Program p;
  const Array x = p.input(F32, {4, p.size(), 256});
  const Array wide =
      broadcast_to(cast(transpose(p.weight(random_tensor(F16, {512, 256})), 0, 1), F32), {4, 256, 512});
  p.result(matmul(x, wide, F32));
  p.result(matmul(-x, wide, F32));
  EXPECT_EQ(p.statistics({64}).steps, 2);
  EXPECT_EQ(p.statistics({64}).arena_bytes, 0);
}

TEST(Placement, EqualLayersShareTheirCodeAndMemory) {
  const auto statistics = [](int layers) {
    Program p;
    Array x = p.input(F32, {64, 64});
    for (int i = 0; i < layers; ++i) x = tanh(contract(x, p.weight(random_tensor(F32, {64, 64}, i)), F32));
    p.result(x);
    return p.statistics();
  };
  EXPECT_EQ(statistics(40).kernels, statistics(3).kernels);
  EXPECT_EQ(statistics(40).arena_bytes, statistics(3).arena_bytes);
}

TEST(Placement, CutsVeryLongChains) {
  Program p;
  Array x = p.input(I32, {6, 10});
  for (int i = 0; i < 3000; ++i) x = i % 50 == 0 ? reshape(transpose(x, 0, 1), {6, 10}) : x * 3.0 + x;
  p.result(x + p.input(I32, {6, 10}));
  EXPECT_TRUE(p.agrees({random_tensor(I32, {6, 10}, 0, 9), random_tensor(I32, {6, 10}, 1, 9)}, 0));
}

TEST(Buffers, ACacheIsUpdatedInPlace) {
  Program p;
  const Expr pages = p.size();
  Array cache = p.input(F16, {pages, 64});
  const Array where = p.input(I64, {2});
  for (int layer = 0; layer < 3; ++layer) {
    const Array slots = reshape(cache, {pages * 4, 16});
    const ops::Selection chosen = select_slices(slots, 0, where + layer, ops::Negative::FromEnd);
    const Array updated = scatter(slots, chosen, ops::full(p.graph, F16, layer + 1.0), ir::kOverwrite);
    p.result(gather(updated, select_slices(updated, 0, where, ops::Negative::FromEnd)));
    cache = reshape(updated, {pages, 64});
  }
  p.graph.overwrite(0, cache.value());
  EXPECT_LT(p.statistics({100000}).arena_bytes, 1024);
  EXPECT_TRUE(p.agrees({random_tensor(F16, {5, 64}), tensor_of(I64, {2}, {9, 8})}, 0));
}

TEST(Buffers, AScatterLeavesWhatIsStillNeeded) {
  Program p;
  const Array x = p.input(F32, {8, 8});
  const Array y = p.input(F32, {8, 8});
  const Array shifted = replace_slice(x, 0, {1, 7}, slice(x, 0, {0, 7}));
  const Array again = replace_slice(shifted, 1, {0, 2}, slice(y, 1, {4, 2}));
  p.result(again + shifted);
  p.result(reshape(x, {64}));
  p.result(again);
  p.result(again);
  p.graph.overwrite(0, y.value());
  p.graph.overwrite(1, x.value());
  EXPECT_TRUE(p.agrees({random_tensor(F32, {8, 8}), random_tensor(F32, {8, 8}, 1)}, 0));
}

TEST(Buffers, AnInputMayShareMemoryWithOneThatIsOverwritten) {
  Program p;
  const Array cache = p.input(F32, {2});
  const Array other = p.input(F32, {2});
  const Array updated = replace_slice(cache, 0, {0, 1}, ops::full(p.graph, F32, 9.0, {1}));
  p.graph.overwrite(0, updated.value());
  p.result(updated + other);
  const Tensor both = tensor_of(F32, {2}, {1, 2});
  EXPECT_TRUE(matches(p.run({both, both})[0], tensor_of(F32, {2}, {10, 4}), 0));
}

TEST(Buffers, ResultsAreRecycledOnlyOnceReleased) {
  Program p;
  p.result(-p.input(F32, {100}));
  const Tensor kept = p.run({tensor_of(F32, {100}, {1})})[0];
  const void* released = p.run({tensor_of(F32, {100}, {2})})[0].data();
  EXPECT_EQ(p.run({tensor_of(F32, {100}, {3})})[0].data(), released);
  EXPECT_EQ(kept.get(99), -1);
}

TEST(Partition, FillsSixtyFourCoresAtBatchOne) {
  using runtime::Grid;
  const auto tasks = [](Grid grid, double work) { return spread(grid, work, 64).tasks(); };
  // One token through a layer, a short sentence through a small layer, and one head of attention.
  EXPECT_GE(tasks({1, {1, 1}, {4096, 16}}, 8.0 * 4096 * 4096), 64);
  const Grid layer = runtime::spread_product({1, {128, 6}, {768, 16}}, {768.0 / 2, 16, 8}, 64);
  EXPECT_EQ(layer.tasks(), 64);
  EXPECT_GE(tasks({1, {4608, 48}, {1, 1}}, 4608.0 * 4608 * 256), 64);
  EXPECT_EQ(tasks({1, {8, 1}, {8, 64}}, 640), 1);
}

}  // namespace
}  // namespace tidemill::testing
