"""The kernel tests, with every program on the stand-in, and ptxas on what they compiled."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import ROOT, SHARED, needs_shared, run
from nvidia import KERNEL_TESTS, find, on_stand_in

# The script for a real GPU runs the same ones.
FOR_GPUS = (ROOT / "tests/cuda/kernel_filter.txt").read_text().strip()
SLOW = "*.Maths*:*.ExactOps*:*.BetweenEvery*:*/Products.F16*:*/Products.BF16*:*/Attention.F*:*.ResultsDoNot*"


def assemble(folder, capability):
    """Returns the bytes that each kernel spills."""

    def spilled(file):
        report = run(
            find("bin/ptxas"), f"-arch=sm_{capability}", "-v", file, "-o", file.with_suffix(".cubin")
        )
        return sum(map(int, re.findall(r"(\d+) bytes spill stores", report.stderr)))

    files = sorted(folder.glob("*.ptx"))
    assert files
    with ThreadPoolExecutor(2) as pool:
        return {file.stem: count for file, count in zip(files, pool.map(spilled, files), strict=True)}


def run_kernel_tests(chosen, graphs, **settings):
    environment = on_stand_in(**settings) | {"TIDEMILL_TEST_GPU": "0", "TIDEMILL_RANDOM_GRAPHS": str(graphs)}
    done = run(KERNEL_TESTS, "--gtest_brief=1", f"--gtest_filter={chosen}", env=environment)
    assert "SKIPPED" not in done.stdout
    assert "stand-in:" not in done.stderr


def test_the_stand_in_notices_faults():
    run_kernel_tests("StandIn*", graphs=0)


def test_kernels_agree_with_the_reference():
    run_kernel_tests(f"{FOR_GPUS}:{SLOW}", graphs=20)


@pytest.mark.heavy
@pytest.mark.parametrize("capability", [80, 90])
def test_all_kernels_agree_and_assemble(tmp_path, capability):
    run_kernel_tests(FOR_GPUS, graphs=120, capability=capability, ptx=tmp_path)
    assemble(tmp_path, capability)


PROGRAMS = [
    "tiny-llama.mlir",
    "neucodec-decoder.mil",
    "bert-backward.mlir",
    "llama-8b-fp8.mlir",
    "flux-sampler.mlir",
]


@needs_shared
@pytest.mark.parametrize("capability", [80, 90])
def test_the_reference_programs_assemble_without_spills(tidemill, tmp_path, capability):
    for program in PROGRAMS:
        environment = on_stand_in(capability=capability, ptx=tmp_path)
        tidemill("check", SHARED / "programs" / program, "--device=cuda", env=environment)
    assert {name: count for name, count in assemble(tmp_path, capability).items() if count} == {}
