"""Compiles and runs the programs that the fuzzers have kept, with guard pages around every buffer.

The fuzzers stop short of the compiler, which would slow them a hundredfold.
"""

import argparse
import os
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

from harness import BINARY

PROGRAM_READERS = ["mlir", "mil", "mlmodel"]
#: A valid program may ask for any amount of either.
CAPS = ["prlimit", "--cpu=3:4", "--data=500000000", "--core=0"]


def outcome(program, side):
    command = [*CAPS, BINARY, "run", program, "--random", "--threads=1"]
    environment = os.environ | {"TIDEMILL_GUARD_PAGES": side}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, errors="replace")
    if done.returncode == -signal.SIGXCPU:
        print(f"{program}: too slow", flush=True)
        return "too slow"
    if done.returncode >= 0 and "internal error" not in done.stderr:
        return "refused" if done.returncode else "ran"
    print(f"{program}: status {done.returncode}: {done.stderr[-200:]}", flush=True)
    return "FAULT"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="as campaign.py left it")
    folder = parser.parse_args().folder
    programs = sorted(path for name in PROGRAM_READERS for path in (folder / name).glob("*/*"))
    counts = Counter(outcome(path, "after" if i % 4 else "before") for i, path in enumerate(programs))
    print(dict(counts))
    sys.exit("FAULT" in counts)


if __name__ == "__main__":
    main()
