// The sizes and types at which a GPU's products and attention change their ways.

#include "ops/products.h"

#include <cmath>

#include "cuda/gpu_test.h"
#include "ops/activations.h"
#include "ops/convolution.h"
#include "ops/indexing.h"

namespace tidemill::testing {
namespace {

using enum DType;
using ir::Expr;

using GpuProducts = OnGpu;
using GpuAttention = OnGpu;

/// As for the processor, with twice the room, since tensor cores truncate where they add.
double tensor_core_tolerance(std::int64_t depth, DType result) {
  return 8 * std::sqrt(static_cast<double>(depth) + 1) * unit_roundoff(F32) + 2 * unit_roundoff(result);
}

/// Row r holds byte r at depth r % 32, and zeros elsewhere.
Tensor one_byte_in_each_row(DType dtype) {
  Tensor tensor(dtype, {256, 32});
  for (int byte = 0; byte < 256; ++byte) tensor.data<std::uint8_t>()[byte * 32 + byte % 32] = byte;
  return tensor;
}

TEST_F(GpuProducts, ReadEveryFp8ValueExactly) {
  for (const DType dtype : {F8E4M3FNUZ, F8E4M3FN, F8E5M2, F8E5M2FNUZ}) {
    for (const DType other : {F16, BF16, dtype}) {
      Program p;
      const Array bytes = p.input(dtype, {p.size(), 32});
      p.result(contract(p.input(other, {p.size(), 32}), bytes, F32));
      const Tensor all = one_byte_in_each_row(dtype);
      // The generated kernel, and the library. The tolerance only lets zeros differ in sign.
      for (const std::int64_t rows : {1, 17})
        EXPECT_TRUE(p.agrees({all, tensor_of(other, {rows, 32}, {1})}, 1e-30)) << name_of(dtype) << rows;
    }
  }
  Program p;
  p.result(contract(p.input(F8E4M3FNUZ, {1, 32}), p.input(F8E4M3FNUZ, {256, 32}), F32));
  const Tensor got = p.run({tensor_of(F8E4M3FNUZ, {1, 32}, {1}), one_byte_in_each_row(F8E4M3FNUZ)})[0];
  EXPECT_EQ(got.get(0x01), 0x1p-10);
  EXPECT_EQ(got.get(0x40), 1);
  EXPECT_EQ(got.get(0x7F), 240);
  EXPECT_EQ(got.get(0xFF), -240);
  EXPECT_TRUE(std::isnan(got.get(0x80)));
}

TEST_F(GpuProducts, FewRowsNeedNoLibrary) {
  for (const auto& [left, right] :
       {std::pair{F16, F16}, {BF16, BF16}, {F8E4M3FNUZ, F8E4M3FNUZ}, {BF16, F8E4M3FNUZ}}) {
    Program p;
    const Expr depth = p.size() * 16;
    const Array x = p.input(left, {2, p.size(), depth});
    const Array weights = p.input(right, {2, p.size(), depth});
    p.result(contract(x, weights, F32) * 0.5);
    p.result(contract(rounded(-x, left), weights, F32));
    const Tally library("cublasLtMatmul");
    for (const auto [rows, columns, vectors] :
         {std::array{1, 1, 1}, {3, 5, 0}, {7, 15, 3}, {8, 16, 16}, {9, 17, 129}, {16, 3, 17}}) {
      const std::vector inputs{random_tensor(left, {2, rows, 16 * vectors}, 1),
                               random_tensor(right, {2, columns, 16 * vectors}, 2)};
      ASSERT_TRUE(p.agrees(inputs, tensor_core_tolerance(16 * vectors, F32)));
      if (vectors != 3) continue;
      inputs[0].set(0, kNan);
      inputs[1].set(inputs[1].size() - 1, kInfinity);
      ASSERT_TRUE(p.agrees(inputs, tensor_core_tolerance(16 * vectors, F32)));
    }
    EXPECT_TALLY(library, 0);
  }
}

TEST_F(GpuProducts, FewRowsExpandQuantisedWeights) {
  Program p;
  const Array weights = rounded(cast(p.weight(random_tensor(I8, {40, 512}, 1, 100)), F16) *
                                    p.weight(tensor_of(F16, {40, 1}, {0.25, 0.5})),
                                F16);
  p.result(contract(transpose(p.input(F16, {512, 4}), 0, 1), weights, F16));
  const Tally library("cublasLtMatmul");
  EXPECT_TRUE(p.agrees({random_tensor(F16, {512, 4})}, tensor_core_tolerance(512, F16)));
  EXPECT_TALLY(library, 0);
}

TEST_F(GpuProducts, TheLibraryAddsTheBiasAndRounds) {
  for (const DType dtype : {F16, BF16, F32}) {
    Program p;
    const Array x = p.input(dtype, {3, p.size(), 24});
    const auto layer = [&](int seed) {
      return rounded(contract(x, p.weight(random_tensor(dtype, {40, 24}, seed)), F32) +
                         p.weight(random_tensor(dtype, {40}, seed)),
                     dtype);
    };
    p.result(layer(1));
    p.result(cast(layer(2), F32) * 2.0);
    const Tally biases("biases");
    const Tally kernels("cuLaunchKernel");
    EXPECT_TRUE(p.agrees({random_tensor(dtype, {3, 19, 24})}, tensor_core_tolerance(24, dtype)));
    EXPECT_TALLY(biases, 2);
    EXPECT_TALLY(kernels, 1);
  }
}

TEST_F(GpuProducts, OnlyFastPrecisionAllowsTf32) {
  for (const Precision precision : {Precision::Default, Precision::Fast}) {
    Program p(Target::host(), precision);
    const Array a = p.input(F32, {64, 64});
    p.result(contract(a, p.input(F32, {64, 64}), F32));
    const std::vector inputs{tensor_of(F32, {64, 64}, {1 + 0x1p-13}), tensor_of(F32, {64, 64}, {1})};
    EXPECT_TRUE(p.agrees(inputs, precision == Precision::Fast ? 0x1p-10 : 0));
    if (Tally::is_kept()) {
      EXPECT_EQ(p.run(inputs)[0].get(0) == 64, precision == Precision::Fast);
    }
  }
}

TEST_F(GpuProducts, AVeryLargeBatchGoesInParts) {
  Program p;
  const Array a = p.input(F32, {70'000, 2, 5});
  p.result(contract(a, a, F32));
  EXPECT_TRUE(p.agrees({random_tensor(F32, {70'000, 2, 5})}, tensor_core_tolerance(5, F32)));
}

TEST_F(GpuProducts, ConvolutionsGoToCudnnIfItHasAnEngine) {
  struct Case {
    DType dtype;
    Sizes images;
    Sizes filters;
    std::vector<ops::Sweep> sweeps;
    bool fits;
  };
  for (const auto& [dtype, images, filters, sweeps, fits] : std::vector<Case>{
           {F16, {2, 8, 9, 7}, {16, 8, 3, 3}, {{1, 1, {1, 1}}, {1, 1, {1, 1}}}, true},
           {BF16, {1, 16, 10, 12}, {24, 16, 5, 4}, {{2, 1, {2, 2}}, {2, 1, {2, 1}}}, true},
           {F32, {3, 8, 9, 11}, {16, 8, 3, 4}, {{1, 2, {2, 2}}, {1, 3, {4, 4}}}, true},
           {F16, {3, 8, 20}, {16, 8, 5}, {{1, 1, {2, 2}}}, true},
           {F16, {2, 3, 9, 7}, {16, 3, 3, 3}, {{1, 1, {1, 1}}, {1, 1, {1, 1}}}, false},
           {F32, {1, 8, 4, 4, 4}, {16, 8, 3, 3, 3}, std::vector<ops::Sweep>(3, {1, 1, {1, 1}}), false}}) {
    for (const bool has_engines : {false, true}) {
      setenv("STAND_IN_DNN", has_engines ? "1" : "0", 1);
      Program p;
      const Array bias = dtype == BF16 ? Array() : p.weight(random_tensor(dtype, {filters[0]}));
      p.result(convolve(p.input(dtype, {images.begin(), images.end()}),
                        p.weight(random_tensor(dtype, filters)), bias, sweeps, 1, dtype));
      const Tally library("cudnnBackendExecute");
      EXPECT_TRUE(p.agrees({random_tensor(dtype, images, 1)}, tensor_core_tolerance(320, dtype)));
      EXPECT_TALLY(library, has_engines && fits ? 1 : 0) << ::testing::PrintToString(images);
    }
  }
}

Array gpu_attend(Array q, Array k, Array v, Array mask, DType dtype, double masked_row = kNan) {
  ir::Graph& graph = q.graph();
  return q.with(graph.attention(q.value(), k.value(), v.value(), graph.splat(F32, 0.125), mask.value(), dtype,
                                masked_row));
}

/// The probabilities round to 16 bits, as does the result. For f32 they are two such numbers.
double attention_tolerance(DType half, DType result) {
  return result == F32 ? std::max(4 * std::pow(unit_roundoff(half), 2), 256 * unit_roundoff(F32))
                       : 6 * unit_roundoff(half);
}

TEST_F(GpuAttention, EveryHeadSizeAndLength) {
  for (const auto& [dtype, result, depth, width, masked] : {std::tuple{F16, F16, 16, 48, false},
                                                            {BF16, BF16, 80, 32, true},
                                                            {F16, F32, 64, 16, true},
                                                            {BF16, F32, 32, 64, false},
                                                            {F8E4M3FNUZ, F32, 128, 128, true}}) {
    Program p;
    const Expr m = p.size();
    const Expr n = p.size();
    const Array q = p.input(dtype, {2, m, depth});
    const Array k = p.input(dtype, {2, n, depth});
    const Array causal = upper_triangle(ops::full(p.graph, F32, -kInfinity, {2, m, n}), 0);
    p.result(gpu_attend(q, k, p.input(dtype, {2, n, width}), masked ? causal : Array(), result,
                        dtype == F16 ? kNan : 0));
    const Tally library("cublasLtMatmul");
    const double tolerance = attention_tolerance(is_fp8(dtype) ? F16 : dtype, result);
    for (const auto [queries, keys] :
         {std::array{0, 5}, {3, 0}, {1, 1}, {15, 17}, {16, 32}, {17, 33}, {4, 150}, {70, 31}}) {
      const std::vector inputs{random_tensor(dtype, {2, queries, depth}, 1),
                               random_tensor(dtype, {2, keys, depth}, 2),
                               random_tensor(dtype, {2, keys, width}, 3)};
      ASSERT_TRUE(p.agrees(inputs, tolerance)) << name_of(dtype);
      if (queries != 15 && queries != 17) continue;
      inputs[0].set(depth, kNan);
      inputs[0].set(2 * depth, kInfinity);
      if (!masked) inputs[2].set(keys * width, kNan);
      ASSERT_TRUE(p.agrees(inputs, tolerance)) << name_of(dtype);
    }
    EXPECT_TALLY(library, 0);
  }
}

TEST_F(GpuAttention, TransposedAndComputedOperands) {
  Program p;
  const Array x = transpose(p.input(F16, {32, 50}), 0, 1);
  p.result(ops::tanh(gpu_attend(rounded(x * 2.0, F16), x, x, {}, F32)));
  EXPECT_TRUE(p.agrees({random_tensor(F16, {32, 50})}, attention_tolerance(F16, F32)));
}

TEST_F(GpuAttention, LongUnmasked16BitsGoToCudnnIfItHasAnEngine) {
  for (const char* has_engines : {"0", "1"}) {
    setenv("STAND_IN_DNN", has_engines, 1);
    Program p;
    const Array packed = transpose(p.input(F16, {130, 3, 2, 64}), 0, 2);
    const Array result = gpu_attend(rounded(select(packed, 1, 0) * 0.5, F16), select(packed, 1, 1),
                                    select(packed, 1, 2), {}, F16);
    p.result(*has_engines == '0' ? result : rounded(result + 1.0, F16));
    const Tally library("cudnnBackendExecute");
    for (int call = 0; call < 3; ++call)
      EXPECT_TRUE(p.agrees({random_tensor(F16, {130, 3, 2, 64}, call)}, attention_tolerance(F16, F16)));
    // The third call is a replay.
    EXPECT_TALLY(library, *has_engines == '0' ? 0 : 2);
  }
}

TEST_F(GpuAttention, CudnnBefore9131IsNotAsked) {
  setenv("STAND_IN_DNN", "1", 1);
  for (const char* patch : {"0", "1"}) {
    setenv("STAND_IN_DNN_PATCH", patch, 1);
    Program p;
    const Array x = p.input(F16, {128, 16});
    p.result(gpu_attend(x, x, x, {}, F16));
    const Tally library("cudnnBackendExecute");
    EXPECT_TRUE(p.agrees({random_tensor(F16, {128, 16})}, attention_tolerance(F16, F16)));
    EXPECT_TALLY(library, *patch == '0' ? 0 : 1);
  }
}

}  // namespace
}  // namespace tidemill::testing
