"""Runs an exported case, and compares its results with PyTorch's."""

import json
import struct
import subprocess
from pathlib import Path

import numpy as np
from harness import BINARY

NUMPY_TYPES = {"BOOL": "?", "BF16": "<u2", "C64": "<c8", "U8": "u1", "I8": "i1"}
NUMPY_TYPES |= {f"{kind}{bits}": f"<{kind.lower()}{bits // 8}" for kind in "FIU" for bits in (16, 32, 64)}
# A few roundings of each type. PyTorch's own results have that much error, and f64 ones may come from f32.
TOLERANCES = {"F16": 2**-8, "BF16": 2**-5, "F32": 2**-14, "F64": 2**-14, "C64": 2**-14}


class RefusedError(Exception):
    pass


def read_tensors(file):
    """Each tensor's type name and elements."""
    contents = Path(file).read_bytes()
    start = 8 + struct.unpack_from("<Q", contents)[0]
    tensors = {}
    for name, entry in json.loads(contents[8:start]).items():
        if name != "__metadata__":
            array = np.frombuffer(
                contents[start:][slice(*entry["data_offsets"])], NUMPY_TYPES[entry["dtype"]]
            )
            if entry["dtype"] == "BF16":
                array = (array.astype("<u4") << 16).view("<f4")
            tensors[name] = entry["dtype"], array.reshape(entry["shape"])
    return tensors


def assert_close(dtype, got, wanted, context):
    if dtype not in TOLERANCES:
        np.testing.assert_array_equal(got, wanted, context)
        return
    # A sum's error goes with the size of its terms, for which the typical result stands in.
    finite = np.abs(wanted[np.isfinite(wanted)].astype(np.complex128))
    scale = max(np.median(finite), 1) if finite.size else 1
    wide = np.complex128 if dtype == "C64" else np.float64
    tolerance = TOLERANCES[dtype]
    np.testing.assert_allclose(
        got.astype(wide), wanted.astype(wide), tolerance, tolerance * scale, True, context
    )


def check(folder, inputs, scratch, *options):
    """Runs the program in `folder` on one of its sets of inputs."""
    outputs = scratch / "outputs.safetensors"
    command = [BINARY, "run", folder / "model.mlir", "--outputs", outputs, *options]
    done = subprocess.run(
        [*command, "--inputs", folder / f"{inputs}.inputs.safetensors"], capture_output=True, text=True
    )
    if done.returncode == 1 and "model.mlir:" in done.stderr:
        raise RefusedError(done.stderr)
    assert done.returncode == 0, done.stderr
    results = read_tensors(outputs)
    for name, (dtype, wanted) in read_tensors(folder / f"{inputs}.expected.safetensors").items():
        got_dtype, got = results[name.replace("random", "result")]
        assert (got_dtype, got.shape) == (dtype, wanted.shape), name
        if not name.startswith("random"):
            assert_close(dtype, got, wanted, f"{folder.name}, {inputs} inputs, {name}")
