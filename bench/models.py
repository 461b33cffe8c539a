"""Times pretrained models, as Torch-MLIR and as Core ML, beside ONNX Runtime, OpenVINO and PyTorch."""

import argparse
import json
import math
import os
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.numpy import load_file, save_file

from . import coreml_models, onnx_peers, pretrained
from .measure import time_calls
from .report import seconds, table

FULL_BATCH = 8
#: Relative to the norm of PyTorch's result in f32. These only keep a broken run out of the table.
F32_TOLERANCE, F16_TOLERANCE = 1e-3, 5e-2


@dataclass
class Case:
    """A source module with one set of inputs, and tidemill's arguments for each form of it."""

    label: str
    module: Any
    inputs: dict[str, Any]
    output: str
    forms: dict[str, list[str | Path]]


def torch_cases(name: str, folder: Path) -> Iterator[Case]:
    module = pretrained.Pretrained(name)
    if not (folder / "model.mlir").exists():
        pretrained.export(pretrained.Pretrained(name), folder)
    plain: list[str | Path] = [folder / "model.mlir", "--weights", folder / "weights.safetensors"]
    for batch in (1, FULL_BATCH):
        inputs = {f"arg{i}": x for i, x in enumerate(module.example_inputs(batch))}
        forms = {"f32": plain, "fast": [*plain, "--precision", "fast"]}
        yield Case(f"{name}, batch {batch}", module, inputs, "result0", forms)


def coreml_cases(name: str, folder: Path) -> Iterator[Case]:
    if not (folder / "model.mlpackage").exists():
        coreml_models.save(name, folder)
    source = coreml_models.SOURCES[name]()
    yield Case(
        name, source.module.eval(), source.inputs, source.output, {"Core ML": [folder / "model.mlpackage"]}
    )


def first(results: Any) -> Any:
    return np.asarray(results[0] if isinstance(results, list | tuple) else results)


def error(got: Any, wanted: Any) -> float:
    return float(np.linalg.norm(got.reshape(wanted.shape) - wanted) / np.linalg.norm(wanted))


def time_peers(case: Case, wanted: Any, scratch: Path) -> dict[str, float]:
    threads = len(os.sched_getaffinity(0))
    inputs = tuple(case.inputs.values())
    feeds = {name: x.numpy() for name, x in case.inputs.items()}
    times = {"PyTorch": time_calls(lambda: case.module(*inputs))}
    onnx = scratch / "model.onnx"
    torch.onnx.export(case.module, inputs, onnx, input_names=list(feeds), external_data=True, verbose=False)
    for name, load in (("ONNX Runtime", onnx_peers.onnx_runtime), ("OpenVINO", onnx_peers.openvino)):
        call = load(onnx, feeds, threads)
        times[name] = time_calls(call) if error(first(call()), wanted) <= F32_TOLERANCE else math.inf
        del call
    return times


def time_tidemill(
    case: Case, form: str, wanted: Any, tidemill: Path, scratch: Path
) -> tuple[float, float, float]:
    """Its time for a call and for compiling, and its error."""
    inputs, outputs = scratch / "inputs.safetensors", scratch / "outputs.safetensors"
    save_file({name: x.numpy() for name, x in case.inputs.items()}, inputs)
    command = [
        tidemill,
        "bench",
        *case.forms[form],
        "--inputs",
        inputs,
        "--outputs",
        outputs,
        "--json",
        "--no-cache",
    ]
    figures = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    distance = error(load_file(outputs)[case.output], wanted)
    if not distance <= (F32_TOLERANCE if form == "f32" else F16_TOLERANCE):
        raise RuntimeError(f"{case.label}, {form}: tidemill's result is off by {distance:.1e}")
    return figures["median_s"], figures["compile_s"], distance


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.models", description=__doc__)
    parser.add_argument("format", choices=["torch", "coreml"])
    parser.add_argument("folder", type=Path, help="keeps the exports between runs")
    parser.add_argument("names", nargs="*", help="by default, all")
    parser.add_argument("--build", type=Path, default=Path(__file__).resolve().parent.parent / "build")
    options = parser.parse_args()
    torch.set_grad_enabled(False)
    cases, known = (
        (torch_cases, list(pretrained.RECIPES))
        if options.format == "torch"
        else (coreml_cases, list(coreml_models.SOURCES))
    )

    rows, ratios = [], dict[str, list[float]]()
    for case in (case for name in options.names or known for case in cases(name, options.folder / name)):
        wanted = first(case.module(*case.inputs.values()))
        with tempfile.TemporaryDirectory() as scratch:
            peer, peer_s = min(time_peers(case, wanted, Path(scratch)).items(), key=lambda item: item[1])
            for form in case.forms:
                ours_s, compile_s, distance = time_tidemill(
                    case, form, wanted, options.build / "tidemill", Path(scratch)
                )
                ratios.setdefault(form, []).append(peer_s / ours_s)
                figures = [
                    seconds(compile_s),
                    f"{distance:.0e}",
                    seconds(ours_s),
                    f"{peer} {seconds(peer_s)}",
                ]
                rows.append([case.label, form, *figures, f"{peer_s / ours_s:.2f}"])
                print(*rows[-1], sep="  ", flush=True)
    header = ["Model", "Form", "Compiles in", "Error", "tidemill", "Fastest peer", "Peer / tidemill"]
    print("\n" + table(header, rows) + "\n")
    for form, found in ratios.items():
        print(f"{form}: {statistics.geometric_mean(found):.2f} by geometric mean")


if __name__ == "__main__":
    main()
