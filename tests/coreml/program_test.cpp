// Whole programs: both versions of the text, weights, flexible shapes and shape arithmetic.

#include <gmock/gmock.h>

#include <fstream>

#include "program_text.h"

namespace tidemill::frontend {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

// Scales by a weight, and folds the row in two by arithmetic on its shape.
const std::string kVersion10 = R"(program(1.0)
[buildInfo = dict<tensor<string, []>, tensor<string, []>>({{"maker", "a test"}})]
{
  func main<ios17>(tensor<fp32, [1, ?]> x) [FlexibleShapeInformation = tuple<tuple<tensor<string, []>, dict<tensor<string, []>, tensor<int32, [?]>>>, tuple<tensor<string, []>, dict<tensor<string, []>, list<tensor<int32, [2]>, ?>>>>((("DefaultShapes", {{"x", [1, 6]}}), ("RangeDims", {{"x", [[1, 1], [2, 8]]}})))] {
    tensor<fp32, [1]> w = const()[name = tensor<string, []>("w0"), val = tensor<fp32, [1]>(BLOBFILE(path = tensor<string, []>("@model_path/weights/w.bin"), offset = tensor<uint64, []>(64)))];
    tensor<int32, []> one = const()[val = tensor<int32, []>(1)];
    tensor<int32, []> two = const()[val = tensor<int32, []>(2)];
    tensor<fp32, [1, ?]> scaled = mul(x = x, y = w)[name = tensor<string, []>("scaled")];
    tensor<int32, [2]> sizes = shape(x = x);
    tensor<int16, [2]> small = cast(x = sizes, dtype = tensor<string, []>("int16"));
    tensor<int16, []> picked = gather(x = small, indices = one);
    tensor<int32, []> length = cast(x = picked, dtype = tensor<string, []>("int32"));
    tensor<int32, []> half = floor_div(x = length, y = two);
    tensor<int32, [2]> folded = stack(values = (two, half), axis = tensor<int32, []>(0));
    tensor<fp32, [2, ?]> y = reshape(x = scaled, shape = folded);
  } -> (y, half);
}
)";

const std::string kVersion13 = R"(program(1.3)
[buildInfo = dict<string, string>({})]
{
  func first<ios18>() {
    tensor<fp16, [2, 2]> table = const()[name = string("t"), val = tensor<fp16, [2, 2]>([[0x1.8p+1, -inf], [-0x1p-24, 0x0p+0]])];
    fp16 half = const()[val = fp16(0x1p-1)];
    tensor<fp16, [2, 2]> y = maximum(x = table, y = half);
  } -> (table, y);
  func second<ios18>(tensor<fp32, [?]> x) [FlexibleShapeInformation = tuple<tuple<string, dict<string, dict<string, tensor<int32, [?]>>>>>((("EnumeratedShapes", {{"a", {{"x", [3]}}}, {"b", {{"x", [5]}}}})))] {
    int32 count = reduce_prod(x = tensor<int32, [2]>([2, 3]));
    tensor<fp32, [6]> y = fill(shape = count, value = fp32(1.5));
  } -> (y);
}
)";

TEST(MilText, Version10) {
  const ir::Graph graph = lower(kVersion10).graph;
  EXPECT_EQ(graph.inputs[0].name, "x");
  EXPECT_EQ(graph.results[1].name, "half");
  expect_same(reference::evaluate(graph, tensors("f32[1,4]"), tensors("f32[1]{3}")),
              tensors("f32[2,2]{0 3 6 9}, i32[]{2}"));
  const auto call_with = [&](std::string_view x) {
    return error_of([&] { reference::evaluate(graph, tensors(x), tensors("f32[1]")); });
  };
  EXPECT_THAT(call_with("f32[1,5]"), StartsWith("model:15: reshape: element counts differ"));
  EXPECT_NE(call_with("f32[1,10]"), "no error");
}

TEST(MilText, Version13) {
  const auto program = load(kVersion13);
  EXPECT_EQ(program->format(), "Core ML");
  EXPECT_THAT(program->functions(), ElementsAre("first", "second"));
  expect_same(run(kVersion13), tensors("f16[2,2]{3 -inf -0x1p-24 0}, f16[2,2]{3 0.5 0.5 0.5}"));
  expect_same(reference::evaluate(program->lower("second").graph, tensors("f32[3]")), tensors("f32[6]{1.5}"));
}

