"""Starts the `tidemill` command, a program inside the package. It stands apart to avoid importing NumPy."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(Path(__file__).parents[1] / "tidemill/bin/tidemill", ["tidemill", *sys.argv[1:]])
