"""What surrounds the ops: control flow, mutable tensors, globals, numbers, and files of other kinds."""

import re
from pathlib import Path

import numpy as np
import pytest
from cases import read_tensors

CONSTANTS = {"none": "none", "true": "bool true", "false": "bool false", "half": "float 0.5"}
CONSTANTS |= {f"i{value}": f"int {value}" for value in (*range(7), 12, 1000, -1)}
CONSTANTS |= {"forever": f"int {2**63 - 1}"}
SHORTHAND = {"V": "!torch.vtensor", "T": "!torch.tensor", "I": "!torch.int", "F": "!torch.float"}
SHORTHAND |= {"B": "!torch.bool", "N": "!torch.none", "L": "!torch.list<int>"}


def program(signature, body, module=""):
    """Capitals stand for types, and `aten.` and `prim.` get their prefix."""
    constants = "".join(f"%{name} = torch.constant.{value}\n" for name, value in CONSTANTS.items())
    text = f"module {{\n{module}\nfunc.func @main{signature} {{\n{constants}{body}\n}}\n}}\n"
    text = re.sub(r"(?<![\w%.])([VTIFBNL])\b", lambda match: SHORTHAND[match[1]], text)
    Path("model.mlir").write_text(re.sub(r"(?<= )(aten|prim)\.", r"torch.\1.", text))
    return "model.mlir"


@pytest.fixture
def run(tidemill):
    def run(model, *inputs):
        tidemill("run", model, *(f"--input={text}" for text in inputs), "--outputs", "out.safetensors")
        return {name: array.tolist() for name, (_, array) in read_tensors("out.safetensors").items()}

    return run


def test_branch_on_data_gives_tensors_of_different_sizes_and_numbers(run):
    model = program(
        "(%x: V<[3],f32>) -> (V<[?],f32>, I)",
        """%sum = aten.sum %x, %none : V, N -> V
        %item = aten.Float.Tensor %sum : V -> F
        %positive = aten.gt.float %item, %half : F, F -> B
        %r:2 = prim.If %positive -> (V, I) {
          %y = aten.mul.Scalar %x, %item : V, F -> V
          prim.If.yield %y, %i1 : V, I
        } else {
          %y = aten.slice.Tensor %x, %i0, %i1, %none, %i1 : V, I, I, N, I -> V
          prim.If.yield %y, %i2 : V, I
        }
        return %r#0, %r#1 : V, I""",
    )
    assert run(model, "3xf32=1 2 3") == {"result0": [6, 12, 18], "result1": 1}
    assert run(model, "3xf32=1 2 -3") == {"result0": [2, -3], "result1": 2}


def test_exception_is_raised_only_by_calls_that_reach_it(run, tidemill):
    model = program(
        "(%x: V<[?],f32>) -> V",
        """%n = aten.size.int %x, %i0 : V, I -> I
        %long = aten.gt.int %n, %i2 : I, I -> B
        prim.If %long -> () {
          %text = torch.constant.str "too long"
          prim.RaiseException %text, %none : !torch.str, N
          prim.If.yield
        } else {
          prim.If.yield
        }
        return %x : V""",
    )
    assert run(model, "2xf32=1 2") == {"result0": [1, 2]}
    tidemill.refuses("run", model, "--input=3xf32=1", saying=["model.mlir:", "too long"])


@pytest.mark.parametrize(("limit", "trips"), [("%i0", 0), ("%i4", 4), ("%i1000", 1000), ("%count", 7)])
def test_counted_loop_updates_a_view_of_an_argument(run, limit, trips):
    model = program(
        "(%x: T<[2],f32>, %count: I) -> I",
        f"""%total = prim.Loop {limit}, %true, init(%i0) {{
        ^bb0(%i: I, %before: I):
          %second = aten.select.int %x, %i0, %i1 : T, I, I -> T
          %same = aten.add_.Scalar %second, %i, %i1 : T, I, I -> T
          %after = aten.add.int %before, %i2 : I, I -> I
          prim.Loop.condition %true, iter(%after : I)
        }} : (I, B, I) -> I
        return %total : I""",
    )
    updated = {"arg0": [5, 5 + sum(range(trips))]} if trips else {}
    assert run(model, "2xf32=5 5", "i64=7") == {"result0": 2 * trips} | updated


