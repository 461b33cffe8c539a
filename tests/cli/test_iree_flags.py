"""Command lines of iree-run-module's. The heavy test shows that the real tool answers them alike."""

import io
import shlex
from pathlib import Path

import numpy as np
import pytest
from harness import PAIR, f32, identity, linear, tool

TYPES = ("[2,2],f32", "[2],si8")
BOTH = "'--input=2x2xf32=[1 2.5][1e-7 1234567.8]' --input=2xi8=-3,4"
PRINTED = "result[0]: hal.buffer_view\n2x2xf32={}\nresult[1]: hal.buffer_view\n2xi8={}\n"
SUCCESS = "[SUCCESS] all function outputs matched their expected values.\n"
ONES = "--input=2x2xf32=1 --input=2xi8=1"
X, Y = f32([1, 2], [3, 4]), np.array([5, 6], np.int8)


def expecting(first, options="", second="(ignored)"):
    return f"{ONES} '--expected_output={first}' '--expected_output={second}' {options}"


# Flags, exit status, how the output starts after its first line, and the contents of files.
CASES = [
    (BOTH, 0, PRINTED.format("[1 2.5][1E-07 1.23457E+06]", "-3 4"), {}),
    (f"{BOTH} --output_max_element_count=1", 0, PRINTED.format("[1...][...]", "-3..."), {}),
    ("""--input=2x2xf32 '--input="2xsi8=7"'""", 0, "result[0]: hal.buffer_view\n2x2xf32=[0 0][0 0]\n", {}),
    ("--input=@xy.npy --input=+xy.npy", 0, PRINTED.format("[1 2][3 4]", "5 6"), {}),
    (
        "'--input=*xy.npy' --device=local-task --task_topology_group_count=2",
        0,
        PRINTED.format("[1 2][3 4]", "5 6"),
        {},
    ),
    ("--input=2x2xf32=@xy.bin --input=2xi8=+xy.bin", 0, PRINTED.format("[1 2][3 4]", "5 6"), {}),
    ("'--input=2x2xf32=nan inf -inf -0' --input=2xi8", 0, PRINTED.format("[NAN INF][-INF -0]", "0 0"), {}),
    ("--function=other --flagfile=flags", 0, PRINTED.format("[9 9][9 9]", "8 8"), {}),
    ("'--input=&2x2xf32' --input=2xi8=1 --output= --output=-", 0, "hal.buffer_view\n2xi8=1 1\n", {}),
    (f"{BOTH} --output= --output=-", 0, "hal.buffer_view\n2xi8=-3 4\n", {}),
    ("'--input=*xy.npy' --output=@old.npy --output=+old.npy", 0, "", {"old.npy": [X, Y]}),
    ("'--input=*xy.npy' --output=+old.npy --output=+new.npy", 0, "", {"old.npy": [Y, X], "new.npy": [Y]}),
    ("'--input=*xy.npy' --output=+old.bin --output=+old.bin", 0, "", {"old.bin": [Y, X, Y]}),
    ("'--input=*xy.npy' '--expected_output=*xy.npy'", 0, SUCCESS, {}),
    (expecting("2x2xf32=1.0001", second="2xi8=1"), 0, SUCCESS, {}),
    (expecting("2x2xf32=1 1 1.0002 1"), 1, "[FAILED] result[0]: element at index 2 (1) does not match", {}),
    (expecting("2x2xf32=1.01", "--expected_f32_threshold=0.02"), 0, SUCCESS, {}),
    (expecting("2x2xf32=1.01", "--expected_f16_threshold=0.02"), 1, "[FAILED] result[0]", {}),
    (expecting("2x2xf32=1.01", "--expected_rtol=0.02"), 0, SUCCESS, {}),
    (expecting("2x2xf32=1.00001", "--equality_mode=exact"), 1, "[FAILED] result[0]", {}),
    (expecting("2x2xf32=nan"), 1, "[FAILED] result[0]", {}),
    (expecting("4xf32=1"), 1, "[FAILED] result[0]", {}),
    (expecting("(ignored)", second="2xi8=1 2"), 1, "[FAILED] result[1]: element at index 1", {}),
    ("--input=2x2xf32=nan --input=2xi8 --expected_output=2x2xf32=nan --expected_output=2xi8", 0, SUCCESS, {}),
]


def as_bytes(name, arrays):
    stream = io.BytesIO()
    for array in arrays:
        np.save(stream, array) if name.endswith(".npy") else stream.write(array.tobytes())
    return stream.getvalue()


