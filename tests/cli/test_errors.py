"""Each problem gets a message with its name or line, its exit status, and no output file."""

import resource
import signal
from pathlib import Path

import numpy as np
import pytest
from harness import PAIR, SHIFT, TAKE, compiled_folder, f32, identity, linear, save

OUT = ["--outputs", "out.safetensors"]
ROW = ["--input", "1x3xf32"]


def cut_short(path, removed):
    Path(path).write_bytes(Path(path).read_bytes()[:-removed])


def test_lists_all_missing_and_misshapen_weights(tidemill):
    arguments = linear(b=None, **{"w:qs": f32([1, 2])})
    saying = ["pair.mlir:", "model::b (f32[2]) is missing", "model::w:qs: it is f32[1,2]", "takes f32[2,3]"]
    tidemill.refuses("run", *arguments, *ROW, *OUT, saying=saying)


def test_without_weights_or_inputs_suggests_random(tidemill):
    tidemill.refuses("run", PAIR, "--function=linear", *OUT, saying=["model::b", "input arg0", "--random"])
    tidemill.refuses("run", SHIFT, "--input=1", *OUT, saying=["shift.mil:4", "offset", "weight.bin"])


def test_missing_misshapen_and_unknown_inputs(tidemill):
    inputs = save("in", {"arg0": f32(1, 2), "arg7": f32(1)})
    saying = ["arg0 is f32[2]", "takes f32[4]", "arg1 (i64[2]) is missing", "named arg7"]
    tidemill.refuses("run", *TAKE, "--inputs", inputs, *OUT, saying=saying)
    tidemill.refuses("run", *TAKE, "--input=4xf16", "--random", *OUT, saying=["arg0 is f16[4]"])


@pytest.mark.parametrize(
    ("inputs", "phrase"),
    [
        (["2xi8=1 2 3"], "takes 2 values, not 3"),
        (["2xi8=1 x"], "'x' is not a value of i8"),
        (["2xi8=300"], "'300' is not a value of i8"),
        (["2xi9=1"], "neither an input's name nor a type"),
        (["arg0=-2xi8=1"], "negative"),
        (["9999999999x9999999999xi8=1"], "too large"),
        (["9999999x9999999xi8=1"], "out of memory"),
        (["@absent.npy"], "absent.npy: cannot open"),
        (["1", "2"], "takes only 1 input"),
        (["1", "arg0=2"], "arg0 is given twice"),
    ],
)
def test_bad_input_values(tidemill, inputs, phrase):
    tidemill.refuses(
        "run", identity("[2],si8"), *[f"--input={text}" for text in inputs], *OUT, saying=[phrase]
    )


@pytest.mark.parametrize("index", [4, -5, 2**62])
def test_index_out_of_range_keeps_the_old_output(tidemill, index):
    Path("out.safetensors").write_text("earlier results")
    saying = ["pair.mlir:16: torch.aten.index_select", str(index)]
    tidemill.refuses("run", *TAKE, "--input=4xf32", f"--input=0 {index}", *OUT, saying=saying)


def test_truncated_weights(tidemill):
    arguments = linear()
    cut_short("weights.safetensors", 1)
    tidemill.refuses("run", *arguments, *ROW, *OUT, saying=["weights.safetensors", "truncated", "tensor b"])


def test_truncated_input(tidemill):
    np.save("x.npy", f32([1, 2, 3]))
    cut_short("x.npy", 1)
    tidemill.refuses("run", *linear(), "--input=@x.npy", *OUT, saying=["x.npy", "truncated"])


def test_truncated_blob_is_not_replaced_by_random_values(tidemill):
    folder = compiled_folder(f32(1, 2))
    cut_short(folder / "weights/weight.bin", 1)
    tidemill.refuses("run", folder, "--random", *OUT, saying=["model.mil:4", "weight.bin", "truncated"])


@pytest.mark.parametrize("source", [PAIR, SHIFT], ids=["mlir", "mil"])
@pytest.mark.parametrize("removed", [2, 40, 200])
def test_truncated_program(tidemill, source, removed):
    Path("model").write_bytes(source.read_bytes()[:-removed])
    tidemill.refuses("run", "model", "--random", *OUT, saying=["model:"])


@pytest.mark.parametrize("command", [["run", "--function=take", "--random", *OUT], ["check"], ["inspect"]])
def test_lists_all_unsupported_ops(tidemill, command):
    text = PAIR.read_text().replace("aten.index_select", "aten.juggle").replace("aten.neg", "aten.whistle")
    Path("model.mlir").write_text(text)
    saying = ["model.mlir:16", "torch.aten.juggle", "model.mlir:17", "torch.aten.whistle"]
    tidemill.refuses(*command, "model.mlir", saying=saying)


def test_missing_model(tidemill):
    tidemill.refuses("run", "absent.mlir", *OUT, saying=["absent.mlir: cannot open"])


def test_no_output_appears_if_a_later_one_cannot_be_written(tidemill):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    arguments = [identity("[1],f32", "[9999],f32"), "--random", "--no-cache", "--output=a.npy"]
    tidemill.refuses(
        "run", *arguments, "--output=b.npy", saying=["b.npy: cannot write"], preexec_fn=limit_file_size
    )
    tidemill.refuses("run", *arguments, "--output=absent/b.npy", saying=["absent/b.npy: cannot write"])


def test_outputs_never_replace_what_is_read(tidemill):
    arguments = [*linear(), "--inputs", save("in", {"arg0": f32([1, 2, 3])})]
    Path("link").symlink_to("in")
    for path in ["weights.safetensors", "./in", "link"]:
        tidemill.refuses("run", *arguments, "--outputs", path, saying=[path, "that is read"], status=2)
    folder = compiled_folder(f32(1, 2))
    for path in [folder / "model.mil", folder / "weights/weight.bin"]:
        tidemill.refuses("run", folder, "--random", "--output", path, saying=["that is read"], status=2)


def test_names_from_files_cannot_steer_the_terminal(tidemill):
    message = tidemill("run", *linear(**{"\x1b[2J\x9bé": f32(0)}), *ROW).stderr
    assert r"\x1b[2J\xc2\x9bé" in message


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        ([], "Usage"),
        (["walk"], "walk"),
        (["run"], "MODEL"),
        (["run", PAIR, "--random"], "--function: linear, take"),
        (["run", *TAKE, "--threads=0"], "--threads"),
        (["run", *TAKE, "--precision=best"], "--precision"),
        (["run", *TAKE, "--inputs=a", "--input=1"], "excludes"),
        (["run", *TAKE, "--random", "--output=a", "--output=./a"], "share a file"),
        (["run", *TAKE, "--random", *["--output=-"] * 3], "1 result and 1 overwritten input"),
    ],
)
def test_wrong_usage(tidemill, arguments, phrase):
    tidemill.refuses(*arguments, saying=[phrase], status=2)