@pytest.mark.parametrize(("norm", "variance"), [("batch_norm", 8 + 5 / 6), ("instance_norm", 8 + 1 / 4)])
def test_norm_in_training_updates_its_running_statistics(run, norm, variance):
    model = program(
        "(%x: V<[2,1,2],f32>, %mean: T<[1],f32>, %variance: T<[1],f32>) -> V",
        f"""%y = aten.{norm} %x, %none, %none, %mean, %variance, %true, %half, %half, %false
            : V, N, N, T, T, B, F, F, B -> V
        return %y : V""",
    )
    results = run(model, "2x1x2xf32=1 2 3 4", "1xf32=10", "1xf32=16")
    assert results["arg1"] == [6.25]
    assert results["arg2"] == pytest.approx([variance])


def test_while_loop_grows_a_tensor(run):
    model = program(
        "(%x: V<[1],f32>, %limit: F) -> V",
        """%all = prim.Loop %forever, %true, init(%x) {
        ^bb0(%i: I, %old: V):
          %last = aten.slice.Tensor %old, %i0, %i-1, %none, %i1 : V, I, I, N, I -> V
          %next = aten.mul.Scalar %last, %i3 : V, I -> V
          %both = prim.ListConstruct %old, %next : (V, V) -> !torch.list<vtensor>
          %new = aten.cat %both, %i0 : !torch.list<vtensor>, I -> V
          %small = aten.lt.Scalar %next, %limit : V, F -> V
          %again = aten.Bool.Tensor %small : V -> B
          prim.Loop.condition %again, iter(%new : V)
        } : (I, B, V) -> V
        return %all : V""",
    )
    assert run(model, "1xf32=1", "f64=20") == {"result0": [1, 3, 9, 27]}


def test_unrolled_loop_appends_to_a_list(run):
    model = program(
        "(%x: T {torch.type_bound = V<[2,3],f32>}) -> T",
        """%rows = prim.ListConstruct : () -> !torch.list<tensor>
        %count = aten.len.Tensor %x : T -> I
        prim.Loop %count, %true, init() {
        ^bb0(%i: I):
          %row = aten.select.int %x, %i0, %i : T, I, I -> T
          %longer = aten.append.t %rows, %row : !torch.list<tensor>, T -> !torch.list<tensor>
          prim.Loop.condition %true, iter()
        } : (I, B) -> ()
        %y = aten.stack %rows, %i1 : !torch.list<tensor>, I -> T
        return %y : T""",
    )
    assert run(model, "2x3xf32=1 2 3 4 5 6") == {"result0": [[1, 4], [2, 5], [3, 6]]}


VIEWS = """%m = torch.copy.to_tensor %x : T<[2,2],f32>
    %t = aten.t %m : T -> T
    %early = aten.clone %m, %none : T, N -> T
    %flat = aten.flatten.using_ints %{}, %i0, %i1 : T, I, I -> T
    %row = aten.select.int %t, %i0, %i1 : T, I, I -> T
    %0 = aten.neg_ %row : T -> T
    %1 = aten.mul_.Scalar %flat, %i2 : T, I -> T
    return %m, %row, %early : T, T, T"""


def test_views_share_their_elements_and_copies_do_not(run):
    model = program("(%x: V<[2,2],f32>) -> (T, T, T)", VIEWS.format("m"))
    assert run(model, "2x2xf32=1 2 3 4") == {
        "result0": [[2, -4], [6, -8]],
        "result1": [-4, -8],
        "result2": [[1, 2], [3, 4]],
    }


def test_updates_whose_effect_is_unclear_are_refused(tidemill):
    model = program("(%x: V<[2,2],f32>) -> (T, T, T)", VIEWS.format("t"))
    tidemill.refuses("run", model, "--random", saying=["may or may not"])
    signature = "(%x: V<[2],f32>) -> V attributes {torch.assume_strict_symbolic_shapes}"
    model = program(signature, "%0 = aten.neg_ %x : V -> V\nreturn %x : V")
    tidemill.refuses("run", model, "--random", saying=["neg_", "would be lost"])


