"""The benchmark's tables and chart."""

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


def summary_row(workload: Workload, limits: dict[str, float], ranked: list[Measurement]) -> list[str]:
    ours, floor = ranked[0].steady_s or 0, workload.floor_s(limits)
    peer = ["none ran", ""]
    if len(ranked) > 1 and ranked[1].steady_s:
        peer = [f"{ranked[1].runtime} {seconds(ranked[1].steady_s)}", f"{ranked[1].steady_s / ours:.2f}"]
    return [f"`{workload.label}`", seconds(ours), *peer, seconds(floor), f"{floor / ours:.0%}"]


def detail_row(m: Measurement) -> list[str]:
    memory = "" if m.peak_private_mb is None else f"{m.peak_private_mb / 1000:.2f} GB"
    verdict = {True: "yes", False: "no", None: ""}[m.correct]
    return [f"`{m.case}`", m.runtime, seconds(m.first_result_s), seconds(m.steady_s), memory, verdict, m.note]


def tables(limits: dict[str, float], measurements: list[Measurement]) -> str:
    machine = (
        "{threads} threads of {cpu}: {f32:.0f} GFLOP/s in f32, {bf16:.0f} for bf16 and fp8 products, "
        "{f16:.0f} in int16; "
        "{bandwidth:.0f} GB/s read from memory."
    ).format(**limits)
    summary = [summary_row(w, limits, ranked) for w in WORKLOADS if (ranked := contenders(w, measurements))]
    details = [detail_row(m) for m in measurements]
    return "\n\n".join(
        [
            machine,
            table(
                ["Case", "tidemill", "Fastest peer", "Peer / tidemill", "Floor", "Floor / tidemill"], summary
            ),
            table(
                ["Case", "Runtime", "First result", "Steady call", "Private memory", "In tolerance", "Notes"],
                details,
            ),
        ]
    )


def draw(limits: dict[str, float], measurements: list[Measurement], path: Path) -> None:
    import matplotlib.pyplot as plt

    bars = [(w, ranked) for w in WORKLOADS if (ranked := contenders(w, measurements))]
    figure, axes = plt.subplots(figsize=(8, 0.5 * len(bars) + 1), layout="constrained")
    for place, (workload, ranked) in enumerate(bars):
        for offset, colour, m in zip((-0.2, 0.2), ("#1f6f8b", "#b8b8b8"), ranked, strict=False):
            bar = axes.barh(
                place + offset, 100 * workload.floor_s(limits) / (m.steady_s or 0), 0.38, color=colour
            )
            axes.bar_label(bar, [f"{m.runtime}, {seconds(m.steady_s)}"], padding=3, fontsize=8)
    axes.set_yticks(range(len(bars)), [workload.label for workload, _ in bars])
    axes.invert_yaxis()
    axes.set_xlim(0, 115)
    axes.set_xlabel("Floor / time, in percent: tidemill and the fastest peer")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=100)
