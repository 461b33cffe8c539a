// Whole programs: syntax, wrappers, constants, calls, dynamic sizes, embedded kernels and repairs.

#include <gmock/gmock.h>

#include "program_text.h"

namespace tidemill::frontend {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;
using testing::StartsWith;

const std::string kNegate = R"(module {
  func.func @main(%arg0: !torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32> {
    %0 = torch.aten.neg %arg0 : !torch.vtensor<[2],f32> -> !torch.vtensor<[2],f32>
    return %0 : !torch.vtensor<[2],f32>
  }
}
)";

std::string each_line(std::string_view text, std::string_view before, std::string_view after) {
  std::string wrapped;
  for (std::size_t end = 0; (end = text.find('\n')) != std::string_view::npos; text.remove_prefix(end + 1)) {
    wrapped += fmt::format("{}{}{}\n", before, text.substr(0, end), after);
  }
  return wrapped;
}

TEST(Wrappers, AProgramIsFoundAndKeepsItsLineNumbers) {
  const auto wrappings = [](const std::string& text) {
    return std::vector<std::string>{
        "model.mlir\n\n" + text,
        "\xEF\xBB\xBF\r\n\r\n" + each_line(text, "", "\r"),
        "module loaded {1}\n$ python export.py\n" + text + "Traceback (most recent call last):\n% ls\n",
        "It fails:\n```mlir\n" + text + "```\nWhy?\n",
        "Created\nLearn more\n" + each_line(text, "| ", " | |") + "Sign up\n%9 = torch.aten.neg %8\n",
    };
  };
  for (const std::string& text : wrappings(kNegate))
    expect_same(run(text, "f32[2]"), tensors("f32[2]{0 -1}"));
  for (const std::string& text : wrappings(replaced(kNegate, "neg", "nag"))) {
    EXPECT_EQ(error_in(text), "model:5: torch.aten.nag: unsupported op");
  }
}

TEST(Wrappers, DamageIsNeverTakenForOtherText) {
  EXPECT_EQ(error_in(replaced(kNegate, "    return", "    [output cut]\n    return")),
            "model:4: expected an op, not `[output`");
  EXPECT_EQ(error_in(replaced(kNegate, "module", "modul")),
            "model:6: expected the end of the program, not `}`");
  EXPECT_EQ(error_in(kNegate.substr(kNegate.find("    %0"))),
            "model:1: the start of this program is missing or damaged");
  EXPECT_EQ(error_in(kNegate.substr(0, kNegate.find("    return"))),
            "model:3: expected a `}` for the `{` at line 2, but the text ends here");
  EXPECT_THAT(error_in(kNegate + "and then\n" + kNegate), StartsWith("model:8: more program text"));
  EXPECT_THAT(error_in(replaced(each_line(kNegate, "| ", " |"), "|     return", "return")),
              StartsWith("model:3: expected a `}`"));
}

TEST(Wrappers, OtherFilesAreNamed) {
  using namespace std::string_literals;
  EXPECT_THAT(error_in(""), HasSubstr("is empty"));
  EXPECT_THAT(error_in("ML\xEFR\x0d"), HasSubstr("MLIR bytecode"));
  EXPECT_THAT(error_in("\x08\x07\x12"), HasSubstr("protobuf"));
  EXPECT_THAT(error_in("\x02\0\0\0\0\0\0\0{}"s), HasSubstr("safetensors"));
  EXPECT_THAT(error_in("\177ELF\0"s), HasSubstr("binary"));
  EXPECT_THAT(error_in("Dear reader,\n"), HasSubstr("found neither"));
  EXPECT_THAT(error_of([] { read_program(std::filesystem::path(__FILE__).parent_path()); }),
              HasSubstr("no model.mil"));
}

TEST(Syntax, ErrorsHaveTheirLine) {
  EXPECT_EQ(error_in(replaced(kNegate, "neg %arg0", "neg %arg1")), "model:3: %arg1 is not defined");
  EXPECT_EQ(error_in(replaced(kNegate, "%0 =", "%arg0 =")), "model:3: %arg0 is defined twice");
  EXPECT_EQ(error_in(replaced(kNegate, "return %0", "return %0#1")), "model:4: %0 has no result 1");
  EXPECT_EQ(error_in(replaced(kNegate, "[2],f32>) ->", "[2,],f32>) ->")),
            "model:2: expected a size, not `],f32>`");
  EXPECT_EQ(error_in(replaced(kNegate, "f32>) ->", "ui4>) ->")),
            "model:2: func.func: the element type ui4 is not supported");
  EXPECT_THAT(error_in(replaced(kNegate, "f32> {", "f16> {")),
              StartsWith("model:4: return: the value is f32[2], but"));
  EXPECT_EQ(error_of([] { load(kNegate)->lower("f"); }),
            "model: there is no function `f`; the program has: main");
}

