"""Times a call to a one-op program from each language. Its argument is the built call_overhead.cpp."""

import importlib.util
import statistics
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np
import tidemill

ROUNDS, CALLS = 31, 10_000
PROGRAM = """
!vector = !torch.vtensor<[16],f32>
func.func @main(%x: !vector) -> !vector {
  %y = torch.aten.relu %x : !vector -> !vector
  return %y : !vector
}
"""


def microseconds(model: tidemill.Model, x: object) -> float:
    rounds = timeit.repeat("model(x)", globals={"model": model, "x": x}, repeat=ROUNDS, number=CALLS)
    return statistics.median(rounds) / CALLS * 1e6


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "relu.mlir")
        path.write_text(PROGRAM)
        times = {"C++": float(subprocess.check_output([sys.argv[1], path]))}
        model = tidemill.load(path)
    times["Python, NumPy"] = microseconds(model, np.ones(16, np.float32))
    if importlib.util.find_spec("torch"):
        import torch

        times["Python, PyTorch"] = microseconds(model, torch.ones(16))
    for caller, time in times.items():
        print(f"{caller:16}{time:6.2f} microseconds")


if __name__ == "__main__":
    main()