def answers_as_stated(run, flags, status, start, files):
    for name, arrays in {"xy.npy": [X, Y], "xy.bin": [X, Y], "old.npy": [Y], "old.bin": [Y]}.items():
        Path(name).write_bytes(as_bytes(name, arrays))
    Path("flags").write_text("# a\n  --function=main \n\n// b\n--input=2x2xf32=9\n--flagfile=more\n")
    Path("more").write_text('--input="2xi8=8"\n--parameter_mode=preload\n')
    done = run(*([] if "--device" in flags else ["--device=local-sync"]), *shlex.split(flags), status=status)
    assert done.returncode == status, flags + done.stderr
    # IREE spells the sign of what came from an npy file.
    assert done.stdout.replace("xsi8=", "xi8=").startswith("EXEC @main\n" + start), flags
    for name, arrays in files.items():
        if name.endswith(".bin"):
            assert Path(name).read_bytes() == as_bytes(name, arrays)
            continue
        with Path(name).open("rb") as file:
            for array in arrays:
                np.testing.assert_array_equal(np.load(file), array, strict=True)
            assert not file.read()
        Path(name).unlink()


def compile_with_iree(source):
    target = ["--iree-hal-target-device=local", "--iree-hal-local-target-device-backends=llvm-cpu"]
    tool("iree-compile", source, *target, "-o", "module.vmfb")
    return "--module=module.vmfb"


@pytest.mark.parametrize("case", CASES, ids=[case[0] for case in CASES])
def test_command_lines(tidemill, case):
    answers_as_stated(
        lambda *flags, status: tidemill(f"--module={identity(*TYPES)}", *flags, status=status), *case
    )


@pytest.mark.heavy
def test_the_real_tool_agrees(tidemill):
    module = compile_with_iree(identity(*TYPES))
    for case in CASES:
        answers_as_stated(lambda *flags, status: tool("iree-run-module", module, *flags, check=False), *case)

    linear()
    flags = ["--function=linear", "--parameters=model=weights.safetensors", "--input=2x3xf32=1 2 3 4 5 6"]
    Path("linear.mlir").write_text(PAIR.read_text().split("  func.func @take")[0] + "}")
    theirs = tool("iree-run-module", compile_with_iree("linear.mlir"), "--device=local-task", *flags)
    assert tidemill("--module=linear.mlir", "--device=local-task", *flags).stdout == theirs.stdout
    tidemill.refuses(module, *flags, saying=["compiled IREE module"])


def test_parameters_and_older_names(tidemill):
    linear()
    flags = [
        "--entry_function=linear",
        "--parameters=model=weights.safetensors",
        "--function_input=1x3xf32=1",
    ]
    assert tidemill("--module=-", *flags, input=PAIR.read_text()).stdout.endswith("1x2xf32=[11 23]\n")
    assert (
        "calls            2"
        in tidemill("bench", f"--module={PAIR}", *flags, "--benchmark_repetitions=2").stdout
    )


@pytest.mark.parametrize(
    ("declared", "value", "printed"),
    [
        ("[2],i1", "2xi8=1 0", "2xi1=01 00"),
        ("[2],ui8", "2xi8=200", "2xui8=200 200"),
        ("[2],f16", "2xx16=003C 00C0", "2xf16=1 -2"),
        ("[1],complex<f32>", "1xcf64=0000803F000000C0", "1xcf64=0000803F000000C0"),
    ],
)
def test_signless_and_opaque_values(tidemill, declared, value, printed):
    assert tidemill(f"--module={identity(declared)}", f"--input={value}").stdout.endswith(printed + "\n")


@pytest.mark.parametrize(
    ("flag", "phrase", "status"),
    [
        ("--device=hip://0", "hip://0 is not supported", 2),
        ("--flagfile=absent", "absent: cannot read", 2),
        ("--flagfile=loop", "nest more than", 2),
        ("--flagfile=identity.mlir", "identity.mlir:1: expected --flag=value", 2),
        ("--trace_execution=true", "--trace_execution", 2),
        ("--expected_output=2x2xf32", "gives 1 value, but the function has 2 results", 1),
    ],
)
def test_refusals(tidemill, flag, phrase, status):
    Path("loop").write_text("--flagfile=loop")
    tidemill.refuses(f"--module={identity(*TYPES)}", *ONES.split(), flag, saying=[phrase], status=status)