TEST(Syntax, DeepNestingIsRefused) {
  for (const std::string_view level : {"[", "{a = ", "("}) {
    std::string text = "#deep = ";
    for (int i = 0; i < 100'000; ++i) text += level;
    EXPECT_EQ(error_in(text), "model:1: the text is nested more than 100 deep");
  }
  std::string modules;
  for (int i = 0; i < 100'000; ++i) modules += "module {";
  EXPECT_EQ(error_in(modules), "model:1: the text is nested more than 100 deep");
}

TEST(Syntax, AllUnsupportedOpsAreListed) {
  const std::string text = R"(func.func @main(%x: !torch.vtensor<[2],f32>) {
    %0 = torch.aten.zeta %x : !torch.vtensor<[2],f32> -> !torch.vtensor<[2],f32>
    %1:2 = some.loop %x to 3
        iter(%y = %0) {
      some.yield
    }
    %2 = torch.aten.zeta %1#1 : !torch.vtensor<[2],f32> -> !torch.vtensor<[2],f32>
    call @helper() : () -> ()
    return
  }
  func.func private @helper() {
    torch.operator "aten.alpha"() : () -> ()
    return
  }
  func.func private @unused() {
    "never.called"() : () -> ()
    return
  })";
  EXPECT_EQ(error_in(text),
            "model:2: torch.aten.zeta: unsupported op\nmodel:3: some.loop: unsupported op\nmodel:12: "
            "aten.alpha: unsupported op");
  EXPECT_THAT(load(text)->functions(), ElementsAre("main"));
  EXPECT_THAT(load(text)->op_counts("main"), ElementsAre(Pair("torch.aten.zeta", 2), Pair("aten.alpha", 1),
                                                         Pair("call", 1), Pair("some.loop", 1)));
}

