"""Past each limit, the command says which, within a cap on its memory and its processor time."""

import json
import re
import resource
from pathlib import Path

import pytest
from harness import SHIFT, identity

DEEP = 200_000
T = "!torch.vtensor<[2],f32>"
MIL = "program(1.3) {{ func main<ios18>(tensor<fp32, [2]> x) {{ {} }} -> (y); }}"


def capped(megabytes=1000, seconds=5):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (megabytes * 10**6,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (seconds,) * 2)

    return {"preexec_fn": cap}


def main(body, result=T, argument=T):
    return f"func.func @main(%x: {argument}) -> {result} {{\n{body}\nreturn %y : {result}\n}}\n"


def calls(depth, each):
    """Each function calls the next, `each` times."""
    body = "".join(f"%{'y' * (each - i)} = call @f{{1}}(%x) : ({T}) -> {T}\n" for i in range(each))
    texts = [
        main("BODY").replace("@main", f"private @f{i}").replace("BODY", body.replace("{1}", str(i + 1)))
        for i in range(depth)
    ]
    last = main(f"%y = torch.aten.neg %x : {T} -> {T}").replace("@main", f"private @f{depth}")
    return "".join([*texts, last, main(f"%y = call @f0(%x) : ({T}) -> {T}")])


def loops(depth, trips, innermost):
    """Loops inside loops. Trips of None depend on data."""
    body = innermost.replace("%x", f"%x{depth - 1}").replace("%y", f"%y{depth}")
    for i in reversed(range(depth)):
        body = f"""%y{i or ""} = torch.prim.Loop %n, %true, init(%x{i - 1 if i else ""}) {{
            ^bb0(%i{i}: !torch.int, %x{i}: {T}):
            {body}
            torch.prim.Loop.condition %true, iter(%y{i + 1} : {T})
        }} : (!torch.int, !torch.bool, {T}) -> {T}"""
    return main(f"%true = torch.constant.bool true\n%n = torch.constant.int {trips}\n{body}")


def filled(shape, then="sin", result=None):
    """Spreads a number over a shape."""
    tensor = f"!torch.vtensor<{shape},f32>".replace(" ", "")
    lines = [f"%s{i} = torch.constant.int {size}" for i, size in enumerate(shape)]
    names, types = ", ".join(f"%s{i}" for i in range(len(shape))), ", ".join(["!torch.int"] * len(shape))
    lines.append(f"%shape = torch.prim.ListConstruct {names} : ({types}) -> !torch.list<int>")
    lines.append(
        f"%all = torch.aten.broadcast_to %x, %shape : !torch.vtensor<[],f32>, !torch.list<int> -> {tensor}"
    )
    lines.append(f"%y = torch.aten.{then} %all : {tensor} -> {result or tensor}")
    return main("\n".join(lines), result or tensor, "!torch.vtensor<[],f32>")


NEGATE = f"%y = torch.aten.neg %x : {T} -> {T}"
SCALAR = "!torch.vtensor<[],f32>"
CASES = {
    "regions": (lambda: "module {" * DEEP, "100"),
    "attributes": (lambda: "module attributes {a = " + "[" * DEEP, "100"),
    "types": (lambda: main(NEGATE, argument="!torch.list<" * DEEP + "int" + ">" * DEEP), "model:1"),
    "affine maps": (
        lambda: "#m = affine_map<(i) -> (" + "(" * DEEP + "i" + ")" * DEEP + ")>\n" + main(NEGATE) + "}",
        "model:",
    ),
    "literals": (
        lambda: main(f"%y = torch.vtensor.literal(dense<{'[' * DEEP}1.0{']' * DEEP}> : tensor<2xf32>) : {T}"),
        "model:2",
    ),
    "Core ML blocks": (
        lambda: MIL.format("tensor<fp32, [2]> y = cond(pred = x) () { " * DEEP),
        "100",
    ),
    "Core ML values": (
        lambda: MIL.format("tensor<fp32, [2]> y = add(x = x, y = tensor<fp32, [2]>(" + "[" * DEEP),
        "model:1",
    ),
    "calls": (lambda: calls(5000, 1), "nested more than 64 deep"),
    "loops": (lambda: loops(70, 1000, NEGATE), "nest more than 64 deep"),
    "inlined ops": (lambda: calls(40, 2), "over 10000000 ops"),
    "rank": (lambda: filled([1] * 65), "rank 65 exceeds the limit of 64"),
    "a vast rank": (lambda: filled([1] * 50_000), "limit of 64"),
    "a vast declared rank": (
        lambda: main(NEGATE, argument=f"!torch.vtensor<{['?'] * DEEP},f32>".replace("'", "")),
        "limit of 64",
    ),
    "sizes that overflow": (lambda: filled([2**40] * 2, "max", SCALAR), "overflows 64 bits"),
    "a large result": (lambda: filled([10**6] * 2), r"needs 4000000 MB, and \d+ MB are available"),
    "a result over the cap": (lambda: filled([500, 10**6]), r"needs 2000 MB, and \d+ MB are available"),
    "a large input": (lambda: Path(identity("[1000000,1000000],f32")).read_text(), "4000000 MB"),
}


