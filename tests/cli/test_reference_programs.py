"""The five reference programs: as they lie with --random, and against PyTorch's answers."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from harness import SHARED, needs_shared
from safetensors.numpy import load_file, save_file

pytestmark = needs_shared

LLAMA = SHARED / "programs/llama-8b-fp8.mlir"


def heavy(*values):
    return pytest.param(*values, marks=pytest.mark.heavy)


def oracle(*arguments):
    done = subprocess.run(
        [sys.executable, SHARED / "oracle/oracle", *arguments], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def scratch(tmp_path):
    """Emptied after each test, since one case may take 24 GB."""
    yield tmp_path
    shutil.rmtree(tmp_path)


@pytest.mark.parametrize(
    "case",
    [
        "tiny-llama",
        "codec-2",
        "codec-37",
        "codec-500",
        "llama-short-prefill",
        "llama-short-decode",
        *map(heavy, ["codec-2000", "flux-short", "bert-backward", "llama-prefill", "llama-decode", "flux"]),
    ],
)
def test_matches_pytorch(tidemill, scratch, case):
    arguments = shlex.split(oracle("prepare", case, os.environ.get("TIDEMILL_CASES", scratch)))
    tidemill("run", *arguments, "--outputs", "out.safetensors")
    oracle("check", case, "out.safetensors")


@pytest.mark.heavy
def test_flux_runs_from_its_download_with_no_copy(tidemill, scratch):
    """The download is bf16 and lacks a prefix. It must do just what its values do in f16."""
    *arguments, stored = shlex.split(oracle("prepare", "flux-short", scratch))
    weights = {key: x.astype(ml_dtypes.bfloat16) for key, x in load_file(stored).items()}
    save_file({key.removeprefix("sampler."): x for key, x in weights.items()}, "download.safetensors")
    save_file({key: x.astype(np.float16) for key, x in weights.items()}, stored)
    converted, downloaded = (
        tidemill("bench", *arguments, file, f"--outputs={name}.safetensors", "--repeat=1", "--json")
        for name, file in (("f16", stored), ("bf16", "download.safetensors"))
    )
    assert "without the prefix `sampler.`" in downloaded.stderr
    assert "converting bf16 to f16" in downloaded.stderr
    assert Path("bf16.safetensors").read_bytes() == Path("f16.safetensors").read_bytes()
    # The recorded answer is for the weights before their rounding, so PyTorch runs again.
    wanted = load_file(oracle("run", "flux-short", scratch).strip())["result0"].astype(np.float64)
    error = np.linalg.norm(load_file("bf16.safetensors")["result0"] - wanted) / np.linalg.norm(wanted)
    facts = json.loads(np.load(SHARED / "oracle/expected/flux-short.npz")["facts"].item())
    print(f"error {error:.1e}", converted.stdout, downloaded.stdout)
    assert error < facts["result0"]["tolerance"]
    peaks = [json.loads(done.stdout)["peak_private_mb"] for done in (converted, downloaded)]
    assert peaks[1] - peaks[0] < max(x.nbytes for x in weights.values()) / 2e6


@pytest.mark.parametrize(
    ("program", "options"),
    [
        ("tiny-llama.mlir", ""),
        ("neucodec-decoder.mil", ""),
        heavy("bert-backward.mlir", ""),
        heavy("llama-8b-fp8.mlir", "--function=prefill_bs4"),
        heavy("llama-8b-fp8.mlir", "--function=decode_bs4"),
        heavy("flux-sampler.mlir", ""),
    ],
)
def test_runs_with_random_values_whatever_its_name(tidemill, program, options):
    Path("download.txt").symlink_to(SHARED / "programs" / program)
    done = tidemill("run", "download.txt", "--random", *options.split())
    assert "using random values" in done.stderr
    assert "warning" not in done.stderr
    assert "mean" in done.stdout
    assert list(Path().iterdir()) == [Path("download.txt")]


@pytest.mark.parametrize(
    ("program", "megabytes"),
    # One rotary table of Llama's would add 33 MB, and one widened weight of FLUX's up to 264 MB.
    [("llama-8b-fp8.mlir", 20), ("flux-sampler.mlir", 450)],
)
def test_stores_no_giant_table_or_widened_weight(tidemill, program, megabytes):
    functions = json.loads(tidemill("inspect", SHARED / "programs" / program, "--json").stdout)["functions"]
    assert functions
    assert all(function["intermediate_bytes"] < megabytes * 1e6 for function in functions)


def test_asks_for_a_function(tidemill):
    tidemill.refuses("run", LLAMA, "--random", saying=["--function", "prefill_bs4", "decode_bs4"], status=2)


def test_strict_refuses_repairs(tidemill):
    arguments = [LLAMA, "--function=prefill_bs4", "--random", "--strict"]
    tidemill.refuses("run", *arguments, saying=["llama-8b-fp8.mlir:", "mask", "strict"])