TEST(MilText, FlexibleShapesGiveRangesAndDefaults) {
  const ir::Symbol ranged = lower(kVersion10).graph.symbols.at(0);
  EXPECT_EQ(std::tuple(ranged.range.low, ranged.range.high, ranged.typical), std::tuple(2, 8, 6));
  const ir::Symbol listed = load(kVersion13)->lower("second").graph.symbols.at(0);
  EXPECT_EQ(std::tuple(listed.range.low, listed.range.high, listed.typical), std::tuple(3, 5, 3));
  EXPECT_THAT(error_in(replaced(kVersion10, "[2, 8]", "[9, 8]")), StartsWith("model:4: main: the range of"));
}

TEST(MilText, BlobsStayInsideTheFolder) {
  const ir::Weight weight = lower(kVersion10).graph.weights.at(0);
  EXPECT_EQ(std::tuple(weight.key, weight.blob_file, weight.blob_offset, weight.location.line),
            std::tuple("w", "folder/weights/w.bin", 64U, 5));
  for (const std::string_view outside :
       {"@model_path/weights/../..", "@model_path//elsewhere", "/elsewhere"}) {
    EXPECT_THAT(error_in(replaced(kVersion10, "@model_path/weights", outside)),
                HasSubstr("outside the model's folder"));
  }
}

TEST(MilText, AFolderIsReadThroughItsModelFile) {
  const std::filesystem::path folder =
      std::filesystem::path(testing::TempDir()) / fmt::format("tidemill-{}.mlmodelc", getpid());
  create_directories(folder);

  std::ofstream(folder / "model.mil") << "A title\n```\n" << kVersion10 << "```\n";
  const ir::Weight weight = read_program(folder)->lower("main").graph.weights.at(0);
  EXPECT_EQ(weight.blob_file, folder / "weights/w.bin");
  EXPECT_EQ(weight.location.line, 7);
  remove_all(folder);
}

TEST(MilText, ErrorsHaveTheirLine) {
  EXPECT_EQ(error_in(replaced(kVersion10, "y = w)", "y = v)")), "model:8: mul: `v` is not defined");
  EXPECT_EQ(error_in(replaced(kVersion10, "> two =", "> one =")), "model:7: const: `one` is defined twice");
  EXPECT_EQ(error_in(replaced(kVersion10, "(y, half)", "(z)")), "model:16: main: `z` is not defined");
  EXPECT_EQ(error_in(replaced(kVersion13, "[-0x1p-24, 0x0p+0]", "[1]")),
            "model:5: expected 2 elements, not 1");
  EXPECT_EQ(error_in("program(1.3) [a = " + std::string(100'000, '[')),
            "model:1: expected a type, not `" + std::string(24, '[') + "`");
  std::string nested = "program(1.3) [a = ";
  for (int i = 0; i < 100'000; ++i) nested += "list<";
  EXPECT_EQ(error_in(nested), "model:1: the text is nested more than 100 deep");
}

TEST(MilText, AllUnsupportedOpsAreListed) {
  EXPECT_EQ(
      error_in(R"(program(1.3) {
    func main<ios18>(fp32 x, state<tensor<fp16, [1]>> s) {
      remember(data = x, input = s);
      fp32 y = loop(vars = (x)) (fp32 i) {
        fp32 j = wiggle(x = i);
      } -> (j), body(fp32 i) {
        fp32 j = wiggle(x = i);
      } -> (j);
    } -> (y);
  })"),
      "model:3: remember: unsupported op\nmodel:4: loop: unsupported op\nmodel:5: wiggle: unsupported op");
}

TEST(MilText, AnExpandThatKeptItsMinusOneIsRepaired) {
  const std::string text = R"(program(1.3) { func main<ios18>(tensor<fp32, [1, 2]> x) {
    tensor<int32, [2]> reps = real_div(x = tensor<int32, [2]>([2, -1]), y = tensor<int32, [2]>([1, 2]));
    tensor<fp32, [?, ?]> y = tile(x = x, reps = reps);
  } -> (y); })";
  expect_same(run(text, "f32[1,2]"), tensors("f32[2,2]{0 1 0 1}"));
  EXPECT_THAT(lower(text).repairs, ElementsAre(StartsWith("model:3: tile: a count is -1")));
}

TEST(MilText, DamageGivesAnErrorAndNeverACrash) {
  expect_damage_is_handled(kVersion10);
  expect_damage_is_handled(kVersion13);
}

TEST(MilText, TheReferenceDecoderLowersForEveryLength) {
  const std::filesystem::path file = shared_program("neucodec-decoder.mil");
  if (!exists(file)) GTEST_SKIP() << file << " is absent";
  const ir::Graph graph = read_program(file)->lower("main").graph;
  EXPECT_EQ(graph.str(graph.results.at(0).shape), "[1,480*codes.dim1]");
  EXPECT_TRUE(graph.requirements.empty());
}

}  // namespace
}  // namespace tidemill::frontend
