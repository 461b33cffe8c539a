"""Files as people save them, and machines as they really are."""

import contextlib
import gzip
import os
import resource
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pytest
from harness import BINARY, DIGITS, PAIR, SHIFT, compiled_folder, f32, identity, linear, run

LFS = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 123456\n"
PAGE = b"\xef\xbb\xbf\r\n<!DOCTYPE html>\n<html><pre>\nmodule {\n</pre></html>"
DEFAULT_SIGINT = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
MANNERS = {
    "CRLF": lambda text: text.replace(b"\n", b"\r\n"),
    "byte-order mark": lambda text: b"\xef\xbb\xbf" + text,
    "no final newline": bytes.rstrip,
    "tabs and all of those": lambda text: (
        b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n").replace(b"  ", b"\t").rstrip()
    ),
}


@pytest.mark.parametrize("manner", MANNERS)
def test_text_gives_the_same_result(tidemill, manner):
    folder = Path("mes modèles 模型")
    folder.mkdir()
    linear()
    Path("weights.safetensors").rename(folder / "poids é")
    (folder / "pair é.txt").write_bytes(MANNERS[manner](PAIR.read_bytes()))
    flags = f"--function=linear\n--weights={folder}/poids é\n--input=1x3xf32=1 2 3\n"
    (folder / "flags").write_bytes(MANNERS[manner](flags.encode()))
    tidemill("run", folder / "pair é.txt", f"--flagfile={folder}/flags", "--output", folder / "é x.npy")
    assert np.load(folder / "é x.npy").tolist() == [[11, 26]]

    compiled = compiled_folder(f32(1, 2)).rename(folder / "é.mlmodelc")
    (compiled / "model.mil").write_bytes(MANNERS[manner](SHIFT.read_bytes()))
    assert "[11 12]" in tidemill("run", compiled, "--input=10").stdout


def test_lines_that_end_in_a_carriage_return_alone(tidemill):
    Path("model").write_bytes(b"A title\r" + SHIFT.read_bytes().replace(b"\n", b"\r"))
    assert tidemill("inspect", "model").returncode == 0
    Path("model").write_bytes(b"// A comment\rmodule {\r?\r}")
    tidemill.refuses("check", "model", saying=["model:3"])


@pytest.mark.parametrize(
    ("contents", "phrase"),
    [(LFS, "Git LFS pointer"), (PAGE, "HTML page"), (gzip.compress(b"module {}" * 9), "gunzip")],
    ids=["LFS", "HTML", "gzip"],
)
def test_names_what_came_in_place_of_a_file(tidemill, contents, phrase):
    Path("stray").write_bytes(contents)
    folder = compiled_folder(f32(1, 2))
    (folder / "weights/weight.bin").write_bytes(contents)
    tidemill.refuses("check", "stray", saying=["stray", phrase])
    tidemill.refuses("check", PAIR, "--weights=stray", saying=["stray", phrase])
    tidemill.refuses("run", *linear(), "--input=@stray", saying=["stray", phrase])
    tidemill.refuses("run", folder, "--random", saying=["weight.bin", phrase])


@pytest.mark.parametrize(("declared", "advice"), [("f32", "np.float32"), ("bf16", "ml_dtypes.bfloat16")])
def test_says_how_to_fix_an_inputs_type(tidemill, declared, advice):
    np.save("x.npy", np.ones(2))
    saying = [f"arg0 is f64[2], but the program takes {declared}[2]", f".astype({advice})"]
    tidemill.refuses("run", identity(f"[2],{declared}"), "--input=@x.npy", saying=saying)


def test_a_full_disk(tidemill):
    arguments = [identity("[2],f32", "[2],f32"), "--random"]
    tidemill.refuses("run", *arguments, "--output=a.npy", "--output=/dev/full", saying=["No space left"])
    with Path("/dev/full").open("w") as full:
        assert (
            subprocess.run([BINARY, "run", *arguments], stdout=full, stderr=subprocess.PIPE).returncode == 1
        )


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_stopping_while_writing_leaves_the_old_output(tidemill, how):
    """The second output is a pipe that nobody empties, which holds the command after it wrote the first."""
    Path("a.npy").write_text("earlier results")
    os.mkfifo("pipe")
    command = [
        BINARY,
        "run",
        identity("[9],f32", "[999999],f32"),
        "--random",
        "--output=a.npy",
        "--output=pipe",
    ]
    with subprocess.Popen(command, **DEFAULT_SIGINT) as process, Path("pipe").open("rb") as pipe:
        assert pipe.read(1)
        process.send_signal(how)
        assert process.wait() == -how
    assert Path("a.npy").read_text() == "earlier results"
    assert sorted(path.name for path in Path().iterdir()) == ["a.npy", "identity.mlir", "pipe"]


@contextlib.contextmanager
def as_another_user():
    """Gives a folder that holds the command, and the options that run it there without root's powers."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        for file in BINARY, PAIR, *BINARY.parent.glob("libtidemill.so.*"):
            shutil.copy(file, folder)
        nobody = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
        yield folder, {"cwd": folder, **nobody}


def test_runs_without_a_usable_home():
    with as_another_user() as (folder, options):
        (folder / "locked").mkdir(0o555)
        (folder / "closed").mkdir(0o000)
        cache = folder / "frozen/.cache/tidemill"
        cache.mkdir(0o500, parents=True)
        os.chown(cache, options.get("user", -1), -1)
        before = sorted(folder.rglob("*"))
        for home in None, "absent/home", "/dev/null", "locked", "closed", "frozen":
            environment = {"LD_LIBRARY_PATH": str(folder)} | ({"HOME": str(folder / home)} if home else {})
            flags = ["--function=take", "--input=1 2 3 4", "--input=3 0"]
            done = run(folder / BINARY.name, "run", PAIR.name, *flags, env=environment, **options)
            assert (done.stdout.splitlines()[0], done.stderr) == ("result0: f32[2] [4 1]", "")
        assert sorted(folder.rglob("*")) == before


def test_a_disk_that_fills_in_mid_file(tidemill):
    """A cap on the size of files fails a write after a part of it, as a full disk does."""

    def fill_at_600_bytes():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (600, 600))

    Path("out.npy").write_text("earlier results")
    arguments = ["run", *linear(), "--input=200x3xf32=1"]
    tidemill.refuses(
        *arguments, "--output=out.npy", saying=["out.npy: cannot write"], preexec_fn=fill_at_600_bytes
    )
    assert "min 11, max 23" in tidemill(*arguments, preexec_fn=fill_at_600_bytes).stdout
    assert not cache_entries()
    assert "min 11, max 23" in tidemill(*arguments).stdout


def cache_entries():
    return {path.name: path.read_bytes() for path in Path(os.environ["XDG_CACHE_HOME"]).glob("tidemill/k*")}


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_stopping_while_compiling_leaves_only_whole_entries(tidemill, how):
    arguments = ["run", DIGITS / "model.mlir", "--random", "--threads=1"]
    expected = tidemill(*arguments).stdout
    whole = cache_entries()
    for count in (1, len(whole) // 2, len(whole) - 1):
        shutil.rmtree(Path(os.environ["XDG_CACHE_HOME"], "tidemill"))
        with subprocess.Popen([BINARY, *arguments], stdout=subprocess.DEVNULL, **DEFAULT_SIGINT) as process:
            while len(cache_entries()) < count and process.poll() is None:
                time.sleep(0.001)
            process.send_signal(how)
        assert cache_entries().items() <= whole.items()
    assert tidemill(*arguments).stdout == expected
    assert cache_entries() == whole
