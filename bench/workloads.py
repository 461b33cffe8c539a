"""The oracle's cases, and the work that each is."""

import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ORACLE = Path(__file__).resolve().parents[2] / "shared/oracle"


@dataclass(frozen=True)
class Workload:
    case: str
    #: The machine's peak rate that applies: "f32", "bf16" or "f16".
    arithmetic: str
    gigaflops: float
    gigabytes: float
    peers: tuple[str, ...]
    precision: str = "default"

    @property
    def label(self) -> str:
        return self.case if self.precision == "default" else f"{self.case} ({self.precision})"

    def floor_s(self, limits: dict[str, float]) -> float:
        return max(self.gigaflops / limits[self.arithmetic], self.gigabytes / limits["bandwidth"])


GRAPH_PEERS = (
    "ONNX Runtime",
    "OpenVINO",
    "PyTorch",
    "torch.compile",
    "zentorch",
    "IREE",
    "OpenVINO in bf16",
    "PyTorch in bf16",
)
WORKLOADS = [
    Workload("tiny-llama", "f32", 0.004, 0.134, GRAPH_PEERS),
    Workload("codec-37", "f16", 15, 0.39, GRAPH_PEERS),
    Workload("codec-500", "f16", 207, 0.39, GRAPH_PEERS),
    Workload("bert-backward", "f32", 970, 4.1, GRAPH_PEERS),
    Workload("bert-backward", "f16", 970, 4.1, (), "fast"),
    Workload("flux-short", "f16", 3930, 1.3, GRAPH_PEERS),
    # In f32, as the graph peers need them, the weights of these three take 32 GB or more.
    Workload("llama-decode", "bf16", 61, 8.2, ("llama.cpp", "IREE")),
    Workload("llama-prefill", "bf16", 7700, 8.2, ("llama.cpp", "IREE")),
    Workload("flux", "f16", 74400, 24, ()),
]


@dataclass(frozen=True)
class Prepared:
    """A case's files, as tidemill's arguments."""

    case: str
    arguments: list[str]

    @property
    def model(self) -> Path:
        return Path(self.arguments[0])

    def option(self, name: str) -> str | None:
        return self.arguments[self.arguments.index(name) + 1] if name in self.arguments else None


def oracle(*words: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [sys.executable, ORACLE / "oracle", *words], capture_output=True, text=True, check=False
    )


def prepare(case: str, scratch: Path) -> Prepared:
    done = oracle("prepare", case, scratch)
    done.check_returncode()
    return Prepared(case, shlex.split(done.stdout))


def judge(case: str, outputs: Path) -> tuple[bool, str]:
    """Whether the outputs are within the oracle's tolerance, and its figures. Deletes them."""
    done = oracle("check", case, outputs)
    outputs.unlink()
    verdict = (done.stdout + done.stderr).strip()
    return done.returncode == 0, verdict[verdict.find("error") :] if "error" in verdict else verdict
