"""Times single ops of many shapes beside PyTorch and ONNX Runtime, to find cliffs."""

import argparse
import itertools
import json
import os
import statistics
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch

from .measure import time_calls
from .onnx_peers import onnx_runtime
from .report import seconds, table

Shape = tuple[int, ...]
SECONDS = 0.1


@dataclass
class Problem:
    family: str
    shapes: list[Shape]
    #: The ATen op, and its operands after the tensors.
    op: str
    operands: list[Any]
    pytorch: Callable[..., torch.Tensor]
    onnx_op: str
    onnx_attributes: dict[str, Any] = field(default_factory=dict)

    @property
    def label(self) -> str:
        return " ".join(
            [
                self.family,
                *("x".join(map(str, shape)) for shape in self.shapes),
                *(f"{v}" for v in self.onnx_attributes.values()),
            ]
        )


def products() -> Iterator[Problem]:
    wide = itertools.product(
        (1, 2, 3, 4, 7, 9, 16, 33, 64), ((768, 768), (1001, 4099), (4096, 1024), (50, 30000))
    )
    odd = [
        (m, (n, k))
        for m, n, k in [
            (127, 129, 131),
            (511, 513, 67),
            (1000, 1000, 1000),
            (2000, 3, 2000),
            (3000, 3000, 3),
            (20000, 17, 64),
            (100, 100, 50000),
            (30000, 1, 256),
            (333, 2049, 16),
            (65, 65, 65),
        ]
    ]
    for m, (n, k) in [*wide, *odd]:
        yield Problem(
            "linear", [(m, k), (n, k)], "linear", [None], torch.nn.functional.linear, "Gemm", {"transB": 1}
        )
        yield Problem("matmul", [(m, k), (k, n)], "mm", [], torch.mm, "MatMul")
    for b, m, n, k in [
        (4096, 4, 4, 4),
        (2000, 3, 3, 3),
        (1000, 8, 8, 8),
        (512, 16, 16, 16),
        (300, 17, 31, 13),
        (256, 1, 64, 64),
        (256, 64, 1, 64),
        (96, 49, 49, 32),
        (64, 64, 64, 64),
        (12, 197, 197, 64),
        (12, 197, 64, 197),
        (8, 300, 300, 300),
    ]:
        yield Problem("bmm", [(b, m, k), (b, k, n)], "bmm", [], torch.bmm, "MatMul")


