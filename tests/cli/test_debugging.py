"""Each command points at the line where a fault was planted."""

import json
import re
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from harness import DIGITS, PAIR, ROOT, SHARED, TAKE, compiled_folder, f32, linear, load, needs_shared, save

ATTEND = ROOT / "tests/programs/attend.mlir"
X = np.array([[1, 2, 0, -1], [-1, 0, 3, 1], [2, 1, 1, -100]], np.float16)


def attend(x=X, padding=(1, 0, 0)):
    return [ATTEND, "--inputs", save("in", {"arg0": x, "arg1": f32(*padding)})]


def line_of(name, program=ATTEND):
    return next(i for i, line in enumerate(program.read_text().split("\n"), 1) if f"{name} = " in line)


def chain(dtype, *ops, size=4):
    """Writes a program that applies each op to the value before it. Op i is %i, on line i + 2."""
    tensor = f"!torch.vtensor<[{size}],{dtype}>"
    lines = [f"func.func @main(%1: {tensor}) -> {tensor} {{ %one = torch.constant.int 1", "", ""]
    for i, op in enumerate(ops, 2):
        name, *others = op.split()
        types = [tensor] + [tensor if other != "%one" else "!torch.int" for other in others]
        lines.append(
            f"%{i} = torch.aten.{name} {', '.join([f'%{i - 1}', *others])} : {', '.join(types)} -> {tensor}"
        )
    Path("chain.mlir").write_text("\n".join([*lines, f"return %{len(ops) + 1} : {tensor} }}"]))
    return "chain.mlir"


def test_masks_and_overflow_inside_an_op_are_no_findings(tidemill):
    assert "no op makes a NaN or an infinity" in tidemill("run", *attend(), "--find-nan").stdout


def test_finds_an_overflow_with_its_operands(tidemill):
    lines = tidemill("run", *attend(3 * X), "--find-nan", status=1).stdout.splitlines()
    assert lines[:3] == [
        f"{ATTEND}:{line_of('%scores')}: torch.aten.mm: the first infinity",
        "  %scores: f16[3,3] from -891 to inf",
        f"  made from input arg0: f16[3,4] from -300 to 9 ({ATTEND}:3)",
    ]
    assert "no op makes" in tidemill("run", *attend(3 * X), "--find-nan", "--precision=wide").stdout


def test_blames_the_softmax_for_a_row_that_is_wholly_masked(tidemill):
    found = tidemill("run", *attend(padding=(1, 1, 1)), "--find-nan", status=1).stdout
    assert f":{line_of('%shares')}: torch.aten.softmax.int: the first NaN\n" in found
    assert "made from %filled: f16[3,3] from -inf to -inf" in found


def test_prefers_what_reaches_an_output(tidemill):
    found = tidemill("run", chain("f32", "exp", "tanh"), "--input=1 2 3 99", "--find-nan", status=1).stdout
    assert found.startswith("chain.mlir:4: torch.aten.exp: the first infinity, though none reaches an output")
    program = chain("f32", "exp", "tanh", "neg", "sqrt", "cos")
    found = tidemill("run", program, "--input=1 2 3 99", "--find-nan", status=1).stdout
    assert found.startswith("chain.mlir:7: torch.aten.sqrt: the first NaN\n")


def test_names_a_weight_or_an_input_that_came_with_nan(tidemill):
    found = tidemill("run", *linear(b=f32(0, np.nan)), "--input=1x3xf32", "--find-nan", status=1).stdout
    assert found.startswith(f"{PAIR}:4: the first NaN\n  weight model::b: f32[2] with NaN")
    found = tidemill("run", *linear(), "--input=1x3xf32=inf", "--find-nan", status=1).stdout
    assert "input arg0: f32[1,3] from inf to inf" in found


def test_dumps_values_and_leaves_the_results_alone(tidemill):
    dumps = ["%scores", "logits=trace.npy", "opposed", "unused=dead.safetensors", "keys"]
    tidemill("run", *attend(), *(f"--dump={text}" for text in dumps), "--outputs=with")
    tidemill("run", *attend(), "--outputs=without")
    assert Path("with").read_bytes() == Path("without").read_bytes()
    for name, expected in {"scores": X @ X.T, "trace": X @ X.T, "opposed": X @ X.T < 0, "keys": X.T}.items():
        np.testing.assert_array_equal(np.load(f"{name}.npy"), expected, strict=True)
    assert load("dead.safetensors")["unused"][2] == (-X[2]).tolist()


def test_debugging_does_not_update_an_argument_twice(tidemill):
    done = tidemill("run", *TAKE, "--input=1 2 3 4", "--input=0 3", "--dump=2", "--find-nan")
    assert "arg0: f32[4] [-1 -2 -3 -4]" in done.stdout
    assert np.load("2.npy").tolist() == [-1, -2, -3, -4]