@pytest.mark.parametrize(
    ("definition", "start"),
    [
        ("util.global private mutable @total : tensor<2xf32>", 0),
        ("util.global private mutable @total = dense<10.0> : tensor<2xf32>", 10),
        (
            """util.global private mutable @total : tensor<2xf32>
            util.initializer {
              %0 = arith.constant dense<7.0> : tensor<2xf32>
              util.global.store %0, @total : tensor<2xf32>
              util.return
            }""",
            7,
        ),
    ],
)
def test_mutable_global_is_state(run, definition, start):
    model = program(
        "(%x: V<[2],f32>) -> V",
        """%0 = util.global.load @total : tensor<2xf32>
        %old = torch_c.from_builtin_tensor %0 : tensor<2xf32> -> V<[2],f32>
        %new = aten.add.Tensor %old, %x, %i1 : V, V, I -> V<[2],f32>
        %1 = torch_c.to_builtin_tensor %new : V<[2],f32> -> tensor<2xf32>
        util.global.store %1, @total : tensor<2xf32>
        return %old : V""",
        definition,
    )
    first = run(model, "2xf32=1 2")
    assert (first["result0"], first["total"]) == ([start, start], [start + 1, start + 2])
    state = ["total=2xf32=3 4", *(["total.is_set=i1=1"] if start else [])]
    assert run(model, "2xf32=1 2", *state)["total"] == [4, 6]


def test_sizes_pass_through_floats(run):
    model = program(
        "(%x: V<[?],f32>) -> (V, F)",
        """%n = aten.numel %x : V -> I
        %root = aten.sqrt.int %n : I -> F
        %side = aten.Int.float %root : F -> I
        %shape = prim.ListConstruct %side, %i-1 : (I, I) -> L
        %y = aten.view %x, %shape : V, L -> V
        return %y, %root : V, F""",
    )
    assert run(model, "4xf32=1 2 3 4") == {"result0": [[1, 2], [3, 4]], "result1": 2}


def test_quantised_types(run):
    model = program(
        "(%x: V<[4],f32>) -> (V, V)",
        """%q = aten.quantize_per_tensor %x, %half, %i3, %i12 : V, F, I, I -> V<[4],!torch.qint8>
        %integers = aten.int_repr %q : V<[4],!torch.qint8> -> V<[4],si8>
        %again = aten._make_per_tensor_quantized_tensor %integers, %half, %i3 : V, F, I -> V<[4],!torch.qint8>
        %reals = aten.dequantize.self %again : V<[4],!torch.qint8> -> V<[4],f32>
        return %integers, %reals : V, V""",
    )
    assert run(model, "4xf32=0.25 0.75 -1 99") == {"result0": [3, 5, 1, 127], "result1": [0, 1, -1, 62]}


def test_random_numbers_are_repeatable_independent_and_rightly_distributed(run):
    model = program(
        "(%weights: V<[3],f32>) -> (V, V, V, V, V, V)",
        """%count = aten.mul.int %i12, %i1000 : I, I -> I
        %shape = prim.ListConstruct %count : (I) -> L
        %a = aten.rand %shape, %none, %none, %none, %none : L, N, N, N, N -> V
        %b = aten.rand %shape, %none, %none, %none, %none : L, N, N, N, N -> V
        %normal = aten.randn %shape, %none, %none, %none, %none : L, N, N, N, N -> V
        %dice = aten.randint.low %i1, %i4, %shape, %none, %none, %none, %none : I, I, L, N, N, N, N -> V
        %drawn = aten.multinomial %weights, %count, %true, %none : V, I, B, N -> V
        %walk = prim.Loop %i1000, %true, init(%a) {
        ^bb0(%i: I, %old: V):
          %step = aten.randn_like %old, %none, %none, %none, %none, %none : V, N, N, N, N, N -> V
          %new = aten.add.Tensor %old, %step, %i1 : V, V, I -> V
          prim.Loop.condition %true, iter(%new : V)
        } : (I, B, V) -> V
        return %a, %b, %normal, %dice, %drawn, %walk : V, V, V, V, V, V""",
    )
    results = run(model, "3xf32=1 0 3")
    assert results == run(model, "3xf32=1 0 3")
    a, b, normal, dice, drawn, walk = (np.array(results[f"result{i}"]) for i in range(6))
    # Four standard errors of a statistic whose terms have a deviation of 1.
    margin = 4 / np.sqrt(len(a))
    assert 0 <= a.min() < a.max() < 1
    assert np.abs(np.sort(a) - np.linspace(0, 1, len(a))).max() < margin / 2
    assert np.abs(np.corrcoef([a, b, np.roll(a, 1), normal]) - np.eye(4)).max() < margin
    assert (normal.mean(), normal.std(), walk.std() / 1000**0.5) == pytest.approx((0, 1, 1), abs=margin)
    assert np.bincount(dice) / len(a) == pytest.approx([0, 1 / 3, 1 / 3, 1 / 3], abs=margin / 2)
    assert np.bincount(drawn) / len(a) == pytest.approx([0.25, 0, 0.75], abs=margin / 2)


