"""`cmake --install`, and a separate project that uses what it installed."""

import math
import re
from pathlib import Path

import pytest
from harness import BINARY, DIGITS, PAIR, ROOT, run

pytestmark = pytest.mark.usefixtures("empty_folder")


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """It is moved after the installation, so that no absolute path can serve."""
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", BINARY.parent, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="module")
def library(prefix):
    return next(prefix.glob("lib*/**/libtidemill.so"))


@pytest.fixture(scope="module")
def consumer(prefix):
    build = prefix.parent / "consumer"
    run("cmake", "-S", Path(__file__).parent, "-B", build, "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", build)
    return build


def test_the_command_runs(prefix):
    assert "result0" in run(prefix / "bin/tidemill", "run", DIGITS / "model.mlir", "--random").stdout


def test_a_cpp_program_runs(consumer):
    assert run(consumer / "classify", DIGITS).stdout == "the digits are 6 5 5 7 9 9 8 4 6 8 6 0 6 8 3 2\n"


def test_a_c_program_runs(consumer):
    assert run(consumer / "c_interface", PAIR).stdout.split()[-1] in run(BINARY, "--version").stdout


def test_kernels_find_the_maths_library_in_any_host(consumer, library):
    vector = "!torch.vtensor<[1],f64>"
    Path("sine.mlir").write_text(
        f"func.func @main(%x: {vector}) -> {vector} {{\n"
        f"  %y = torch.aten.sin %x : {vector} -> {vector}\n  return %y : {vector}\n}}\n"
    )
    assert run(consumer / "late_loader", library, "sine.mlir").stdout == f"{math.sin(2):.6f}\n"


def test_the_library_exports_only_what_the_public_headers_declare(library):
    symbols = run(
        "nm", "--dynamic", "--defined-only", "--demangle", "--just-symbols", library
    ).stdout.splitlines()
    headers = "".join(
        path.read_text() for path in (ROOT / "include/tidemill").iterdir() if path.stem != "export"
    )
    public = set(
        re.findall(r"TIDEMILL_API (\w+) [{:]", headers) + re.findall(r"TIDEMILL_API [^(;{]*?(\w+)\(", headers)
    )
    exported = {re.match(r"(?:[\w ]+ for )?(?:tidemill::)?(\w+)", symbol)[1] for symbol in symbols}
    assert exported == public
    assert not [symbol for symbol in symbols if re.match(r"tidemill::\w+::\w+::", symbol)]
