"""IREE, the toolchain that the MLIR programs were written for."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .workloads import Prepared

TOOLS = Path(sys.executable).parent
FLAGS = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
    "--iree-opt-level=O2",
    "--iree-llvmcpu-stack-allocation-limit=16mib",
]
#: The least that makes the text today's Torch dialect. Traces would print whole tensors.
MENDS = [
    (r"(?m)^\| (.*?) \|( \|)?$", r"\1"),
    (r"(?ms)\A.*?^(?=module )", ""),
    (r"(?ms)\A(.*^\}$).*", r"\1"),
    (r"(?m)^(\s*)func @", r"\1func.func @"),
    (r"torch\.valsem\.aten\.fill", "torch.aten.fill"),
    (r"torch\.valsem\.aten\.index_put_impl", "torch.aten._index_put_impl"),
    (r"(?m)^\s*flow\.tensor\.trace .*$", ""),
    # It cannot lower this loss, of which only the count of targets is read.
    (
        r"%output, (%\w+) = torch\.aten\.nll_loss_forward %\w+, (%\w+), .*, (\S+) : .*?>, (\S+),si64>.*",
        r"%counts = torch.aten.ne.Scalar \2, \3 : \4,si64>, !torch.int -> \4,i1>\n"
        r"%f32 = torch.constant.int 6\n"
        r"\1 = torch.aten.sum %counts, %f32 : \4,i1>, !torch.int -> !torch.vtensor<[],f32>",
    ),
    (
        r'"linalg\.batch_matmul_transpose_b"(\(.*?\) <\{)',
        r'"linalg.batch_matmul"\1indexing_maps = [affine_map<(b, m, n, k) -> (b, m, k)>, '
        r"affine_map<(b, m, n, k) -> (b, n, k)>, affine_map<(b, m, n, k) -> (b, m, n)>], ",
    ),
    # A mask of four axes goes where two are declared. Every sequence is given the first one's.
    (
        r'(?m)^( *%\d+ = "util\.call"\(.*, )(%\d+)(\).*, )tensor<\?x\?x\?x\?x(\w+)>\)',
        r"\2_rows = tensor.collapse_shape \2 [[0, 1], [2], [3]] : tensor<?x?x?x?x\4> into tensor<?x?x?x\4>\n"
        r"\2_1 = arith.constant 1 : index\n\2_2 = arith.constant 2 : index\n"
        r"\2_m = tensor.dim \2_rows, \2_1 : tensor<?x?x?x\4>\n"
        r"\2_n = tensor.dim \2_rows, \2_2 : tensor<?x?x?x\4>\n"
        r"\2_first = tensor.extract_slice \2_rows[0, 0, 0] [1, \2_m, \2_n] [1, 1, 1]"
        r" : tensor<?x?x?x\4> to tensor<?x?x\4>\n"
        r"\1\2_first\3tensor<?x?x\4>)",
    ),
    (r"%(\d+_(?:rows|1|2|m|n|first))\b", r"%mask\1"),
]


def first_error(errors: str) -> str:
    found = re.search(r"error: (.*)", errors)
    return found[1][:120] if found else "the compiler crashes"


def acceptable_source(prepared: Prepared, scratch: Path, onnx: Path) -> tuple[Path, str]:
    """The file to compile, and how it differs from the one given."""
    mended = scratch / "mended.mlir"
    if prepared.model.is_dir():
        subprocess.run(
            [TOOLS / "iree-import-onnx", onnx, "--large-model", "-o", mended], check=True, capture_output=True
        )
        return mended, "reads no Core ML, so given the ONNX export"
    parsed = subprocess.run(
        [TOOLS / "iree-opt", prepared.model, "-o", "/dev/null"], capture_output=True, text=True, check=False
    )
    text = prepared.model.read_text()
    for pattern, replacement in MENDS:
        text = re.sub(pattern, replacement, text)
    mended.write_text(text)
    return (
        mended,
        "parses the file"
        if parsed.returncode == 0
        else f"rejects the file ({first_error(parsed.stderr)}), so given a mended copy",
    )


def compile_source(source: Path, scratch: Path) -> tuple[Path, str]:
    try:
        return compile_with(source, scratch, [*FLAGS, "--iree-opt-data-tiling"])
    except RuntimeError:
        binary, cost = compile_with(source, scratch, FLAGS)
        return binary, f"fails with data tiling; without it, {cost}"


def compile_with(source: Path, scratch: Path, flags: list[str]) -> tuple[Path, str]:
    binary = scratch / "model.vmfb"
    log = scratch / "iree-compile.log"
    start = time.perf_counter()
    with log.open("w") as errors:
        compiler = subprocess.Popen([TOOLS / "iree-compile", source, *flags, "-o", binary], stderr=errors)
        _, status, usage = os.wait4(compiler.pid, 0)
    if status != 0:
        raise RuntimeError(first_error(log.read_text(errors="replace")))
    return (
        binary,
        f"compiles in {time.perf_counter() - start:.0f} s and {usage.ru_maxrss * 1024 / 1e9:.1f} GB",
    )


def load(binary: Path, prepared: Prepared, inputs: list[Any], threads: int) -> Callable[[], list[Any]]:
    import iree.runtime as rt

    rt.flags.parse_flags(f"--task_topology_group_count={threads}")
    config = rt.Config("local-task")
    modules = [rt.create_hal_module(config.vm_instance, config.device)]
    if weights := prepared.option("--weights"):
        index = rt.ParameterIndex()
        index.load(weights)
        modules.append(
            rt.create_io_parameters_module(config.vm_instance, index.create_provider(scope="model"))
        )
    program = rt.VmModule.mmap(config.vm_instance, str(binary))
    name = "main_graph" if prepared.model.is_dir() else prepared.option("--function")
    function = rt.load_vm_modules(*modules, program, config=config)[-1][name]
    arguments = [rt.asdevicearray(config.device, x) for x in inputs]

    def call() -> list[Any]:
        results = function(*arguments)
        return [x.to_host() for x in (results if isinstance(results, (list, tuple)) else [results])]

    return call
