import os
import pty
import shutil
import subprocess
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from harness import BINARY, DIGITS, SHIFT, TAKE, compiled_folder, f32, identity, linear, load, save

DEMO = [
    DIGITS / "model.mlir",
    "--weights",
    DIGITS / "weights.safetensors",
    "--inputs",
    DIGITS / "images.safetensors",
]


@pytest.mark.parametrize("precision", ["wide", "exact", "default", "fast"])
def test_demo_matches_pytorch(tidemill, precision):
    done = tidemill("run", *DEMO, "--precision", precision, "--expect", DIGITS / "expected.safetensors")
    assert "result0: ok" in done.stdout
    assert done.stderr == ""


def test_summarizes_results(tidemill):
    assert tidemill("run", *linear(), "--input", "1x3xf32=1 2 3").stdout == "result0: f32[1,2] [[11 26]]\n"
    assert (
        tidemill("run", *linear(), "--input", "50x3xf32=1").stdout
        == "result0: f32[50,2] min 11, max 23, mean 17\n"
    )


def test_writes_an_overwritten_argument_and_leaves_its_file_alone(tidemill):
    inputs = save("in.safetensors", {"arg1": np.array([3, 0]), "arg0": f32(1, 2, 3, 4)})
    before = Path(inputs).read_bytes()
    tidemill("run", *TAKE, "--inputs", inputs, "--outputs", "out.safetensors")
    assert load("out.safetensors") == {"result0": [4, 1], "arg0": [-1, -2, -3, -4]}
    assert Path(inputs).read_bytes() == before


@pytest.mark.parametrize(
    ("declared", "text", "shown"),
    [
        ("[2,2],si32", "2x2xi32=1 2 3 4", "i32[2,2] [[1 2] [3 4]]"),
        ("[2,2],si32", '"2x2xsi32=[1,2][3,-4]"', "i32[2,2] [[1 2] [3 -4]]"),
        ("[2],f32", "2xf32", "f32[2] [0 0]"),
        ("[2],bf16", "2xbf16=1.5", "bf16[2] [1.5 1.5]"),
        ("[],f32", "f32=4", "f32[] 4"),
        ("[],f64", "-3.14", "f64[] -3.14"),
        ("[2],f16", "arg0=[1,2]", "f16[2] [1 2]"),
        ("[1],ui8", "arg0=1xi8=200", "ui8[1] [200]"),
        ("[2],i1", "2xi1=true 0", "i1[2] [1 0]"),
        ("[1],si64", "1xi64=9007199254740993", "i64[1] [9007199254740993]"),
        ("[1],complex<f32>", "1xcf64=1 2", "cf64[1] [(1,2)]"),
        ("[1],f8E4M3FNUZ", "1xf8E4M3FNUZ=239", "f8E4M3FNUZ[1] [240]"),
    ],
)
def test_input_forms(tidemill, declared, text, shown):
    assert (
        tidemill("run", "--input", text, identity(declared), "--output", "-").stdout == f"result0: {shown}\n"
    )


@pytest.mark.parametrize(
    "inputs", [["@two.npy", "+two.npy"], ["*two.npy"], ["2xf32=@raw", "2xf32=+raw"], ["arg1=3 4", "@two.npy"]]
)
def test_inputs_from_one_file(tidemill, inputs):
    with Path("two.npy").open("wb") as file:
        np.save(file, f32(1, 2))
        np.save(file, f32(3, 4))
    f32(1, 2, 3, 4).tofile("raw")
    done = tidemill("run", identity("[2],f32", "[2],f32"), *[f"--input={text}" for text in inputs])
    assert done.stdout == "result0: f32[2] [1 2]\nresult1: f32[2] [3 4]\n"


@pytest.mark.parametrize(
    ("element", "dtype", "order", "version"),
    [
        ("f32", "<f4", "C", 1),
        ("f16", "<f2", "F", 2),
        ("si64", ">i8", "F", 3),
        ("complex<f32>", ">c8", "C", 1),
        ("i1", "?", "C", 1),
        ("bf16", ml_dtypes.bfloat16, "C", 1),
    ],
)
def test_agrees_with_numpy_on_its_files(tidemill, element, dtype, order, version):
    array = np.arange(24).reshape(2, 3, 4).astype(dtype, order=order)
    with Path("in").open("wb") as file:
        np.lib.format.write_array(file, array, (version, 0))
    tidemill("run", identity(f"[2,3,4],{element}"), "--input", "@in", "--output", "@out.npy")
    assert np.load("out.npy").view(array.dtype.newbyteorder("=")).tolist() == array.tolist()


