"""A case as peers want it: a static f32 graph, with its weights widened beforehand and no casts."""

import importlib
import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch._decomp import get_decompositions
from torch.fx.experimental.proxy_tensor import make_fx

from .workloads import ORACLE, Prepared

sys.dont_write_bytecode = True
sys.path.append(str(ORACLE))
reference = importlib.import_module("reference")
tensorfile = importlib.import_module("tensorfile")


def output_types(case: str) -> dict[str, str]:
    facts = json.loads(np.load(ORACLE / "expected" / f"{case}.npz")["facts"].item())
    return {name: fact["dtype"] for name, fact in facts.items()}


def save_outputs(case: str, outputs: list[Any], path: Path) -> None:
    pairs = zip(output_types(case).items(), outputs, strict=True)
    tensorfile.save(
        path,
        {
            name: np.ascontiguousarray(x).astype(dtype, copy=False).reshape(x.shape)
            for (name, dtype), x in pairs
        },
    )


def widened(x: torch.Tensor) -> torch.Tensor:
    return x.float() if x.dtype in (torch.float16, torch.bfloat16) else x


def load_inputs(prepared: Prepared) -> list[torch.Tensor]:
    return [widened(x) for x in reference.inputs(Path(str(prepared.option("--inputs"))))]


def trace(prepared: Prepared) -> torch.fx.GraphModule:
    function = reference.load(prepared.model, prepared.option("--function"), torch.float32)
    if hasattr(function, "weights"):
        function.weights = {name: widened(x) for name, x in function.weights.items()}
    # The ONNX exporter gives this op's total weight as 1.
    decompositions = get_decompositions([torch.ops.aten.nll_loss_forward])
    tracer = make_fx(
        lambda *xs: list(function(*xs).values()),
        decompositions,
        tracing_mode="fake",
        _allow_non_fake_inputs=True,
    )
    module: torch.fx.GraphModule = tracer(*load_inputs(prepared))
    module.graph.eliminate_dead_code()
    module.recompile()
    return module.eval()


def export_onnx(prepared: Prepared, path: Path) -> None:
    inputs = tuple(load_inputs(prepared))
    names = [f"input{i}" for i in range(len(inputs))]
    torch.onnx.export(trace(prepared), inputs, path, input_names=names, external_data=True, verbose=False)
