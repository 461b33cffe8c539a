"""Runs an exported case, and compares its results with PyTorch's."""

import json
import re
import struct
import subprocess
from pathlib import Path

import numpy as np
from harness import BINARY

NUMPY_TYPES = {"BOOL": "?", "BF16": "<u2", "C64": "<c8", "U8": "u1", "I8": "i1"}
NUMPY_TYPES |= {f"{kind}{bits}": f"<{kind.lower()}{bits // 8}" for kind in "FIU" for bits in (16, 32, 64)}
# A few roundings of each type. PyTorch's own results have that much error, and f64 ones may come from f32.
TOLERANCES = {"F16": 2**-8, "BF16": 2**-5, "F32": 2**-14, "F64": 2**-14, "C64": 2**-14}

# Entries and inputs for which PyTorch promises no values, so that only types and shapes are compared.
UNSPECIFIED = "|".join(
    [
        # Memory that was never written.
        r"(new_)?empty\w*:\w+",
        # Which of equal elements comes first, or where NaN goes among slices.
        r"(topk|mode):ties|(sort|argsort|mode|unique):specials",
        # The signs of singular vectors and eigenvectors. test_programs.py rebuilds matrices from them.
        r"(linalg\.)?(svd|eigh):\w+",
        # A search in what is no longer sorted.
        r"(bucketize|searchsorted):specials",
        # NaN or infinity as an integer, such as a polynomial's degree or a decomposed op's index.
        r"(byte|char|short|int|long|grid_sampler_2d|special\.\w+_polynomial_\w+):specials",
    ]
)
# Those in which NaN and infinity spread as the order of the arithmetic has it, or that PyTorch evaluates next
# to a pole instead of on it. Elements that are finite on both sides are compared.
ORDER_MATTERS = "|".join(
    [
        r"(fft\.\w+|stft|conv\dd|\w*(layer|group|instance)_norm|gelu|\w*margin_loss):specials",
        r"(\S*bilinear\w*|grid_sample\w*|\S*flash_attention_for_cpu|special\.zeta):specials",
        r"\S*polygamma_n_\d:(ties|specials)",
    ]
)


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


def input_sets(folder):
    return sorted(file.name.partition(".")[0] for file in folder.glob("*.inputs.safetensors"))


def compare(results, expected, case, inputs):
    label = f"{case.rpartition('-')[0].removeprefix('nn.functional.')}:{inputs}"
    for name, (_, wanted) in expected.items():
        if name.startswith("random") or re.fullmatch(UNSPECIFIED, label):
            continue
        dtype, got = results[name]
        if re.fullmatch(ORDER_MATTERS, label):
            both = np.isfinite(got) & np.isfinite(wanted)
            got, wanted = got[both], wanted[both]
        assert_close(dtype, got, wanted, f"{case}, {inputs} inputs, {name}")


def check(folder, inputs, scratch):
    """Runs the program in `folder` on one of its sets of inputs."""
    given, outputs = folder / f"{inputs}.inputs.safetensors", scratch / "outputs.safetensors"
    command = [BINARY, "run", folder / "model.mlir", "--inputs", given, "--outputs", outputs, "--no-cache"]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode == 1 and re.search(r"model\.mlir:\d+: torch\.", done.stderr):
        raise RefusedError(done.stderr)
    assert done.returncode == 0, done.stderr
    results, expected = read_tensors(outputs), read_tensors(folder / f"{inputs}.expected.safetensors")
    for name, (dtype, wanted) in expected.items():
        got_dtype, got = results[name.replace("random", "result")]
        assert (got_dtype, got.shape) == (dtype, wanted.shape), name
    try:
        compare(results, expected, folder.name, inputs)
    except AssertionError:
        # Some of PyTorch's kernels round each step to 16 bits. An op here rounds once, as if run in f32.
        wide = folder / f"{inputs}.wide.safetensors"
        if not wide.exists():
            raise
        compare(results, read_tensors(wide), folder.name, inputs)
