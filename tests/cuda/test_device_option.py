"""--device cuda and device="cuda", on the stand-in."""

import ctypes
import json
import os
import shlex
from contextlib import suppress
from pathlib import Path

import pytest
from harness import BINARY, DIGITS, ROOT, SHARED, needs_shared, python
from nvidia import on_stand_in

RUN_DIGITS = [
    DIGITS / "model.mlir",
    f"--weights={DIGITS / 'weights.safetensors'}",
    f"--inputs={DIGITS / 'images.safetensors'}",
    f"--expect={DIGITS / 'expected.safetensors'}",
]


@pytest.mark.parametrize("device", ["cuda", "cuda:1", "cuda://0"])
def test_runs_a_model(tidemill, device):
    tidemill("run", *RUN_DIGITS, "--device", device, env=on_stand_in(devices=2))


def test_times_profiles_and_lists(tidemill):
    done = tidemill(
        "bench", *RUN_DIGITS, "--device=cuda", "--repeat=2", "--profile", "--json", env=on_stand_in()
    )
    assert json.loads(done.stdout)["kernels"]
    listing = tidemill(
        "inspect", RUN_DIGITS[0], "--device=cuda", "--kernel=0", "--assembly", env=on_stand_in()
    )
    assert ".target sm_90" in listing.stdout


@pytest.mark.parametrize(
    ("device", "machine", "message"),
    [
        ("cuda", {"devices": 0}, "there is no CUDA device: the driver finds no GPU"),
        ("cuda:2", {"devices": 2}, "there is no CUDA device 2: the machine has 2"),
        ("cuda", {"capability": 75}, "compute capability 7.5, but 8.0 or later is needed"),
        ("cuda", {"version": 11080}, "driver is for CUDA 11.8, but 12.1 or later is needed"),
        ("cuda", {"megabytes": 10}, "out of memory on CUDA device 0: 34 MB more are needed"),
    ],
)
def test_says_why_a_gpu_will_not_do(tidemill, device, machine, message):
    arguments = ["run", *RUN_DIGITS, "--device", device, "--outputs=out.safetensors"]
    tidemill.refuses(*arguments, saying=[message], env=on_stand_in(**machine))


def test_says_that_the_driver_is_missing(tidemill):
    with suppress(OSError):
        ctypes.CDLL("libcuda.so.1")
        pytest.skip("the machine has NVIDIA's driver")
    environment = os.environ | {"TIDEMILL_CUDA_PATH": ""}
    tidemill.refuses(
        "run", *RUN_DIGITS, "--device=cuda", saying=["libcuda.so.1) is not installed"], env=environment
    )


@pytest.mark.parametrize("device", ["cuda:", "cuda:-1", "cuda:1x", "gpu"])
def test_refuses_other_names(tidemill, device):
    tidemill.refuses("run", *RUN_DIGITS, "--device", device, saying=[f"{device} is not supported"], status=2)


def run_tests(*names, env):
    tests = [ROOT / "tests" / name for name in names]
    python("-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider", "--basetemp=inner", *tests, env=env)


def test_the_python_module(empty_folder):
    # The driver is loaded once in a process, so these have one of their own.
    run_tests("cuda/in_python.py", env=on_stand_in(devices=2))


LARGE_CASES = [
    "codec-2",
    "codec-500",
    "llama-short-prefill",
    "llama-short-decode",
    "flux-short",
    "bert-backward",
]


@needs_shared
@pytest.mark.parametrize(
    "case", ["tiny-llama", *(pytest.param(case, marks=pytest.mark.heavy) for case in LARGE_CASES)]
)
def test_matches_pytorch(tidemill, case):
    oracle = SHARED / "oracle/oracle"
    arguments = shlex.split(
        python(oracle, "prepare", case, os.environ.get("TIDEMILL_CASES", Path.cwd())).stdout
    )
    tidemill(
        "run", *arguments, "--device=cuda", "--outputs=out.safetensors", env=on_stand_in(megabytes=14000)
    )
    python(oracle, "check", case, "out.safetensors")


@needs_shared
@pytest.mark.heavy
@pytest.mark.parametrize(
    "program",
    [
        "neucodec-decoder.mil",
        "bert-backward.mlir",
        "flux-sampler.mlir",
        "llama-8b-fp8.mlir --function=prefill_bs4",
        "llama-8b-fp8.mlir --function=decode_bs4",
    ],
)
def test_the_libraries_accept_every_call_at_full_size(tidemill, program):
    name, *options = program.split()
    arguments = ["bench", SHARED / "programs" / name, *options, "--random", "--repeat=1", "--device=cuda"]
    assert "stand-in:" not in tidemill(*arguments, env=on_stand_in(skips_work=1)).stderr


@pytest.mark.heavy
def test_the_op_suites_need_no_gpu_code(empty_folder):
    command = empty_folder / "tidemill"
    command.write_text(f'#!/bin/sh\nexec {shlex.quote(str(BINARY))} "$@" --device=cuda\n')
    command.chmod(0o755)
    suites = ["pytorch/test_opinfo.py::test_slice", "linalg/test_linalg.py::test_matches_numpy"]
    run_tests(*suites, env=on_stand_in() | {"TIDEMILL": str(command)})
