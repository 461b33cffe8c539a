"""Times pretrained models, as Torch-MLIR and as Core ML, beside ONNX Runtime, OpenVINO and PyTorch."""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.numpy import load_file, save_file

from . import coreml_models, onnx_peers, pretrained, silero
from .measure import time_calls
from .report import seconds, table

FULL_BATCH = 8
PEER_SECONDS = 0.5
#: Relative to the norm of PyTorch's result in f32. These only keep a broken run out of the table.
F32_TOLERANCE, F16_TOLERANCE = 1e-3, 5e-2


@dataclass
class Form:
    """A model as tidemill runs it."""

    arguments: list[str | Path]
    inputs: dict[str, Any]


@dataclass
class Case:
    """A source module with one set of inputs, and each form of it."""

    label: str
    module: Any
    inputs: dict[str, Any]
    output: str
    forms: dict[str, Form]


def torch_cases(name: str, models: Path) -> Iterator[Case]:
    def arguments(folder: Path, dtype: Any) -> list[str | Path]:
        if not (folder / "model.mlir").exists():
            pretrained.export(pretrained.Pretrained(name, dtype), folder)
        return [folder / "model.mlir", "--weights", folder / "weights.safetensors"]

    plain, half = arguments(models / name, torch.float32), arguments(models / f"{name}-f16", torch.float16)
    module = pretrained.Pretrained(name)
    for batch in (1, FULL_BATCH):
        inputs = {f"arg{i}": x for i, x in enumerate(module.example_inputs(batch))}
        forms = {
            "f32": Form(plain, inputs),
            "fast": Form([*plain, "--precision", "fast"], inputs),
            "f16": Form(half, {key: x.half() if x.is_floating_point() else x for key, x in inputs.items()}),
        }
        yield Case(f"{name}, batch {batch}", module, inputs, "result0", forms)


def coreml_cases(name: str, models: Path) -> Iterator[Case]:
    def case(label: str, module: Any, inputs: dict[str, Any], output: str, **state: Any) -> Case:
        return Case(label, module.eval(), inputs, output, {form: Form([package], inputs | state)})

    if name == "silero":
        package, form = silero.PACKAGE, "streaming"
        yield case(name, silero.Silero(), silero.example_inputs(), "new_hidden_state")
        return
    package = models / name / "model.mlpackage"
    form = "Core ML" if name in coreml_models.SOURCES else "compressed"
    # Only saving gives a source the weights that its compressed package has.
    is_ready = package.exists() and name in coreml_models.SOURCES
    source = coreml_models.SOURCES[name]() if is_ready else coreml_models.save(name, package.parent)
    if not isinstance(source.module, coreml_models.CachingGpt2):
        yield case(name, source.module, source.inputs, source.output)
        return
    source.module(*source.inputs.values())
    state = dict(source.module.named_buffers(recurse=False))
    resuming = coreml_models.ResumingGpt2(source.module.model)
    resuming.load_state_dict(state, strict=False)
    state = {key: x.half() for key, x in state.items()}
    yield case(f"{name}, prompt", resuming, source.inputs, source.output, **state)
    length = source.inputs["input_ids"].shape[1]
    step = {"input_ids": coreml_models.tokens(1), "mask": coreml_models.causal_mask(1, length + 1)}
    yield case(f"{name}, next token", resuming, step, source.output, **state)


def first(results: Any) -> Any:
    return np.asarray(results[0] if isinstance(results, list | tuple) else results)


def error(got: Any, wanted: Any) -> float:
    return float(np.linalg.norm(got.reshape(wanted.shape) - wanted) / np.linalg.norm(wanted))


def export_onnx(case: Case, models: Path) -> Path:
    onnx = models / "onnx" / f"{case.label}.onnx"
    if not onnx.exists():
        onnx.parent.mkdir(parents=True, exist_ok=True)
        inputs = tuple(case.inputs.values())
        torch.onnx.export(
            case.module, inputs, onnx, input_names=list(case.inputs), external_data=True, verbose=False
        )
    return onnx


def load_peers(case: Case, onnx: Path, wanted: Any) -> dict[str, onnx_peers.Call]:
    """Those whose result is right."""
    threads = len(os.sched_getaffinity(0))
    feeds = {name: x.numpy() for name, x in case.inputs.items()}
    peers = {
        "PyTorch": lambda: case.module(*case.inputs.values()),
        "ONNX Runtime": onnx_peers.onnx_runtime(onnx, feeds, threads),
        "OpenVINO": onnx_peers.openvino(onnx, feeds, threads),
    }
    return {name: call for name, call in peers.items() if error(first(call()), wanted) <= F32_TOLERANCE}


