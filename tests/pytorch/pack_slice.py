"""Chooses the cases that run without PyTorch, from a folder that export_opinfo.py has filled.

    PYTHONPATH=tests python tests/pytorch/pack_slice.py FOLDER

Each choice is the small case that adds the most op names.
"""

import re
import sys
import tarfile
import tempfile
from pathlib import Path

from cases import RefusedError, check

CASES = 96
MAX_BYTES = 16_000


def files_of(case):
    return sorted([case / "model.mlir", *case.glob("plain.*")])


def passes(case):
    with tempfile.TemporaryDirectory() as scratch:
        try:
            check(case, "plain", Path(scratch))
        except RefusedError:
            return False
    return True


def choose(folder):
    programs = sorted(folder.glob("*/model.mlir"))
    ops = {program.parent: set(re.findall(r"aten\.[\w.]+", program.read_text())) for program in programs}
    sizes = {case: sum(file.stat().st_size for file in files_of(case)) for case in ops}
    chosen = [case for case in ops if case.name.startswith("layers.")]
    candidates = [case for case in ops if sizes[case] <= MAX_BYTES and case not in chosen]
    while len(chosen) < CASES:
        covered = set().union(*(ops[case] for case in chosen))
        # Larger cases have more to go wrong, so among equals they come first.
        best = max(candidates, key=lambda case: (len(ops[case] - covered), sizes[case]))
        candidates.remove(best)
        if passes(best):
            chosen.append(best)
    return sorted(chosen)


def main():
    with tarfile.open(Path(__file__).with_name("slice.tar.xz"), "w:xz") as archive:
        for case in choose(Path(sys.argv[1])):
            for file in files_of(case):
                member = tarfile.TarInfo(f"{case.name}/{file.name}")
                member.size = file.stat().st_size
                with file.open("rb") as contents:
                    archive.addfile(member, contents)


if __name__ == "__main__":
    main()