TEST(Syntax, OldSpellingsAliasesAndLocations) {
  const std::string text = R"mlir(#loc = loc("a)b.py":1:0)
  !pair = type !torch.vtensor<[2],f32>
  module attributes {torch.debug_module_name = "M", list = [1, {unit_key}, @a::@b]} {  // A comment {
    func @forward(%arg0: !pair {bound = 1.5 : f32} loc(unknown)) -> (!pair {name = "y"}, !pair) attributes {pure} {
      %float-2.5e00 = torch.constant.float -2.500000e+00 loc(#loc1)
      %0 = torch.valsem.aten.fill.Scalar %arg0, %float-2.5e00
          : !pair, !torch.float -> !pair loc(callsite("f"(#loc) at #loc1))
      %1 = torch.operator "aten.neg"(%arg0) : (!pair) -> !torch.vtensor
      %2 = torch.tensor_static_info_cast %1 : !torch.vtensor to !torch.vtensor<*,f32>
      return %0, %2 : !pair, !pair
    } loc(#loc)
  }
  #loc1 = loc(fused[#loc, "x"]))mlir";
  expect_same(run(text, "f32[2]"), tensors("f32[2]{-2.5}, f32[2]{0 -1}"));
}

std::string returning(std::string_view literal, std::string_view type, std::string_view trailer = "") {
  return fmt::format(
      "func.func @main() -> tensor<{1}> {{\n %0 = arith.constant {0} : tensor<{1}>\n return %0 : "
      "tensor<{1}>\n}}\n{2}",
      literal, type, trailer);
}

TEST(Constants, DenseForms) {
  const auto check = [](std::string_view literal, std::string_view type, std::string_view expected) {
    expect_same(run(returning(literal, type)), tensors(expected));
  };
  check("dense<[[1.5, -2.0e+00], [0xFF800000, 0x7FC00000]]>", "2x2xf32", "f32[2,2]{1.5 -2 -inf nan}");
  check("dense<0xFC00>", "2xf16", "f16[2]{-inf}");
  check("dense<[9007199254740993, -1]>", "2xsi64", "i64[2]{9007199254740993 -1}");
  check("dense<[true, false]>", "2xi1", "i1[2]{1 0}");
  check("dense<(1.0, 2.0)>", "2xcomplex<f32>", "cf64[2]{1 2 1 2}");
  check("dense<>", "0x3xf32", "f32[0,3]");
  check("dense<\"0x0000803F000000C0\">", "2xf32", "f32[2]{1 -2}");
  check("dense<\"0x003C\">", "3xf16", "f16[3]{1}");
  check("dense<\"0x05\">", "3xi1", "i1[3]{1 0 1}");
  EXPECT_EQ(count_live(lower(returning("dense<0.0>", "1000000x1000000xf32")).graph, ir::Kind::Splat), 1);
  EXPECT_THAT(error_in(returning("dense<[1, 2]>", "3xi32")),
              StartsWith("model:2: arith.constant: expected `,`"));
  EXPECT_THAT(error_in(returning("dense<[1]>", "1000000x1000000xi32")), HasSubstr("too few elements"));
  EXPECT_THAT(error_in(returning("dense<\"0x000000\">", "2xf16")), HasSubstr("3 bytes do not fit"));
}

const std::string kResource =
    returning("dense_resource<w.0>", "2xf16",
              "{-# dialect_resources: { builtin: { w.0: \"0x04000000003C00C0\" } } #-}");

TEST(Constants, Resources) {
  expect_same(run(kResource), tensors("f16[2]{1 -2}"));
  EXPECT_THAT(error_in(replaced(kResource, "w.0:", "w.1:")),
              HasSubstr("model:2: arith.constant: the resource `w.0` is missing"));
  EXPECT_EQ(lower(returning("dense_resource<__elided__>", "2xf16")).graph.weights.at(0).key, "elided.line2");
}

TEST(Constants, GlobalsBecomeWeightsOnce) {
  const ir::Graph graph = lower(R"(module @m {
    util.global private @"a b" = #stream.parameter.named<"model"::"w\22:qs"> : tensor<2xi8>
    util.global private @unread = #flow.parameter.named<"unread"> : tensor<2xf32>
    util.global private @inline {noinline} = dense<[3, 4]> : tensor<2xi32>
    func.func @main() -> (!torch.vtensor<[2],ui8>, tensor<2xi32>) {
      %0 = util.global.load @"a b" : tensor<2xi8>
      %1 = util.global.load immutable @"a b" : tensor<2xi8>
      %2 = torch_c.from_builtin_tensor %1 : tensor<2xi8> -> !torch.vtensor<[2],ui8>
      %3 = util.global.load @inline : tensor<2xi32>
      return %2, %3 : !torch.vtensor<[2],ui8>, tensor<2xi32>
    }
  })")
                              .graph;
  ASSERT_EQ(graph.weights.size(), 1);
  EXPECT_EQ(graph.weights[0].scope, "model");
  EXPECT_EQ(graph.weights[0].key, "w\":qs");
  EXPECT_EQ(graph.weights[0].location.line, 2);
  expect_same(reference::evaluate(graph, {}, tensors("i8[2]{1 -1}")), tensors("ui8[2]{1 255}, i32[2]{3 4}"));
}

TEST(Calls, RecursionAndExplosionAreRefused) {
  EXPECT_EQ(error_in("func.func @f() {\n call @f() : () -> ()\n return\n}"),
            "model:2: call: @f is recursive, which is not supported");
  std::string text;
  for (int i = 0; i < 40; ++i) {
    text += fmt::format(
        "func.func @f{0}() {{\n call @f{1}() : () -> ()\n call @f{1}() : () -> ()\n return\n}}\n", i, i + 1);
  }
  EXPECT_THAT(error_in(text + "func.func @f40() {\n return\n}"), HasSubstr("with its calls inlined"));
}

// Writes rows of two into pages of a cache, and reads the first page that it wrote back.
const std::string kPagedCache = R"(#tokens = affine_map<()[s0] -> (s0 * 2)>
!ids = !torch.vtensor<[?],si64>
!flat = !torch.vtensor<[?],f32>
!pages = !torch.vtensor<[?,2],f32>
func.func @main(%x: !flat, %ids: !ids, %cache: !torch.tensor<[?,2],f32>) -> !torch.vtensor<[2],f32> {
  %old = torch.copy.to_vtensor %cache : !pages
  %unused = torch.symbolic_int "2*n" {min_val = 4, max_val = 6} : !torch.int
  %n = torch.symbolic_int "n" {min_val = 2, max_val = 3} : !torch.int
  %p = torch.symbolic_int "p" {min_val = 0, max_val = 9223372036854775807} : !torch.int
  torch.bind_symbolic_shape %x, [%n], #tokens : !flat
  torch.bind_symbolic_shape %ids, [%n], affine_map<()[s0] -> (s0)> : !ids
  torch.bind_symbolic_shape %old, [%p], affine_map<()[s0] -> (s0, 2)> : !pages
  %int0 = torch.constant.int 0
  %int2 = torch.constant.int 2
  %false = torch.constant.bool false
  %length = torch.aten.size.int %x, %int0 : !flat, !torch.int -> !torch.int
  %count = torch.aten.floordiv.int %length, %int2 : !torch.int, !torch.int -> !torch.int
  %shape = torch.prim.ListConstruct %count, %int2 : (!torch.int, !torch.int) -> !torch.list<int>
  %rows = torch.aten.view %x, %shape : !flat, !torch.list<int> -> !pages
  %at = torch.prim.ListConstruct %ids : (!ids) -> !torch.list<optional<vtensor>>
  %new = torch.aten.index_put %old, %at, %rows, %false : !pages, !torch.list<optional<vtensor>>, !pages, !torch.bool -> !pages
  torch.overwrite.tensor.contents %new overwrites %cache : !pages, !torch.tensor<[?,2],f32>
  %now = torch.copy.to_vtensor %cache : !pages
  %read = torch.aten.index_select %now, %int0, %ids : !pages, !torch.int, !ids -> !pages
  %first = torch.aten.select.int %read, %int0, %int0 : !pages, !torch.int, !torch.int -> !torch.vtensor<[2],f32>
  return %first : !torch.vtensor<[2],f32>
})";

TEST(DynamicSizes, AnnotationsGiveTheArgumentsTheirSymbols) {
  const ir::Graph graph = lower(kPagedCache).graph;
  ASSERT_EQ(graph.symbols.size(), 2);
  EXPECT_EQ(graph.str(graph.inputs[0].shape), "[2*n]");
  EXPECT_EQ(graph.str(graph.inputs[2].shape), "[p,2]");
  EXPECT_EQ(graph.symbols[0].range.low, 1);
  EXPECT_EQ(graph.symbols[0].range.high, 3);
  EXPECT_EQ(graph.symbols[0].typical, 2);
  EXPECT_EQ(graph.symbols[1].range.high, std::int64_t{1} << 40);
  EXPECT_TRUE(graph.requirements.empty());
}

TEST(DynamicSizes, PagesAreWrittenInPlace) {
  const ir::Graph graph = lower(kPagedCache).graph;
  const std::vector<Tensor> inputs = tensors("f32[4]{10 11 12 13}, i64[2]{3 1}, f32[4,2]");
  expect_same(reference::evaluate(graph, inputs), tensors("f32[2]{10 11}"));
  expect_same({inputs[2]}, tensors("f32[4,2]{0 1 12 13 4 5 10 11}"));
  expect_same(run(kPagedCache, "f32[2]{7 8}, i64[1]{0}, f32[1,2]"), tensors("f32[2]{7 8}"));
  EXPECT_THAT(error_of([] { run(kPagedCache, "f32[2], i64[1]{4}, f32[4,2]"); }),
              StartsWith("model:21: torch.aten.index_put"));
}

TEST(DynamicSizes, WhatIsNotProvedIsCheckedAtEachCall) {
  const std::string text = R"(!v = !torch.vtensor<[?],f32>
  func.func @main(%a: !v, %b: !v) -> !torch.vtensor<[2],f32> {
    %0 = torch.aten.mul.Tensor %a, %b : !v, !v -> !v
    %1 = torch.tensor_static_info_cast %0 : !v to !torch.vtensor<[2],f32>
    return %1 : !torch.vtensor<[2],f32>
  })";
  expect_same(run(text, "f32[2], f32[2]{3}"), tensors("f32[2]{0 3}"));
  EXPECT_THAT(error_of([&] { run(text, "f32[2], f32[3]"); }),
              StartsWith("model:3: torch.aten.mul.Tensor: broadcast sizes differ"));
  EXPECT_THAT(error_of([&] { run(text, "f32[3], f32[3]"); }), StartsWith("model:4: "));
}

TEST(DynamicSizes, PythonArithmetic) {
  const std::string text = R"(!i = !torch.int
  !v = !torch.vtensor<[?,3],f32>
  !s = !torch.vtensor<[],si64>
  func.func @main(%x: !v) -> !torch.tuple<vtensor, vtensor> {
    %sizes = torch.aten.size %x : !v -> !torch.list<int>
    %rank = torch.aten.dim %x : !v -> !i
    %also_rank = torch.aten.len.t %sizes : !torch.list<int> -> !i
    %zero = torch.aten.sub.int %rank, %also_rank : !i, !i -> !i
    %n = torch.aten.__getitem__.t %sizes, %zero : !torch.list<int>, !i -> !i
    %count = torch.aten.numel %x : !v -> !i
    %square = torch.aten.mul.int %n, %n : !i, !i -> !i
    %sum = torch.aten.add.int %square, %count : !i, !i -> !i
    %minus7 = torch.constant.int -7
    %rest = torch.aten.remainder.int %sum, %minus7 : !i, !i -> !i
    %a = torch.prim.NumToTensor.Scalar %rest : !i -> !s
    %twice = torch.aten.mul.Scalar %a, %rank : !s, !i -> !s
    %back = torch.aten.Int.Tensor %twice : !s -> !i
    %negated = torch.aten.neg.int %back : !i -> !i
    %b = torch.prim.NumToTensor.Scalar %negated : !i -> !s
    %box = torch.copy.to_tensor %b : !torch.tensor<[],si64>
    %both = torch.prim.TupleConstruct %a, %box : !s, !torch.tensor<[],si64> -> !torch.tuple<vtensor, vtensor>
    return %both : !torch.tuple<vtensor, vtensor>
  })";
  expect_same(run(text, "f32[5,3]"), tensors("i64[]{-2}, i64[]{4}"));  // 40 % -7
}