def time_tidemill(case: Case, form: str, wanted: Any, tidemill: Path, scratch: Path) -> dict[str, float]:
    """Its times, its error, and the share of its arithmetic that the int16 guard sent to f32."""
    inputs, outputs = scratch / "inputs.safetensors", scratch / "outputs.safetensors"
    save_file({name: x.numpy() for name, x in case.forms[form].inputs.items()}, inputs)
    files: list[str | Path] = ["--inputs", inputs, "--outputs", outputs]
    command = [tidemill, "bench", *case.forms[form].arguments, *files, "--json", "--no-cache", "--profile"]
    figures = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    distance = error(load_file(outputs)[case.output].astype(np.float32), wanted)
    if not distance <= (F32_TOLERANCE if form == "f32" else F16_TOLERANCE):
        raise RuntimeError(f"{case.label}, {form}: tidemill's result is off by {distance:.1e}")
    redone, flops = (sum(kernel[key] for kernel in figures["kernels"]) for key in ("fallback_flops", "flops"))
    return {
        "median_s": figures["median_s"],
        "compile_s": figures["compile_s"],
        "error": distance,
        "redone": redone / flops,
    }


def measure(case: Case, onnx: Path, tidemill: Path, rounds: int) -> Iterator[tuple[str, float, list[str]]]:
    """Each form's ratio and row. The machine's speed drifts, so all take turns."""
    wanted = first(case.module(*case.inputs.values()))
    peers = load_peers(case, onnx, wanted)
    theirs: dict[str, list[float]] = {name: [] for name in peers}
    ours: dict[str, list[dict[str, float]]] = {form: [] for form in case.forms}
    with tempfile.TemporaryDirectory() as scratch:
        for _ in range(rounds):
            for form, runs in ours.items():
                runs.append(time_tidemill(case, form, wanted, tidemill, Path(scratch)))
            for name, call in peers.items():
                theirs[name].append(time_calls(call, PEER_SECONDS))
                # A peer's threads spin for a while after its last call.
                time.sleep(0.3)
    peer_s, peer = min((statistics.median_low(times), name) for name, times in theirs.items())
    for form, runs in ours.items():
        middle = {key: statistics.median_low(run[key] for run in runs) for key in runs[0]}
        ratio = peer_s / middle["median_s"]
        figures = [
            seconds(middle["compile_s"]),
            f"{middle['error']:.0e}",
            f"{middle['redone']:.1%}",
            seconds(middle["median_s"]),
        ]
        yield form, ratio, [case.label, form, *figures, f"{peer} {seconds(peer_s)}", f"{ratio:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.models", description=__doc__)
    parser.add_argument("format", choices=["torch", "coreml"])
    parser.add_argument("folder", type=Path, help="keeps the exports between runs")
    parser.add_argument("names", nargs="*", help="by default, all")
    parser.add_argument("--build", type=Path, default=Path(__file__).resolve().parent.parent / "build")
    parser.add_argument("--rounds", type=int, default=3, help="0 only exports the models")
    options = parser.parse_args()
    torch.set_grad_enabled(False)
    cases, known = (
        (torch_cases, list(pretrained.RECIPES))
        if options.format == "torch"
        else (coreml_cases, [*coreml_models.NAMES, "silero"])
    )

    rows, ratios = [], dict[str, list[float]]()
    for case in (case for name in options.names or known for case in cases(name, options.folder)):
        onnx = export_onnx(case, options.folder)
        if options.rounds == 0:
            continue
        for form, ratio, row in measure(case, onnx, options.build / "tidemill", options.rounds):
            ratios.setdefault(form, []).append(ratio)
            rows.append(row)
            print(*row, sep="  ", flush=True)
    header = [
        "Model",
        "Form",
        "Compiles in",
        "Error",
        "Redone in f32",
        "tidemill",
        "Fastest peer",
        "Peer / tidemill",
    ]
    print("\n" + table(header, rows) + "\n")
    for form, found in ratios.items():
        print(f"{form}: {statistics.geometric_mean(found):.2f} by geometric mean")


if __name__ == "__main__":
    main()