def convolution(image: Shape, filters: int, kernel: int, stride: int, groups: int) -> Problem:
    rank = len(image) - 2
    strides, pads = [stride] * rank, [kernel // 2] * rank
    return Problem(
        "convolution",
        [image, (filters, image[1] // groups, *[kernel] * rank)],
        "convolution",
        [None, strides, pads, [1] * rank, False, [0] * rank, groups],
        lambda x, w: torch.convolution(x, w, None, strides, pads, [1] * rank, False, [0] * rank, groups),
        "Conv",
        {"strides": strides, "pads": pads * 2, "group": groups},
    )


def convolutions() -> Iterator[Problem]:
    for batch, (channels, side, filters, kernel, stride, groups) in itertools.product(
        (1, 8),
        [
            (3, 224, 64, 7, 2, 1),
            (64, 56, 64, 3, 1, 1),
            (64, 56, 256, 1, 1, 1),
            (128, 28, 128, 3, 1, 1),
            (128, 56, 128, 3, 2, 1),
            (256, 14, 256, 3, 1, 1),
            (512, 7, 512, 3, 1, 1),
            (1024, 14, 256, 1, 1, 1),
            (96, 56, 96, 3, 1, 96),
            (384, 14, 384, 5, 1, 384),
            (128, 28, 128, 3, 1, 32),
            (5, 37, 11, 5, 1, 1),
        ],
    ):
        yield convolution((batch, channels, side, side), filters, kernel, stride, groups)
    for channels, length, filters, kernel, stride in [
        (1, 16000, 512, 11, 5),
        (80, 3000, 384, 3, 1),
        (512, 799, 512, 3, 2),
        (64, 101, 64, 9, 1),
    ]:
        yield convolution((1, channels, length), filters, kernel, stride, 1)


def attentions() -> Iterator[Problem]:
    lengths = [(1, 1000), (7, 333), (49, 49), (128, 128), (197, 197), (1025, 77), (1500, 1500)]
    for (queries, keys), (heads, depth) in itertools.product(lengths, [(1, 128), (12, 64), (40, 20)]):
        shapes: list[Shape] = [(1, heads, length, depth) for length in (queries, keys, keys)]
        yield Problem(
            "attention",
            shapes,
            "scaled_dot_product_attention",
            [None, 0.0, False, None],
            torch.nn.functional.scaled_dot_product_attention,
            "Attention",
        )


def reduction(shape: Shape, axis: int) -> Problem:
    return Problem(
        "mean",
        [shape],
        "mean.dim",
        [[axis], True, None],
        lambda x: x.mean(axis, True),
        "ReduceMean",
        {"axes": [axis]},
    )


def softmax(shape: Shape, axis: int) -> Problem:
    return Problem(
        "softmax", [shape], "softmax.int", [axis, None], lambda x: x.softmax(axis), "Softmax", {"axis": axis}
    )


def transposition(shape: Shape, order: list[int]) -> Problem:
    return Problem(
        "transpose",
        [shape],
        "permute",
        [order],
        lambda x: x.permute(order).contiguous(),
        "Transpose",
        {"perm": order},
    )


def passes() -> Iterator[Problem]:
    matrices = [(1, 3000001), (3, 500000), (64, 30522), (1001, 1003), (2048, 2048), (50000, 31), (400000, 3)]
    for shape, axis in itertools.product(matrices, (0, 1)):
        yield reduction(shape, axis)
        yield softmax(shape, axis)
    for shape in matrices[1:]:
        yield transposition(shape, [1, 0])
    for order in ([0, 2, 3, 1], [0, 3, 1, 2], [0, 2, 1, 3], [3, 2, 1, 0]):
        yield transposition((8, 64, 57, 57), order)


def mlir(problem: Problem, result: Shape) -> str:
    lines: list[str] = []

    def tensor(shape: Shape) -> str:
        return f"!torch.vtensor<[{','.join(map(str, shape))}],f32>"

    def constant(value: Any) -> tuple[str, str]:
        if isinstance(value, list):
            items = [constant(item)[0] for item in value]
            kind, types = "list<int>", ", ".join(["!torch.int"] * len(items))
            text = f"prim.ListConstruct {', '.join(items)} : ({types}) -> !torch.list<int>"
        else:
            kind = "none" if value is None else type(value).__name__
            text = f"constant.{kind} {'' if value is None else json.dumps(value)}"
        lines.append(f"%c{len(lines)} = torch.{text}")
        return f"%c{len(lines) - 1}", f"!torch.{kind}"

    arguments = [(f"%arg{i}", tensor(shape)) for i, shape in enumerate(problem.shapes)]
    names, types = zip(*arguments, *map(constant, problem.operands), strict=True)
    lines.append(f"%y = torch.aten.{problem.op} {', '.join(names)} : {', '.join(types)} -> {tensor(result)}")
    signature = ", ".join(f"{name}: {kind}" for name, kind in arguments)
    return "\n".join(
        [f"func.func @main({signature}) -> {tensor(result)} {{", *lines, f"return %y : {tensor(result)}", "}"]
    )


def time_tidemill(
    problem: Problem, inputs: list[Any], wanted: Any, tidemill: Path, scratch: Path, repeat: int
) -> float:
    (scratch / "model.mlir").write_text(mlir(problem, wanted.shape))
    command: list[str | Path] = [
        tidemill,
        "bench",
        scratch / "model.mlir",
        "--json",
        "--repeat",
        str(repeat),
        "--output",
        scratch / "y.npy",
    ]
    for i, x in enumerate(inputs):
        np.save(scratch / f"{i}.npy", x)
        command += ["--input", f"@{scratch}/{i}.npy"]
    figures = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    if not np.linalg.norm(np.load(scratch / "y.npy") - wanted) <= 2e-5 * np.linalg.norm(wanted):
        raise RuntimeError(f"{problem.label}: tidemill's result is wrong")
    return float(figures["median_s"])


def time_onnx_runtime(problem: Problem, inputs: list[Any], wanted: Any, threads: int) -> float:
    feeds = {f"x{i}": x for i, x in enumerate(inputs)}
    ports = [
        onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, x.shape)
        for name, x in [*feeds.items(), ("y", wanted)]
    ]
    node = onnx.helper.make_node(problem.onnx_op, list(feeds), ["y"], **problem.onnx_attributes)
    opset = onnx.helper.make_opsetid("", 23 if problem.onnx_op == "Attention" else 17)
    model = onnx.helper.make_model(
        onnx.helper.make_graph([node], "g", ports[:-1], ports[-1:]), opset_imports=[opset], ir_version=10
    )
    call = onnx_runtime(model.SerializeToString(), feeds, threads)
    if not np.linalg.norm(call()[0] - wanted) <= 1e-3 * np.linalg.norm(wanted):
        return float("inf")
    return time_calls(call, SECONDS)


def measure(problem: Problem, tidemill: Path, scratch: Path) -> tuple[float, float]:
    """tidemill's time and the faster peer's. Every operand is an input, so no one packs weights ahead."""
    random = np.random.default_rng(0)
    inputs = [random.standard_normal(shape, np.float32) for shape in problem.shapes]
    tensors = [torch.from_numpy(x) for x in inputs]
    wanted = problem.pytorch(*(x.double() for x in tensors)).float().numpy()
    problem.pytorch(*tensors)
    pytorch = time_calls(lambda: problem.pytorch(*tensors), SECONDS)
    peer = min(pytorch, time_onnx_runtime(problem, inputs, wanted, len(os.sched_getaffinity(0))))
    return time_tidemill(
        problem, inputs, wanted, tidemill, scratch, max(3, min(2000, int(SECONDS / peer)))
    ), peer


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.shapes", description=__doc__)
    parser.add_argument("families", nargs="*", help="by default, all")
    parser.add_argument("--build", type=Path, default=Path(__file__).resolve().parent.parent / "build")
    options = parser.parse_args()
    ratios: dict[str, list[tuple[float, str]]] = {}
    with tempfile.TemporaryDirectory() as scratch:
        for problem in itertools.chain(products(), convolutions(), attentions(), passes()):
            if options.families and problem.family not in options.families:
                continue
            ours, peer = measure(problem, options.build / "tidemill", Path(scratch))
            ratios.setdefault(problem.family, []).append((peer / ours, problem.label))
            print(f"{peer / ours:5.2f}  {problem.label}: {seconds(ours)}, peer {seconds(peer)}", flush=True)
    rows = [
        [
            family,
            str(len(found)),
            f"{statistics.geometric_mean(r for r, _ in found):.2f}",
            str(sum(r < 0.85 for r, _ in found)),
            f"{min(found)[0]:.2f} at {min(found)[1].partition(' ')[2]}",
        ]
        for family, found in ratios.items()
    ]
    print("\n" + table(["Family", "Shapes", "Peer / tidemill, geometric mean", "Below 0.85", "Worst"], rows))


if __name__ == "__main__":
    main()