TEST(Linalg, NamedProducts) {
  const auto product = [](std::string_view op) {
    return fmt::format(R"(#a = affine_map<(m, n, k) -> (k, m)>
    #b = affine_map<(m, n, k) -> (k, n)>
    #c = affine_map<(m, n, k) -> (n, m)>
    util.func public @main(%a: tensor<{1}2x2xf16>, %c: tensor<{1}2x2xf32>) -> tensor<{1}2x2xf32> {{
      %0 = linalg.{0} ins(%a, %a : tensor<{1}2x2xf16>, tensor<{1}2x2xf16>)
                      outs(%c : tensor<{1}2x2xf32>) -> tensor<{1}2x2xf32>
      util.return %0 : tensor<{1}2x2xf32>
    }})",
                       op, op.starts_with("batch") ? "1x" : "");
  };
  expect_same(run(product("matmul"), "f16[2,2], f32[2,2]{10}"), tensors("f32[2,2]{12 13 16 21}"));
  expect_same(run(product("matmul_transpose_b"), "f16[2,2], f32[2,2]{0}"), tensors("f32[2,2]{1 3 3 13}"));
  expect_same(run(product("matmul indexing_maps = [#a, #b, #c]"), "f16[2,2], f32[2,2]"),
              tensors("f32[2,2]{4 7 8 13}"));
  expect_same(run(product("batch_matmul"), "f16[1,2,2], f32[1,2,2]{0}"), tensors("f32[1,2,2]{2 3 6 11}"));
}