def test_flex_attention_calls_its_functions_on_every_score(run):
    places = ", ".join(f"%{name}: V<[],si32>" for name in "bhqk")
    model = program(
        "(%x: V<[1,1,3,1],f32>) -> V",
        """%y, %sums, %peaks = torch.hop_flex_attention %x, %x, %x, %half, %false, %false
            {mask_mod_fn = @mask, score_mod_fn = @score} : V, V, V, F, B, B -> V, V, V
        return %y : V""",
        f"""func.func private @score(%s: V<[],f32>, {places}) -> V<[],f32> {{
          %0 = aten.mul.Tensor %s, %k : V<[],f32>, V<[],si32> -> V<[],f32>
          return %0 : V<[],f32>
        }}
        func.func private @mask({places}) -> V<[],i1> {{
          %0 = aten.ge.Tensor %q, %k : V<[],si32>, V<[],si32> -> V<[],i1>
          return %0 : V<[],i1>
        }}""",
    )
    x = np.array([1, -1, 0.5])
    weights = np.tril(np.exp(0.5 * np.outer(x, x) * np.arange(3)))
    assert np.ravel(run(model, "1x1x3x1xf32=1 -1 0.5")["result0"]) == pytest.approx(
        weights @ x / weights.sum(1)
    )


@pytest.mark.parametrize(
    ("statement", "phrases"),
    [
        ("%0 = stablehlo.add %x, %x : tensor<2xf32>", ["StableHLO", "aot.export"]),
        ('%0 = torch.operator "onnx.Relu"(%x) : (V) -> V', ["ONNX", "torch-mlir-opt"]),
        ('%0 = "tosa.abs"(%x) : (V) -> V', ["TOSA"]),
        ('%0 = torch.nn_module {\n} : !torch.nn.Module<"m">', ["object graph", "torch-mlir-opt"]),
        ("%0 = aten.linalg_eigvals %x : V -> V", ["torch.aten.linalg_eigvals: unsupported op"]),
    ],
)
def test_what_does_not_run_is_named(tidemill, statement, phrases):
    model = program("(%x: V<[2],f32>) -> V", f"{statement}\nreturn %x : V")
    tidemill.refuses("run", model, "--random", saying=["model.mlir:", *phrases])


def test_a_callee_may_not_change_its_callers_list(tidemill):
    callee = "func.func private @grow(%l: L, %n: I) {\n%0 = aten.append.t %l, %n : L, I -> L\nreturn\n}"
    model = program(
        "() -> I",
        """%list = prim.ListConstruct %i1 : (I) -> L
        func.call @grow(%list, %i2) : (L, I) -> ()
        %length = aten.len.t %list : L -> I
        return %length : I""",
        callee,
    )
    tidemill.refuses("run", model, saying=["aten.append.t", "passed to"])


