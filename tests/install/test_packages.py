"""The three ways to get the Python package. Each builds the whole project."""

import os
import re
import sys
from pathlib import Path

import pytest
from harness import DIGITS, ROOT, python, run

pytestmark = [pytest.mark.heavy, pytest.mark.usefixtures("empty_folder")]

SCRIPT = f"""
import pathlib, tidemill
model = tidemill.load("{DIGITS}/model.mlir", weights="{DIGITS}/weights.safetensors")
images = tidemill.read_tensors("{DIGITS}/images.safetensors")["arg0"]
assert model(images).argmax(axis=1).tolist()[:4] == [6, 5, 5, 7]
print(pathlib.Path("/proc/self/maps").read_text())
"""
#: What every manylinux system has.
SYSTEM_LIBRARIES = r"(libc|libm|libmvec|libz|libgcc_s|libstdc\+\+|ld-linux[-\w]*)\.so"


@pytest.fixture(autouse=True)
def _without_the_build_tree(monkeypatch):
    monkeypatch.delenv("PYTHONPATH")


def install_and_use(source):
    """Returns the package's folder."""
    venv = Path("venv").absolute()
    python("-m", "venv", venv)
    run(venv / "bin/pip", "install", source)
    # No compiler is on this path.
    bare = {"PATH": str(venv / "bin"), "XDG_CACHE_HOME": os.environ["XDG_CACHE_HOME"]}
    assert "result0" in run("tidemill", "run", DIGITS / "model.mlir", "--random", env=bare).stdout
    mapped = run("python", "-c", SCRIPT, env=bare).stdout
    assert "LLVM" not in mapped
    assert str(ROOT / "build") not in mapped
    assert "torch" not in run(venv / "bin/pip", "freeze").stdout

    Path("use.py").write_text("import tidemill\nreveal_type(tidemill.load('m').signature.inputs[0].name)\n")
    assert '"str"' in python(
        "-m", "mypy", "--python-executable", venv / "bin/python", "use.py"
    ).stdout.replace("builtins.", "")
    return next(venv.glob("lib/*/site-packages/tidemill"))


def test_installs_from_a_clone():
    run("git", "clone", ROOT, "clone")
    install_and_use("./clone")


def test_installs_from_a_git_url():
    install_and_use(f"git+{ROOT.as_uri()}")


def test_a_wheel_brings_every_library_that_it_needs():
    run(
        "scripts/build-wheel",
        Path("dist").absolute(),
        cwd=ROOT,
        env=os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"},
    )
    (wheel,) = Path("dist").glob("tidemill-*manylinux*.whl")
    package = install_and_use(wheel)
    for program in [package / "bin/tidemill", *package.glob("_core.*.so")]:
        for name, place in re.findall(r"(\S+) => (.*)", run("ldd", program).stdout):
            assert place.startswith(str(package.parent)) or re.match(SYSTEM_LIBRARIES, name), name
