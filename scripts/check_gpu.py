#!/usr/bin/env python3
"""Checks and times tidemill on a GPU. It needs CUDA, PyTorch and ml_dtypes, but no LLVM and no network.

`make gpu-check` packs it with the programs that it runs. See docs/cuda.md.
"""

import argparse
import importlib
import json
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
PARTS = ["kernels", "sanitizer", "oracle", "timings"]
# Cases that share their files stand together, and the small ones come first.
CASES = [
    ["tiny-llama"],
    ["codec-2", "codec-37", "codec-500", "codec-2000"],
    ["llama-short-prefill", "llama-short-decode"],
    ["flux-short"],
    ["bert-backward"],
    ["llama-prefill", "llama-decode"],
    ["flux"],
]


class Check:
    """Runs the parts until the time is up, and prints a line for each thing that it tries."""

    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.options = options
        self.scratch = scratch
        self.deadline = time.monotonic() + 60 * options.minutes
        self.failures = 0
        self.environment = os.environ | {
            "LD_LIBRARY_PATH": ":".join(filter(None, [str(HERE / "lib"), os.environ.get("LD_LIBRARY_PATH")])),
            "TIDEMILL_CUDA_PATH": ":".join([os.environ.get("TIDEMILL_CUDA_PATH", ""), *package_folders()]),
            "TIDEMILL_TEST_GPU": str(options.gpu),
            "TIDEMILL_RANDOM_GRAPHS": os.environ.get("TIDEMILL_RANDOM_GRAPHS", "40"),
        }
        self.prepared: dict[str, Future[list[str]]] = {}

    def run(self, *command: object, ours: bool = False) -> str:
        """Only our own programs see the packed libraries, which may be older than Python's."""
        if (left := self.deadline - time.monotonic()) <= 0:
            raise TimeoutError
        words = list(map(str, command))
        environment = self.environment if ours else None
        done = subprocess.run(
            words, env=environment, capture_output=True, text=True, timeout=left, check=False
        )
        if done.returncode != 0:
            raise RuntimeError(f"{shlex.join(words)}\n{(done.stdout + done.stderr)[-4000:]}")
        return done.stdout

    def attempt(self, name: str, work: Callable[..., str], *arguments: object) -> None:
        try:
            outcome = work(*arguments)
        except (TimeoutError, subprocess.TimeoutExpired):
            outcome, self.failures = "NOT FINISHED: the time is up", self.failures + 1
        except (RuntimeError, OSError) as error:
            outcome, self.failures = f"FAILED: {error}", self.failures + 1
        print(f"{name:44} {outcome}", flush=True)

    def oracle(self, *arguments: object) -> str:
        return self.run(sys.executable, self.options.shared / "oracle/oracle", *arguments)

    def start_preparing(self) -> None:
        """Making up the weights takes minutes, so it goes on beside the first parts."""
        for group in CASES:
            queue = ThreadPoolExecutor(1)
            for case in (case for case in group if case in self.options.cases):
                self.prepared[case] = queue.submit(self.prepare, case)

    def prepare(self, case: str) -> list[str]:
        return shlex.split(self.oracle("prepare", case, self.scratch))

    def tidemill(self, command: str, case: str, *more: object) -> str:
        arguments = [*self.prepared[case].result(), f"--device=cuda:{self.options.gpu}", *more]
        return self.run(HERE / "tidemill", command, *arguments, ours=True)

    def kernels(self, chosen: str, *wrapper: object) -> str:
        output = self.run(
            *wrapper, HERE / "kernels_test", "--gtest_brief=1", f"--gtest_filter={chosen}", ours=True
        )
        return next(line for line in output.splitlines() if "PASSED" in line)

    def sanitize(self, tool: str) -> str:
        program = shutil.which("compute-sanitizer") or "/usr/local/cuda/bin/compute-sanitizer"
        # Some tests ask for too much memory on purpose.
        flags = [f"--tool={tool}", "--error-exitcode=1", "--report-api-errors=no"]
        return self.kernels("Gpu*:Rows*:*/Loops.*/0", program, *flags)

    def match(self, case: str) -> str:
        outputs = self.scratch / "outputs.safetensors"
        self.tidemill("run", case, f"--outputs={outputs}")
        return self.oracle("check", case, outputs).strip().removeprefix(f"{case}: ")

    def time_ours(self, case: str) -> str:
        figures = json.loads(self.tidemill("bench", case, "--json", "--repeat=10"))
        return f"{1e3 * figures['median_s']:.2f} ms; compiled in {figures['compile_s']:.1f} s"

    def time_peer(self, case: str, peer: str) -> str:
        device = self.options.peer_device or f"cuda:{self.options.gpu}"
        arguments = [peer, device, self.options.shared, *self.prepared[case].result()]
        return self.run(sys.executable, __file__, "--time-peer", *arguments).strip().splitlines()[-1]

    def run_parts(self) -> None:
        parts = self.options.parts or PARTS
        if {"oracle", "timings"} & set(parts):
            self.start_preparing()
        if "kernels" in parts:
            self.attempt("kernel tests", self.kernels, (HERE / "kernel_filter.txt").read_text().strip())
        for tool in ["memcheck", "racecheck", "synccheck"] if "sanitizer" in parts else []:
            self.attempt(f"compute-sanitizer {tool}", self.sanitize, tool)
        for case in self.prepared if "oracle" in parts else []:
            self.attempt(f"oracle {case}", self.match, case)
        if "timings" not in parts:
            return
        for case in self.prepared:
            self.attempt(f"{case}: tidemill", self.time_ours, case)
        for peer in ["eager", "torch.compile"]:
            for case in self.prepared:
                self.attempt(f"{case}: PyTorch {peer}", self.time_peer, case, peer)