def test_out_operands_are_written_in_their_own_type(run):
    model = program(
        "(%x: T<[2],f32>, %sum: T<[2],f64>, %top: T<[],f32>, %place: T<[],si64>) -> T",
        """%0 = torch.operator "torch.aten.add.out"(%x, %x, %i2, %sum) : (T, T, I, T) -> T
        %1:2 = torch.operator "torch.aten.max.dim_max"(%x, %i0, %false, %top, %place)
            : (T, I, B, T, T) -> (T, T)
        %2 = torch.operator "torch.aten.__ilshift__.Scalar"(%1#1, %i3) : (T, I) -> T
        return %0 : T""",
    )
    results = run(model, "2xf32=1 2", "2xf64=0", "f32=0", "i64=0")
    assert results == {"result0": [3, 6], "arg1": [3, 6], "arg2": 2, "arg3": 8}


@pytest.mark.parametrize("precision", ["default", "fast", "wide"])
@pytest.mark.parametrize(("element", "dtype"), [("si8", np.int8), ("ui8", np.uint8)])
@pytest.mark.parametrize(("rows", "depth"), [(1, "2500"), (40, "2500"), (40, "?")])
def test_products_of_bytes_are_exact_on_the_float_kernels(tidemill, rows, depth, element, dtype, precision):
    model = program(
        f"(%a: V<[{rows},{depth}],{element}>, %b: V<[{depth},70],si8>) -> V",
        "%0 = aten._int_mm %a, %b : V, V -> V\nreturn %0 : V",
    )
    random = np.random.default_rng(0)
    a, b = (
        random.integers(0, 256, shape).astype(t)
        for shape, t in (((rows, 2500), dtype), ((2500, 70), np.int8))
    )
    # Odd sums beyond 2^24, which f32 could not hold whole.
    a[0], b[:, 0], b[:, 1] = np.iinfo(dtype).max, 127, -128
    np.save("a.npy", a)
    np.save("b.npy", b)
    tidemill("run", model, "--input=@a.npy", "--input=@b.npy", "--output=c.npy", "--precision", precision)
    np.testing.assert_array_equal(np.load("c.npy"), a.astype(np.int32) @ b.astype(np.int32), strict=True)
    assert "contract" in tidemill("inspect", model, "--graph=final").stdout.lower() or rows == 1


@pytest.mark.parametrize("shape", [(2, 5, 3), (3, 5), (4, 4)])
def test_singular_vectors_are_orthonormal_and_rebuild_the_matrix(run, shape):
    a = np.random.default_rng(0).normal(size=shape)
    a[..., 1, :] = 0
    a[..., 2] = a[..., 0]
    np.save("a.npy", a)
    model = program(
        f"(%a: V<{list(shape)},f64>) -> (V, V, V)",
        "%0:3 = aten.linalg_svd %a, %true, %none : V, B, N -> V, V, V\nreturn %0#0, %0#1, %0#2 : V, V, V",
    )
    u, s, vh = map(np.array, run(model, "@a.npy").values())
    count = s.shape[-1]
    np.testing.assert_allclose(u[..., :count] * s[..., None, :] @ vh[..., :count, :], a, atol=1e-12)
    for basis in u, vh:
        np.testing.assert_allclose(basis @ basis.swapaxes(-1, -2) - np.eye(basis.shape[-1]), 0, atol=1e-12)


def test_eigenvectors_of_values_that_repeat_or_differ_only_in_sign(run):
    q, _ = np.linalg.qr(np.random.default_rng(0).normal(size=(5, 5)))
    a = q * [-2, 0, 1, 1, 2] @ q.T
    np.save("a.npy", a)
    model = program(
        "(%a: V<[5,5],f64>) -> (V, V)",
        """%upper = torch.constant.str "U"
        %0:2 = aten.linalg_eigh %a, %upper : V, !torch.str -> V, V
        return %0#0, %0#1 : V, V""",
    )
    values, vectors = map(np.array, run(model, "@a.npy").values())
    np.testing.assert_allclose(values, [-2, 0, 1, 1, 2], atol=1e-12)
    np.testing.assert_allclose(vectors * values @ vectors.T, a, atol=1e-12)
    np.testing.assert_allclose(vectors @ vectors.T, np.eye(5), atol=1e-12)
