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
    "--iree-opt-data-tiling",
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
    binary = scratch / "model.vmfb"
    log = scratch / "iree-compile.log"
    start = time.perf_counter()
    with log.open("w") as errors:
        compiler = subprocess.Popen([TOOLS / "iree-compile", source, *FLAGS, "-o", binary], stderr=errors)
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