def test_output_forms(tidemill):
    outputs = ["--output", "a.bin", "--output=", "--output", "c.safetensors"]
    tidemill("run", identity(*["[1],f32"] * 3), "--input=1", "--input=2", "--input=3", *outputs)
    assert Path("a.bin").read_bytes() == f32(1).tobytes()
    assert load("c.safetensors") == {"result2": [3]}


def test_always_mentions_nan_and_infinity(tidemill):
    done = tidemill("run", identity("[3],f32"), "--input", "nan -inf 1", "--outputs", "out")
    assert "result0 holds 1 NaN and 1 infinite" in done.stderr


def test_expectations(tidemill):
    def verdict(expected, *more, status):
        return tidemill(
            "run", *linear(), "--input", "1x3xf32=1 2 3", "--expect", expected, *more, status=status
        ).stdout

    np.save("near.npy", f32([11, 26.25]))
    assert "identical" in verdict(save("same", {"result0": f32([11, 26])}), status=0)
    assert "FAILED: largest error 0.25 at element 1, signal-to-noise ratio 41.1 dB" in verdict(
        "near.npy", status=1
    )
    assert "ok" in verdict("near.npy", "--min-snr", 40, status=0)
    assert "FAILED" in verdict(save("nan", {"result0": f32([11, np.nan])}), status=1)
    assert "f32[2] was expected" in verdict(save("flat", {"result0": f32(11, 26)}), status=1)
    verdict(save("other", {"y": f32([11, 26])}), status=1)


def test_weights_have_scopes(tidemill):
    scoped = save("scoped", {"b": f32(0, 0)})
    assert (
        "[[1 6]]"
        in tidemill("run", *linear(), "--weights", f"model={scoped}", "--input", "1x3xf32=1 2 3").stdout
    )
    assert (
        "[[11 26]]"
        in tidemill("run", *linear(), "--weights", f"text={scoped}", "--input", "1x3xf32=1 2 3").stdout
    )


def test_reports_weights_that_are_never_read(tidemill):
    extra = {f"extra{i}": f32(0) for i in range(50)} | {"w:d": f32(2)}
    note, warning = tidemill("run", *linear(**extra), "--input", "1x3xf32").stderr.splitlines()
    assert note.endswith("never read: extra0, extra1, extra10 and 48 more")
    assert warning.startswith("warning")
    assert warning.endswith("w:d")


def test_core_ml_finds_its_weights(tidemill):
    folder = compiled_folder(f32(10, 20))
    for model in [[folder], [folder / "model.mil"], [SHIFT, "--weights", folder / "weights/weight.bin"]]:
        assert tidemill("run", *model, "--input", "x=1 2").stdout == "y: f32[2] [11 22]\n"


def test_random_values_are_announced_and_repeatable(tidemill):
    shutil.copy(DIGITS / "model.mlir", "pasted.txt")
    first, second = (tidemill("run", "pasted.txt", "--random", "--threads", n) for n in (1, 3))
    assert first.stderr == "note: using random values for 6 weights and 1 input\n"
    assert first.stdout == second.stdout


def test_no_cache_writes_nothing(tidemill):
    cache = Path(os.environ["XDG_CACHE_HOME"])
    tidemill("run", *DEMO, "--no-cache")
    assert not any(cache.iterdir())
    tidemill("run", *DEMO)
    assert any(cache.iterdir())


@pytest.mark.usefixtures("tidemill")
def test_long_work_shows_progress_on_a_terminal():
    """The work lasts until the test reads the pipe that it writes to."""
    os.mkfifo("pipe")
    screen, terminal = pty.openpty()
    command = [BINARY, "run", identity("[1000000],f32"), "--input=1", "--output=pipe"]
    with subprocess.Popen(command, stderr=terminal) as process, Path("pipe").open("rb") as pipe:
        os.close(terminal)
        shown = b""
        while b"writing" not in shown:
            shown += os.read(screen, 1000)
        assert len(pipe.read()) == 4_000_000
    assert process.returncode == 0
    os.close(screen)