const std::string kGenericProduct = R"("builtin.module"() <{sym_name = "m"}> ({
  "func.func"() <{function_type = (tensor<1x?x2xf8E4M3FNUZ>) -> tensor<1x?x?xf32>, sym_name = "main"}> ({
  ^bb0(%x: tensor<1x?x2xf8E4M3FNUZ>):
    %zero = "arith.constant"() <{value = 0.000000e+00 : f32}> : () -> f32
    %one = "arith.constant"() <{value = 1 : index}> : () -> index
    %n = "tensor.dim"(%x, %one) : (tensor<1x?x2xf8E4M3FNUZ>, index) -> index
    %0 = "tensor.empty"(%one, %n, %n) : (index, index, index) -> tensor<?x?x?xf32>
    %1 = "linalg.fill"(%zero, %0) <{operandSegmentSizes = array<i32: 1, 1>}> ({
    ^bb0(%a: f32, %b: f32):
      "linalg.yield"(%a) : (f32) -> ()
    }) : (f32, tensor<?x?x?xf32>) -> tensor<?x?x?xf32>
    %2 = "linalg.batch_matmul_transpose_b"(%x, %x, %1) {note = #arith.fastmath<none>}
        : (tensor<1x?x2xf8E4M3FNUZ>, tensor<1x?x2xf8E4M3FNUZ>, tensor<?x?x?xf32>) -> tensor<1x?x?xf32>
    "func.return"(%2) : (tensor<1x?x?xf32>) -> ()
  }) : () -> ()
}) : () -> ())";