def test_core_ml_values(tidemill):
    folder = compiled_folder(f32(1, 3e38))
    found = tidemill("run", folder, "--input=3e38", "--dump=offset", "--find-nan", status=1).stdout
    assert "model.mil:5: add: the first infinity\n  y: f32[2] from 3e+38 to inf" in found
    np.testing.assert_array_equal(np.load("offset.npy"), f32(1, 3e38))


def test_bad_dumps(tidemill):
    tidemill.refuses(
        "run", *attend(), "--dump=scores", "--dump=%nothing", saying=["no tensor named %nothing"]
    )
    tidemill.refuses("run", *attend(), "--dump=scores=in", saying=["that is read"], status=2)
    tidemill.refuses("run", *attend(), "--dump=scores=a", "--outputs=a", saying=["share a file"], status=2)


def test_traces_are_silent_unless_asked_for(tidemill):
    assert "logits" not in tidemill("run", *attend()).stdout
    traced = tidemill("run", *attend(), "--trace").stdout
    assert traced.startswith(f"{ATTEND}:15: flow.tensor.trace: logits: f16[3,3] from -99 to 10008\n")


def test_compare_finds_where_digits_cancel(tidemill):
    program = chain("f16", "sin", "exp", "sub.Scalar %one %one", "tanh", size=9000)
    np.save("x.npy", np.linspace(1e-4, 2e-3, 9000, dtype=np.float16))
    lines = tidemill(
        "compare", program, "--input=@x.npy", "--precision=exact", "--against=wide", status=1
    ).stdout.splitlines()
    assert lines[0].startswith("chain.mlir:6: torch.aten.sub.Scalar: the error first grows from 2.")
    assert lines[1].startswith("result0: FAILED: relative error 2.")
    same = tidemill("compare", program, "--input=@x.npy", "--precision=exact").stdout
    assert same == "no op adds much more error than its rounding\nresult0: ok: identical\n"


def test_compare_covers_overwritten_and_integer_outputs(tidemill):
    done = tidemill("compare", *TAKE, "--random")
    assert done.stdout.endswith("result0: ok: identical\narg0: ok: identical\n")
    tidemill.refuses("compare", *TAKE, "--random", "--against=default", saying=["--against"], status=2)


def test_profile_accounts_for_each_product(tidemill):
    program = DIGITS / "model.mlir"
    arguments = ["bench", program, "--random", "--input=16x8x8xf32", "--repeat=2", "--profile"]
    kernels = json.loads(tidemill(*arguments, "--json", "--perfetto=trace.json").stdout)["kernels"]
    assert kernels == sorted(kernels, key=lambda kernel: -kernel["seconds"])
    source = program.read_text().split("\n")
    assert all(any(kernel["op"] in source[line - 1] for line in kernel["lines"]) for kernel in kernels)
    first = next(
        kernel for kernel in kernels if kernel["kind"] == "product" and kernel["type"].endswith("96]")
    )
    assert 1 <= first["flops"] / (2 * 16 * 64 * 96) < 1.05
    assert first["bytes"] == 4 * (16 * 64 + 64 * 96 + 96 + 16 * 96)

    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    assert len(events) == sum(kernel["launches"] for kernel in kernels)
    assert all(a["ph"] == "X" and a["ts"] + a["dur"] <= b["ts"] + 1e-6 for a, b in pairwise(events))
    assert re.search(r"GFLOP/s +GB/s\n +\d+ +1 .*, lines? \d", tidemill(*arguments).stdout)


def test_inspect_shows_graphs_and_code(tidemill):
    lowered = tidemill("inspect", ATTEND, "--graph=lowered").stdout
    assert re.search(
        rf"%\d+: f16\[.*\] = contract %\d+ %\d+ +# line {line_of('%scores')}, torch.aten.mm", lowered
    )
    assert (
        "= contract" not in tidemill("inspect", ATTEND, "--graph=expand_products").stdout.split("aten.mm")[0]
    )
    tidemill.refuses(
        "inspect", ATTEND, "--graph=juggle", saying=["lowered, ", "recognize_attention", "final"]
    )

    program = chain("f32", "sqrt", size=64)
    assert tidemill("inspect", program, "--kernels").stdout == "   0  loop f32[64], torch.aten.sqrt, line 4\n"
    assert "@llvm.sqrt" in tidemill("inspect", program, "--kernel=0").stdout
    assert re.search(r"^ +[vf]?sqrt", tidemill("inspect", program, "--kernel=0", "--assembly").stdout, re.M)
    tidemill.refuses("inspect", program, "--kernel=1", saying=["no kernel 1"])


@needs_shared
@pytest.mark.heavy
@pytest.mark.parametrize(
    ("program", "function"),
    [
        ("tiny-llama.mlir", ""),
        ("neucodec-decoder.mil", ""),
        ("llama-8b-fp8.mlir", "prefill_bs4"),
        ("llama-8b-fp8.mlir", "decode_bs4"),
    ],
)
def test_the_reference_programs_raise_no_false_alarm(tidemill, program, function):
    done = tidemill("run", SHARED / "programs" / program, f"--function={function}", "--random", "--find-nan")
    assert "no op makes" in done.stdout


