"""Times tidemill and its peers on the reference programs, checks their results and prints the tables."""

import argparse
import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

from . import report
from .measure import Measurement
from .workloads import WORKLOADS, Prepared, Workload, judge, prepare

ROOT = Path(__file__).resolve().parent.parent
SLOW_GIGAFLOPS = 5000


def run_json(command: list[str | Path], scratch: Path) -> dict[str, float]:
    """Each benchmark starts with empty compiler caches."""
    environment = os.environ | {"XDG_CACHE_HOME": str(scratch)}
    parsed: dict[str, float] = json.loads(
        subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE).stdout
    )
    return parsed


def run_peer(
    peer: str, prepared: Prepared, scratch: Path, threads: int, options: argparse.Namespace
) -> Measurement:
    request = json.dumps({"peer": peer, "scratch": str(scratch), "threads": threads} | asdict(prepared))
    environment = os.environ | {"TORCHINDUCTOR_CACHE_DIR": str(scratch / "inductor")}
    # zentorch works with one version of PyTorch, so it has an environment of its own.
    python = options.build / "zentorch/bin/python" if peer == "zentorch" else Path(sys.executable)
    if not python.exists():
        return Measurement(prepared.case, peer, note="not installed")
    command = [str(python), "-m", "bench.peer", request]
    with subprocess.Popen(
        command,
        cwd=ROOT,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as process:
        try:
            printed = process.communicate(timeout=options.limit)[0]
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            return Measurement(prepared.case, peer, note=f"not done in {options.limit:.0f} s")
    if process.returncode != 0:
        return Measurement(prepared.case, peer, note=f"its process ends with status {process.returncode}")
    return Measurement(**json.loads(printed.splitlines()[-1]))


def run_workload(workload: Workload, options: argparse.Namespace, scratch: Path) -> list[Measurement]:
    prepared = prepare(workload.case, options.cases or scratch)
    tidemill = options.build / "tidemill"
    arguments = [*prepared.arguments, "--precision", workload.precision]
    repeat = ["--repeat", "1"] if workload.gigaflops > SLOW_GIGAFLOPS else []
    bench = [tidemill, "bench", *arguments, "--json", *repeat]
    peers = [peer for peer in workload.peers if peer not in options.skip]

    outputs = scratch / "outputs.safetensors"
    ours = Measurement(workload.label, "tidemill")
    before = run_json([options.build / "machine_limits"], scratch)
    runs = [run_json([*bench, "--outputs", outputs], scratch)]
    after = run_json([options.build / "machine_limits"], scratch)
    print(json.dumps([before, after]), file=sys.stderr)
    ours.floor_s = min(workload.floor_s(before), workload.floor_s(after))
    threads = int(before["threads"])
    ours.correct, ours.note = judge(workload.case, outputs)
    if "ONNX Runtime" in peers:
        run_peer("export", prepared, scratch, threads, options)
    theirs = [run_peer(peer, prepared, scratch, threads, options) for peer in peers]
    # Running again after the peers keeps a drift in the machine's speed from favouring either side.
    if peers:
        runs.append(run_json(bench, scratch))
    ours.first_result_s = runs[0]["compile_s"] + runs[0]["first_s"]
    ours.steady_s = statistics.mean(run["median_s"] for run in runs)
    ours.peak_private_mb = max(run["peak_private_mb"] for run in runs)
    ours.note += f"; compiles in {runs[0]['compile_s']:.2f} s" + "".join(
        f", or {run['compile_s']:.2f} s from its cache" for run in runs[1:]
    )
    return [ours, *theirs]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("only", nargs="*", metavar="CASE", help="by default, all")
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="the folder that holds tidemill")
    parser.add_argument("--cases", type=Path, help="a folder that keeps the prepared cases between runs")
    parser.add_argument("--skip", action="append", default=[], metavar="PEER")
    parser.add_argument(
        "--limit", type=float, default=900, help="the seconds that a peer may take for a case"
    )
    parser.add_argument("--chart", type=Path, help="where to write the chart")
    parser.add_argument(
        "--record", type=Path, help="a file of measurements, in which the cases that run are replaced"
    )
    options = parser.parse_args()

    workloads = [workload for workload in WORKLOADS if not options.only or workload.case in options.only]
    measurements: list[Measurement] = []
    if options.record and options.record.exists():
        recorded = [Measurement(**fields) for fields in json.loads(options.record.read_text())]
        measurements = [m for m in recorded if all(m.case != workload.label for workload in workloads)]
    for workload in workloads:
        with tempfile.TemporaryDirectory() as scratch:
            for measurement in run_workload(workload, options, Path(scratch)):
                print(json.dumps(asdict(measurement)), file=sys.stderr)
                measurements.append(measurement)
        if options.record:
            options.record.write_text(json.dumps([asdict(m) for m in measurements]))
    print(report.tables(measurements))
    if options.chart:
        report.draw(measurements, options.chart)


if __name__ == "__main__":
    main()