TEST(Linalg, AProductIntoZerosIsOneNode) {
  expect_same(run(kGenericProduct, "f8E4M3FNUZ[1,2,2]{0 1 2 240}"), tensors("f32[1,2,2]{1 240 240 57604}"));
  EXPECT_EQ(count_live(lower(kGenericProduct).graph, ir::Kind::Elementwise), 0);
}

// Attention over 2 sequences of 2 heads, with both defects: its mask is cast to fp8, and has too many axes.
const std::string kAttention = R"(#q = affine_map<(b, m, e, d, n) -> (b, m, d)>
#k = affine_map<(b, m, e, d, n) -> (b, n, d)>
#v = affine_map<(b, m, e, d, n) -> (b, n, e)>
#s = affine_map<(b, m, e, d, n) -> ()>
#mask = affine_map<(b, m, e, d, n) -> (m, n)>
#o = affine_map<(b, m, e, d, n) -> (b, m, e)>
!heads = tensor<2x2x?x1xf32>
!merged = tensor<4x?x1xf32>
!mask = tensor<?x?xf8E4M3FNUZ>
func.func @main(%q: !heads, %v: !heads, %m: !torch.vtensor<[2,1,?],f32>) -> !heads {
  %int26 = torch.constant.int 26
  %int1 = torch.constant.int 1
  %0 = torch.prims.convert_element_type %m, %int26 : !torch.vtensor<[2,1,?],f32>, !torch.int -> !torch.vtensor<[2,1,?],f8E4M3FNUZ>
  %1 = torch.aten.unsqueeze %0, %int1 : !torch.vtensor<[2,1,?],f8E4M3FNUZ>, !torch.int -> !torch.vtensor<[2,1,1,?],f8E4M3FNUZ>
  %2 = torch_c.to_builtin_tensor %1 : !torch.vtensor<[2,1,1,?],f8E4M3FNUZ> -> tensor<2x1x1x?xf8E4M3FNUZ>
  %3 = tensor.cast %2 : tensor<2x1x1x?xf8E4M3FNUZ> to tensor<?x?x?x?xf8E4M3FNUZ>
  flow.tensor.trace "mask" = [
    %3 : tensor<?x?x?x?xf8E4M3FNUZ>{%int1, %int1}
  ]
  %4 = util.call @attend(%q, %v, %3) : (!heads, !heads, tensor<?x?x?x?xf8E4M3FNUZ>) -> !heads
  return %4 : !heads
}
util.func private @attend(%q: !heads, %v: !heads, %mask: !mask) -> !heads {
  %c2 = arith.constant 2 : index
  %m = tensor.dim %q, %c2 : !heads
  %scales = flow.tensor.constant dense<[0.0, 0.0, 0.5]> : tensor<3xf32>
  %scale = tensor.extract %scales[%c2] : tensor<3xf32>
  %out = tensor.empty(%m) : !merged
  %0 = tensor.collapse_shape %q [[0, 1], [2], [3]] : !heads into !merged
  %1 = tensor.collapse_shape %v [[0, 1], [2], [3]] : !heads into !merged
  %2 = iree_linalg_ext.attention {indexing_maps = [#q, #k, #v, #s, #mask, #o]}
      ins(%0, %1, %1, %scale, %mask : !merged, !merged, !merged, f32, !mask) outs(%out : !merged) {
    ^bb0(%score: f32):
      iree_linalg_ext.yield %score : f32
  } -> !merged
  %3 = tensor.expand_shape %2 [[0, 1], [2], [3]] output_shape [2, 2, %m, 1] : !merged into !heads
  util.return %3 : !heads
})";

TEST(Repairs, EachSequenceKeepsItsMaskAndItsInfinities) {
  // The first sequence sees only its first key, and the second only its last.
  expect_same(run(kAttention, "f32[2,2,1,1], f32[2,2,2,1], f32[2,1,2]{0 -inf -inf 0}"),
              tensors("f32[2,2,1,1]{0 2 5 7}"));
  EXPECT_THAT(lower(kAttention).repairs,
              ElementsAre(StartsWith("model:13: torch.prims.convert_element_type: an attention mask"),
                          StartsWith("model:31: iree_linalg_ext.attention: a mask [batch,1")));
}

TEST(Repairs, FiniteMaskValuesStillRound) {
  // 17 rounds to 16, so the scores differ by 0.5 * 2 * 1. A row that is all masked gives NaN.
  expect_same(run(kAttention, "f32[2,2,1,1]{2}, f32[2,2,2,1], f32[2,1,2]{16 17 -inf -inf}"),
              tensors("f32[2,2,1,1]{0.7310586 2.731059 nan nan}"));
}

TEST(Repairs, AChoiceOfZeroAndInfinityNeedsNoCast) {
  const auto choosing = [](std::string_view masked) {
    const std::string choice = fmt::format(R"(%masked = torch.constant.float {}
      %kept = torch.constant.float 0.0
      %w = "torch.aten.where.Scalar"(%m, %masked, %kept) : (i1, f64, f64) -> !torch.vtensor<[2,1,?],f32>
      %0 = torch.prims.convert_element_type %w)",
                                           masked);
    return lower(replaced(kAttention, "%0 = torch.prims.convert_element_type %m", choice));
  };
  const Lowered infinite = choosing("0xFFF0000000000000");
  EXPECT_EQ(infinite.repairs.size(), 2);
  const std::vector<bool> live = live_nodes(infinite.graph);
  for (const ir::Node& node : infinite.graph.nodes()) EXPECT_FALSE(live[node.id] && is_fp8(node.dtype));
  EXPECT_EQ(choosing("-200.0").repairs.size(), 1);
}

