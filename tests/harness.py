"""Runs the command as a user would, and reads and writes its files with no help from it."""

import json
import os
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[1]
BINARY = Path(os.environ.get("TIDEMILL", ROOT / "build/tidemill")).resolve()
SHARED = ROOT.parent / "shared"
PAIR = ROOT / "tests/programs/pair.mlir"
SHIFT = ROOT / "tests/programs/shift.mil"
DIGITS = ROOT / "examples/digits"
TYPE_NAMES = {"float16": "F16", "float32": "F32", "int32": "I32", "int64": "I64"}

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the reference programs are not in ../shared")


class Tidemill:
    def __call__(self, *arguments, status=0, **options):
        done = subprocess.run([BINARY, *map(str, arguments)], capture_output=True, text=True, **options)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def refuses(self, *arguments, saying, status=1, **options):
        """The message has every phrase, and no file appears or changes."""
        before = snapshot()
        message = self(*arguments, status=status, **options).stderr
        for phrase in saying:
            assert phrase in message
        assert snapshot() == before


def run(*command, **options):
    """Runs any other program, which must succeed."""
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def python(*arguments, **options):
    return run(sys.executable, *arguments, **options)


def snapshot():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def f32(*values):
    return np.array(values, np.float32)


def save(name, tensors):
    header, data = {"__metadata__": {"format": "np"}}, b""
    for key, array in tensors.items():
        offsets = [len(data), len(data) + array.nbytes]
        header[key] = {"dtype": TYPE_NAMES[array.dtype.name], "shape": array.shape, "data_offsets": offsets}
        data += array.tobytes()
    text = json.dumps(header).encode()
    Path(name).write_bytes(struct.pack("<Q", len(text)) + text + data)
    return name


def load(name):
    contents = Path(name).read_bytes()
    start = 8 + struct.unpack_from("<Q", contents)[0]
    dtypes = {code: dtype for dtype, code in TYPE_NAMES.items()}
    return {
        key: np.frombuffer(contents[start:][slice(*entry["data_offsets"])], dtypes[entry["dtype"]])
        .reshape(entry["shape"])
        .tolist()
        for key, entry in json.loads(contents[8:start]).items()
    }


def linear(**changes):
    """Arguments for the `linear` of pair.mlir. A weight that is changed to None is left out."""
    weights = {"w:qs": f32([1, 0, 0], [1, 1, 1]), "b": f32(10, 20)} | changes
    file = save("weights.safetensors", {key: value for key, value in weights.items() if value is not None})
    return [PAIR, "--function", "linear", "--weights", file]


TAKE = [PAIR, "--function", "take"]


def identity(*types):
    """Writes a program that returns its arguments, whose types are as in "[2,3],f32"."""
    spelled = [f"!torch.vtensor<{text}>" for text in types]
    names = [f"%arg{i}" for i in range(len(types))]
    parameters = ", ".join(f"{name}: {text}" for name, text in zip(names, spelled, strict=True))
    Path("identity.mlir").write_text(
        f"module {{\n  func.func @main({parameters}) -> ({', '.join(spelled)}) {{\n"
        f"    return {', '.join(names)} : {', '.join(spelled)}\n  }}\n}}\n"
    )
    return "identity.mlir"


def compiled_folder(offset):
    """Writes shift.mil as an .mlmodelc folder with its one weight."""
    folder = Path("shift.mlmodelc")
    (folder / "weights").mkdir(parents=True)
    (folder / "model.mil").write_text(SHIFT.read_text())
    record = struct.pack("<II56xIIQQ40x", 1, 2, 0xDEADBEEF, 2, offset.nbytes, 128)
    (folder / "weights/weight.bin").write_bytes(record + offset.tobytes())
    return folder


def tool(name, *arguments, check=True, **options):
    """Runs a command that a Python package has installed."""
    command = [Path(sys.executable).parent / name, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=check, **options)