@pytest.mark.parametrize("case", CASES)
def test_refuses_at_once_and_says_why(tidemill, case):
    write, reason = CASES[case]
    Path("model").write_text(write())
    assert re.search(reason, tidemill("run", "model", "--random", "--threads=2", status=1, **capped()).stderr)


@pytest.mark.parametrize("op", ["alias", "neg"])
def test_loops_inside_loops_are_not_all_written_out(tidemill, op):
    Path("model").write_text(loops(6, 128, NEGATE.replace("neg", op)))
    tidemill("check", "model", **capped())


def test_core_ml_loops_inside_loops_are_not_all_written_out(tidemill):
    row, count = "tensor<fp32, [2]>", "tensor<int32, []>"
    body = f"{row} y20 = identity(x = x20);"
    for i in reversed(range(20)):
        body = f"""{count} zero{i} = const()[val = {count}(0)];
            {count} n{i}, {row} y{i or ""} = while_loop(loop_vars = (zero{i}, x{i or ""}))
            ({count} i{i}, {row} unused{i}) {{
                tensor<bool, []> more{i} = less(x = i{i}, y = {count}(9));
            }} -> (more{i})
            ({count} j{i}, {row} x{i + 1}) {{
                {count} next{i} = add(x = j{i}, y = {count}(1));
                {body}
            }} -> (next{i}, y{i + 1});"""
    Path("model").write_text(MIL.format(body))
    tidemill("check", "model", **capped())


def test_loops_that_are_partly_written_out_take_every_trip(tidemill):
    add = f"""%one = torch.constant.int 1
        %y = torch.aten.add.Scalar %x, %one, %one : {T}, !torch.int, !torch.int -> {T}"""
    Path("model").write_text(loops(3, 50, add))
    tidemill("run", "model", "--input=2xf32=0 1", "--expected_output=2xf32=125000 125001")


def test_memory_that_runs_out_while_compiling(tidemill):
    Path("model").write_text(loops(6, 128, NEGATE))
    assert re.search(
        r"out of memory, after taking \d+ MB", tidemill("check", "model", status=1, **capped(50)).stderr
    )


def test_json_of_any_depth(tidemill):
    folder = Path("deep.mlmodelc")
    folder.mkdir()
    (folder / "model.mil").write_text(SHIFT.read_text())
    nest = "[" * DEEP + "]" * DEEP
    (folder / "metadata.json").write_text(
        f'[{{"defaultFunctionName": {nest}, "functions": [{{"name": {nest}}}]}}]'
    )
    tidemill.refuses("check", folder, saying=["metadata.json"], **capped())
    Path("index").write_text(f'{{"weight_map": {{"a": {nest}}}}}')
    tidemill.refuses("check", SHIFT, "--weights=index", saying=["index"], **capped())
    header = json.dumps({"a": {"dtype": "F32", "shape": "NEST", "data_offsets": [0, 0]}}).replace(
        '"NEST"', nest
    )
    Path("weights").write_bytes(len(header).to_bytes(8, "little") + header.encode())
    tidemill.refuses("check", SHIFT, "--weights=weights", saying=["weights"], **capped())