LOOPS = ROOT / "tests/programs/loops.mlir"


def test_finds_the_op_and_the_trip_inside_loops(tidemill):
    found = tidemill("run", LOOPS, "--input=2", "--input=9", "--find-nan", status=1).stdout.splitlines()
    assert found[:2] == [
        f"{LOOPS}:{line_of('%square', LOOPS)}: arith.mulf: the first infinity",
        "  %square in trip 6: f32[3] from inf to inf",
    ]
    assert found[2].startswith("  made from a variable of the loop in trip 6: f32[3] from 1.84467e+19")
    found = tidemill("run", LOOPS, "--input=1.1", "--input=2", "--find-nan", status=1).stdout
    assert "math.log: the first NaN\n  %log in trip 1,2: f32[3] with NaN" in found
    found = tidemill("run", LOOPS, "--input=1.1", "--input=4", "--find-nan", status=1).stdout
    assert "math.log: the first NaN, though none reaches an output" in found
    for trips in 0, 4:
        assert "no op makes" in tidemill("run", LOOPS, "--input=2", f"--input={trips}", "--find-nan").stdout


def test_dumps_and_traces_every_trip(tidemill):
    done = tidemill("run", LOOPS, "--input=2 3 4", "--input=4", "--dump=square", "--dump=log", "--trace")
    squares = f32(2, 3, 4) ** f32(2, 4, 8, 16)[:, None]
    np.testing.assert_allclose(np.load("square.npy"), squares, rtol=1e-6)
    logs = [np.log(squares[1::2])]
    logs += [np.log(logs[0]), np.log(np.log(logs[0]))]
    np.testing.assert_allclose(np.load("log.npy"), np.stack(logs, 1).reshape(6, 3), atol=1e-5)
    assert re.findall(r"squared in trip (\d): f32\[3\] from (\d+)", done.stdout) == [
        (str(trip), str(2**2 ** (trip + 1))) for trip in range(4)
    ]
    tidemill.refuses("run", LOOPS, "--input=2", "--input=1", "--dump=log", saying=["%log is never computed"])


def test_compare_looks_inside_loops(tidemill):
    Path("half.mlir").write_text(LOOPS.read_text().replace("f32", "f16"))
    lines = tidemill("compare", "half.mlir", "--input=1.2", "--input=7", "--against=wide", status=1).stdout
    assert re.match(
        r"half.mlir:8: arith.mulf: the error first grows from \S+ to inf, in %square in trip 5", lines
    )
    assert "no op adds much" in tidemill("compare", LOOPS, "--input=1.3", "--input=7").stdout


@pytest.mark.parametrize("trips", [5, 200])
def test_a_torch_loop_looks_the_same_written_out_or_not(tidemill, trips):
    tensor = "!torch.vtensor<[2],f32>"
    Path("loop.mlir").write_text(
        f"""func.func @main(%x: {tensor}) -> {tensor} {{
          %true = torch.constant.bool true
          %one = torch.constant.int 1
          %n = torch.constant.int {trips}
          %last = torch.prim.Loop %n, %true, init(%x) {{
          ^bb0(%i: !torch.int, %held: {tensor}):
            %less = torch.aten.sub.Scalar %held, %one, %one : {tensor}, !torch.int, !torch.int -> {tensor}
            %root = torch.aten.sqrt %less : {tensor} -> {tensor}
            %next = torch.aten.minimum %less, %held : {tensor}, {tensor} -> {tensor}
            %zero = torch.aten.sub.Tensor %root, %root, %one : {tensor}, {tensor}, !torch.int -> {tensor}
            %sum = torch.aten.add.Tensor %next, %zero, %one : {tensor}, {tensor}, !torch.int -> {tensor}
            torch.prim.Loop.condition %true, iter(%sum : {tensor})
          }} : (!torch.int, !torch.bool, {tensor}) -> {tensor}
          return %last : {tensor}
        }}"""
    )
    found = tidemill("run", "loop.mlir", "--input=900 3", "--dump=less", "--find-nan", status=1).stdout
    assert found.startswith("loop.mlir:8: torch.aten.sqrt: the first NaN\n")
    assert np.load("less.npy")[:, 0].tolist() == list(range(899, 899 - trips, -1))

    # The first 128 trips of a `while` loop are written out.
    condition = "%more = torch.aten.lt.int %i, %last_trip : !torch.int, !torch.int -> !torch.bool\n"
    text = (
        Path("loop.mlir")
        .read_text()
        .replace(f"int {trips}", f"int {2**63 - 1} %last_trip = torch.constant.int 300")
    )
    Path("loop.mlir").write_text(
        text.replace("torch.prim.Loop.condition %true", condition + "torch.prim.Loop.condition %more")
    )
    found = tidemill("run", "loop.mlir", "--input=900 150", "--find-nan", status=1).stdout
    assert "%root in trip 150:" in found
