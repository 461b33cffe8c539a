"""Measures one peer on one case, in a process of its own: `python -m bench.peer REQUEST_JSON`."""

import importlib
import json
import sys
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from . import iree_peer, llama_cpp_peer, traced
from .measure import Measurement, PeakMemory, time_calls
from .onnx_peers import Call, onnx_runtime, openvino
from .workloads import Prepared, judge


@dataclass
class Job:
    prepared: Prepared
    scratch: Path
    threads: int
    measurement: Measurement
    started: float = 0.0

    def start_clock(self) -> None:
        self.started = time.perf_counter()

    @property
    def onnx(self) -> Path:
        return self.scratch / "model.onnx"

    def onnx_feeds(self) -> dict[str, Any]:
        """The exporter writes complex numbers as pairs."""
        inputs = traced.load_inputs(self.prepared)
        return {
            f"input{i}": (torch.view_as_real(x) if x.is_complex() else x).numpy()
            for i, x in enumerate(inputs)
        }


def from_onnx(job: Job, outputs: list[Any]) -> list[Any]:
    types = traced.output_types(job.prepared.case).values()
    return [
        x.view(np.complex64)[..., 0] if t == "complex64" else x for x, t in zip(outputs, types, strict=True)
    ]


def pytorch(job: Job, backend: str | None, in_bf16: bool = False) -> Call:
    torch.set_num_threads(job.threads)
    torch.set_grad_enabled(False)
    module, inputs = traced.trace(job.prepared), traced.load_inputs(job.prepared)
    job.start_clock()
    inductor: Any = importlib.import_module("torch._inductor.config")
    inductor.freezing = True
    function = torch.compile(module, backend=backend) if backend else module

    def call() -> list[Any]:
        with torch.autocast("cpu", enabled=in_bf16):
            # The programs return values, where PyTorch would return views.
            return [traced.widened(x).contiguous().numpy() for x in function(*inputs)]

    return call


def zentorch(job: Job) -> Call:
    importlib.import_module("zentorch")
    return pytorch(job, "zentorch")


def reading_onnx(job: Job, package: str, load: Callable[[Path, dict[str, Any], int], Call]) -> Call:
    importlib.import_module(package)
    feeds = job.onnx_feeds()
    job.start_clock()
    call = load(job.onnx, feeds, job.threads)
    return lambda: from_onnx(job, call())


def iree(job: Job) -> Call:
    source, job.measurement.note = iree_peer.acceptable_source(job.prepared, job.scratch, job.onnx)
    job.start_clock()
    binary, cost = iree_peer.compile_source(source, job.scratch)
    job.measurement.note += f"; {cost}"
    inputs = [
        traced.reference.to_numpy(x)
        for x in traced.reference.inputs(Path(str(job.prepared.option("--inputs"))))
    ]
    return iree_peer.load(binary, job.prepared, inputs, job.threads)


def llama_cpp(job: Job) -> Call:
    job.measurement.note = "a Llama of the same size, with Q8_0 layers and a bf16 head"
    path = llama_cpp_peer.write_model(job.scratch)
    llama = llama_cpp_peer.Llama(path, job.threads, decodes=job.prepared.case.endswith("decode"))
    job.started = time.perf_counter() - llama.load_s
    return llama.call


PEERS: dict[str, Callable[[Job], Call]] = {
    "PyTorch": lambda job: pytorch(job, None),
    "PyTorch in bf16": lambda job: pytorch(job, None, in_bf16=True),
    "torch.compile": lambda job: pytorch(job, "inductor"),
    "zentorch": zentorch,
    "ONNX Runtime": lambda job: reading_onnx(job, "onnxruntime", onnx_runtime),
    "OpenVINO": lambda job: reading_onnx(job, "openvino", openvino),
    "OpenVINO in bf16": lambda job: reading_onnx(job, "openvino", partial(openvino, precision="bf16")),
    "IREE": iree,
    "llama.cpp": llama_cpp,
}


def measure(job: Job) -> None:
    result = job.measurement
    memory = PeakMemory()
    call = PEERS[result.runtime](job)
    outputs = call()
    result.first_result_s = time.perf_counter() - job.started
    if outputs:
        traced.save_outputs(job.prepared.case, outputs, job.scratch / "outputs.safetensors")
        result.correct, verdict = judge(job.prepared.case, job.scratch / "outputs.safetensors")
        result.note = "; ".join(filter(None, [verdict, result.note]))
    del outputs
    result.steady_s = time_calls(call)
    result.peak_private_mb = memory.megabytes


def main() -> None:
    request = json.loads(sys.argv[1])
    prepared = Prepared(request["case"], request["arguments"])
    job = Job(
        prepared, Path(request["scratch"]), request["threads"], Measurement(prepared.case, request["peer"])
    )
    try:
        if request["peer"] == "export":
            traced.export_onnx(prepared, job.onnx)
        else:
            measure(job)
    except Exception as error:  # A peer's failure is a finding.
        reason = next(filter(None, str(error).splitlines()), type(error).__name__).replace(
            str(job.scratch), ""
        )
        job.measurement.note = "; ".join(filter(None, [job.measurement.note, f"fails: {reason[:160]}"]))
    print(json.dumps(asdict(job.measurement)))


if __name__ == "__main__":
    main()
