"""Runs libFuzzer on each reader, one to a processor, and fails if any finds a fault.

FOLDER keeps each reader's corpus from run to run, with its log and any input that it died of.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from seeds import MAKERS, MAX_BYTES, write_seeds


def fuzz(name, fuzzer, folder, seconds):
    command = [fuzzer, folder / "corpus", folder / "seeds"]
    command += [f"-max_total_time={seconds}", f"-max_len={MAX_BYTES}", f"-artifact_prefix={folder}/"]
    command += ["-timeout=60", "-print_final_stats=1", "-mutate_depth=3"]
    command += ["-entropic_scale_per_exec_time=1"]
    environment = {"ASAN_OPTIONS": "malloc_context_size=0:quarantine_size_mb=32"} | os.environ
    environment |= {"TIDEMILL_READER": name, "UBSAN_OPTIONS": "print_stacktrace=1"}
    (folder / "corpus").mkdir(exist_ok=True)
    start = time.monotonic()
    with tempfile.TemporaryDirectory() as scratch, (folder / "log").open("w") as log:
        process = subprocess.Popen(command, cwd=scratch, env=environment, stderr=log)
        _, process.returncode, usage = os.wait4(process.pid, 0)
    runs = re.findall(r"number_of_executed_units: (\d+)", (folder / "log").read_text(errors="replace"))
    busy = usage.ru_utime + usage.ru_stime
    print(
        f"{name}: {time.monotonic() - start:.0f} s, {busy:.0f} s of processor time,",
        f"{runs[-1] if runs else '?'} inputs:",
        f"FAULT, see {folder / 'log'}" if process.returncode else "no finding",
        flush=True,
    )
    return process.returncode == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "fuzzer", type=os.path.abspath, help="fuzz_readers, built with TIDEMILL_SANITIZE=fuzz"
    )
    parser.add_argument("folder", type=lambda text: Path(text).absolute())
    parser.add_argument("--seconds", type=int, default=1800)
    parser.add_argument("--readers", nargs="+", choices=MAKERS, default=list(MAKERS))
    options = parser.parse_args()
    for name in options.readers:
        if not (options.folder / name / "seeds").exists():
            write_seeds(name, options.folder / name / "seeds")
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        runs = [
            pool.submit(fuzz, name, options.fuzzer, options.folder / name, options.seconds)
            for name in options.readers
        ]
    sys.exit(not all(run.result() for run in runs))


if __name__ == "__main__":
    main()