TEST(Repairs, WhatIsAmbiguousIsAnError) {
  const std::string used_twice =
      replaced(kAttention, "%out =", "%rows = tensor.dim %mask, %c2 : !mask\n%out =");
  EXPECT_THAT(error_in(used_twice), StartsWith("model:20: util.call: the value is f8E4M3FNUZ[2,1,1,"));
  EXPECT_THAT(error_in(replaced(kAttention, "yield %score", "yield %scale")),
              HasSubstr("changes the scores"));
}

TEST(Damage, GivesAnErrorAndNeverACrash) {
  for (const std::string& text : {kNegate, kResource, kPagedCache, kGenericProduct, kAttention})
    expect_damage_is_handled(text);
}

TEST(ReferencePrograms, LowerWithNothingLeftToCheck) {
  struct Expectation {
    std::string_view file;
    std::string function;
    int products;
    int attentions;
    std::size_t repairs;
  };
  const Expectation expectations[] = {
      {"tiny-llama.mlir", "main", 19, 0, 0},
      {"bert-backward.mlir", "forward", 196, 0, 0},
      {"flux-sampler.mlir", "run_forward", 314, 57, 0},
      {"llama-8b-fp8.mlir", "prefill_bs4", 225, 32, 2},
      {"llama-8b-fp8.mlir", "decode_bs4", 225, 32, 2},
  };
  for (const auto& [file, function, products, attentions, repairs] : expectations) {
    if (!exists(shared_program(file))) GTEST_SKIP() << file << " is absent";
    const Lowered lowered = read_program(shared_program(file))->lower(function);
    EXPECT_EQ(count_live(lowered.graph, ir::Kind::Contract), products) << file;
    EXPECT_EQ(count_live(lowered.graph, ir::Kind::Attention), attentions) << file;
    EXPECT_EQ(lowered.repairs.size(), repairs) << file;
    EXPECT_TRUE(lowered.graph.requirements.empty()) << file;
  }
}

}  // namespace
}  // namespace tidemill::frontend