def package_folders() -> list[str]:
    """Where PyTorch's dependencies keep cuBLAS, cuDNN and libdevice."""
    patterns = ["nvidia/*/lib", "nvidia/*/nvvm/libdevice", "triton/backends/nvidia/lib"]
    return [str(folder) for root in sys.path for pattern in patterns for folder in Path(root).glob(pattern)]


def time_peer(peer: str, device: str, shared: str, model: str, *flags: str) -> None:
    """Traces the oracle's reading of a program, in the program's own types, and times the graph."""
    import torch
    from torch.fx.experimental.proxy_tensor import make_fx

    sys.dont_write_bytecode = True
    sys.path.append(str(Path(shared) / "oracle"))
    reference = importlib.import_module("reference")
    function = reference.load(Path(model), flags[flags.index("--function") + 1])
    inputs = reference.inputs(Path(flags[flags.index("--inputs") + 1]))
    tracer = make_fx(
        lambda *xs: list(function(*xs).values()), tracing_mode="fake", _allow_non_fake_inputs=True
    )
    module = tracer(*inputs)
    module.graph.eliminate_dead_code()
    for node in module.graph.nodes:
        arguments = node.target._schema.arguments if hasattr(node.target, "_schema") else []
        if any(argument.name == "device" and argument.kwarg_only for argument in arguments):
            node.update_kwarg("device", torch.device(device))
    module.recompile()
    module.to(device)
    inputs = [x.to(device) for x in inputs]
    call: Any = module if peer == "eager" else torch.compile(module)
    seconds = []
    with torch.no_grad():
        for _ in range(7):
            start = time.perf_counter()
            call(*inputs)
            if device.startswith("cuda"):
                torch.cuda.synchronize(device)
            seconds.append(time.perf_counter() - start)
    print(f"{1e3 * statistics.median(seconds[2:]):.2f} ms; first call {seconds[0]:.1f} s")


def main() -> int:
    if sys.argv[1:2] == ["--time-peer"]:
        time_peer(*sys.argv[2:])
        return 0
    cases = [case for group in CASES for case in group]
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; default: all")
    add("--shared", type=Path, default=Path("../shared"), help="the folder that holds oracle/ and programs/")
    add("--cases", nargs="+", choices=cases, default=cases, metavar="CASE")
    add(
        "--scratch", type=Path, help="keeps the cases' files there, 42 GB in all; default: a temporary folder"
    )
    add("--gpu", type=int, default=0)
    add("--peer-device", help="PyTorch's name for where the peers run; default: that GPU")
    add("--minutes", type=float, default=10, help="what has not finished by then counts as a failure")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {', '.join(sorted(unknown))}")
    with tempfile.TemporaryDirectory() as temporary:
        check = Check(options, options.scratch or Path(temporary))
        check.run_parts()
    return 1 if check.failures else 0


if __name__ == "__main__":
    sys.exit(main())
