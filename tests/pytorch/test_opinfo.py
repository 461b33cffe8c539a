"""PyTorch's own op samples, exported by iree-turbine, give PyTorch's results or are refused by name."""

import os
import re
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from cases import RefusedError, check, input_sets
from harness import BINARY, python, run

HERE = Path(__file__).parent
SLICE = HERE / "slice.tar.xz"
REQUIRED_SHARE = 0.9


def names_in_slice():
    with tarfile.open(SLICE) as archive:
        return sorted({Path(name).parts[0] for name in archive.getnames()})


@pytest.fixture(scope="module")
def unpacked_slice(tmp_path_factory):
    folder = tmp_path_factory.mktemp("slice")
    with tarfile.open(SLICE) as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.mark.parametrize("name", names_in_slice())
def test_slice(unpacked_slice, tmp_path, name):
    for inputs in input_sets(unpacked_slice / name):
        check(unpacked_slice / name, inputs, tmp_path)


@pytest.mark.heavy
def test_many_calls_of_every_name(tmp_path):
    calls = tmp_path / "all.txt"
    python(HERE / "record_calls.py", tmp_path / "chosen.txt", "--all", calls)
    test = BINARY.parent / "tests/mlir_test", "--gtest_filter=Aten.FurtherCalls*"
    print(run(*test, env=os.environ | {"TIDEMILL_RECORDED_CALLS": str(calls)}).stdout)


@pytest.mark.heavy
def test_every_entry(tmp_path):
    """TIDEMILL_EXPORTS names a folder in which to keep the exports from run to run."""
    exports = Path(os.environ.get("TIDEMILL_EXPORTS", tmp_path)) / "opinfo"
    subprocess.run([sys.executable, HERE / "export_opinfo.py", exports], check=True)
    entries, refused, wrong = set(), {}, {}
    programs = sorted(exports.glob("*/model.mlir"))
    for program in programs:
        case = program.parent
        entry = case.name.rpartition("-")[0]
        entries.add(entry)
        try:
            for inputs in input_sets(case):
                check(case, inputs, tmp_path)
        except RefusedError as error:
            refused[entry] = re.search(r"model\.mlir:\d+: (.*)", str(error))[1]
        except AssertionError as error:
            wrong[case.name] = str(error)
    entries = {entry for entry in entries if not entry.startswith("layers.")}
    print(*(f"{entry}: {reason}" for entry, reason in refused.items()), sep="\n")
    print(f"{len(programs)} programs; {len(entries - set(refused))} of {len(entries)} entries pass")
    assert not wrong, "\n".join(f"{case}: {problem}" for case, problem in wrong.items())
    assert set(refused) <= entries
    assert len(refused) <= (1 - REQUIRED_SHARE) * len(entries)
