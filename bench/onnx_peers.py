"""The peers that read ONNX. Each loads a model, and returns a call on the given inputs."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

Call = Callable[[], list[Any]]


def onnx_runtime(model: Path | bytes, feeds: dict[str, Any], threads: int) -> Call:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model, options)
    used = {port.name: feeds[port.name] for port in session.get_inputs()}
    return lambda: list(session.run(None, used))


def openvino(model: Path, feeds: dict[str, Any], threads: int, precision: str = "f32") -> Call:
    import openvino as ov

    settings = {
        "INFERENCE_PRECISION_HINT": precision,
        "INFERENCE_NUM_THREADS": threads,
        "PERFORMANCE_HINT": "LATENCY",
    }
    compiled = ov.Core().compile_model(model, "CPU", settings)
    request = compiled.create_infer_request()
    used = {name: feeds[name] for port in compiled.inputs for name in port.names if name in feeds}

    def call() -> list[Any]:
        results = request.infer(used, share_inputs=True, share_outputs=True)
        return [results[port] for port in compiled.outputs]

    return call
