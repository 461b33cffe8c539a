"""The benchmark's tables and chart."""

import math
from pathlib import Path

from .measure import Measurement
from .workloads import WORKLOADS, Workload


def seconds(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value * 1000:.3g} ms" if value < 0.9995 else f"{value:.3g} s"


def table(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "/") for cell in line) + " |" for line in lines)


def contenders(workload: Workload, measurements: list[Measurement]) -> list[Measurement]:
    """tidemill, then the peers that ran and were not wrong, fastest first. Empty if it was not run."""
    ours = [m for m in measurements if m.runtime == "tidemill" and m.case == workload.label]
    peers = [
        m
        for m in measurements
        if m.runtime != "tidemill" and m.case == workload.case and m.steady_s and m.correct is not False
    ]
    return ours + sorted(peers, key=lambda m: m.steady_s or 0) if ours else []


def comparisons(measurements: list[Measurement]) -> list[tuple[Measurement, Measurement, float]]:
    """For each workload on which a peer ran: tidemill, the fastest peer, and its time over ours."""
    pairs = [ranked[:2] for workload in WORKLOADS if len(ranked := contenders(workload, measurements)) > 1]
    return [
        (ours, peer, peer.steady_s / ours.steady_s) for ours, peer in pairs if ours.steady_s and peer.steady_s
    ]


def fastest_out_of_tolerance(ours: Measurement, measurements: list[Measurement]) -> str:
    """A lossy setting that is within the tolerance counts as any other peer."""
    case = next(workload.case for workload in WORKLOADS if workload.label == ours.case)
    lossy = [m for m in measurements if m.case == case and m.runtime != "tidemill" and m.correct is False]
    best = min(lossy, key=lambda m: m.steady_s or math.inf, default=None)
    return f"{best.runtime} {seconds(best.steady_s)}" if best else ""


def detail_row(m: Measurement) -> list[str]:
    memory = "" if m.peak_private_mb is None else f"{m.peak_private_mb / 1000:.2f} GB"
    verdict = {True: "yes", False: "no", None: ""}[m.correct]
    return [f"`{m.case}`", m.runtime, seconds(m.first_result_s), seconds(m.steady_s), memory, verdict, m.note]


def tables(measurements: list[Measurement]) -> str:
    ratios = [
        [
            f"`{ours.case}`",
            seconds(ours.steady_s),
            f"{peer.runtime} {seconds(peer.steady_s)}",
            f"{ratio:.2f}",
            fastest_out_of_tolerance(ours, measurements),
        ]
        for ours, peer, ratio in comparisons(measurements)
    ]
    floors = [
        [f"`{m.case}`", seconds(m.steady_s), seconds(m.floor_s), f"{m.floor_s / m.steady_s:.0%}"]
        for m in measurements
        if m.floor_s and m.steady_s
    ]
    header = ["Case", "Runtime", "First result", "Steady call", "Private memory", "In tolerance", "Notes"]
    return "\n\n".join(
        [
            table(
                ["Case", "tidemill", "Fastest peer", "Peer / tidemill", "Fastest out of tolerance"], ratios
            ),
            table(["Case", "tidemill", "Floor", "Floor / tidemill"], floors),
            table(header, [detail_row(m) for m in measurements]),
        ]
    )


def draw(measurements: list[Measurement], path: Path) -> None:
    import matplotlib.pyplot as plt

    found = comparisons(measurements)
    figure, axes = plt.subplots(figsize=(7, 0.35 * len(found) + 0.8), layout="constrained")
    bars = axes.barh([ours.case for ours, _, _ in found], [ratio for _, _, ratio in found], color="#1f6f8b")
    axes.bar_label(
        bars, [f"{ratio:.2f} against {peer.runtime}" for _, peer, ratio in found], padding=3, fontsize=8
    )
    axes.axvline(1, color="black", linewidth=0.8)
    axes.invert_yaxis()
    axes.margins(x=0.45)
    axes.set_xlabel("The fastest peer's time over tidemill's")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=100)
