"""What every runtime is measured for, and how."""

import statistics
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
STEADY_CALLS = 3
STEADY_SECONDS = 1.0
PATIENCE_SECONDS = 40.0


@dataclass
class Measurement:
    case: str
    runtime: str
    #: From opening the model to holding its first result. A peer's conversion from PyTorch is left out.
    first_result_s: float | None = None
    steady_s: float | None = None
    #: Mapped files are left out.
    peak_private_mb: float | None = None
    #: None where the runtime ran other weights than the oracle's.
    correct: bool | None = None
    note: str = ""
    #: From the machine's limits, measured just before and after tidemill's first run.
    floor_s: float | None = None


def time_calls(call: Callable[[], T], seconds: float = STEADY_SECONDS) -> float:
    """The median of at least three calls, unless they are very slow. The caller has made a first."""
    times: list[float] = []
    while sum(times) < (PATIENCE_SECONDS if len(times) < STEADY_CALLS else seconds):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


class PeakMemory:
    """Samples this process's private memory until it ends."""

    def __init__(self) -> None:
        self.megabytes = 0.0
        threading.Thread(target=self._watch, daemon=True).start()

    def _watch(self) -> None:
        while True:
            status = Path("/proc/self/status").read_text()
            kilobytes = int(status.partition("RssAnon:")[2].split()[0])
            self.megabytes = max(self.megabytes, kilobytes * 1024 / 1e6)
            time.sleep(0.05)
