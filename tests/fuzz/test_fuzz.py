"""A short, repeatable stand-in for the fuzzing of `make soak`, without the sanitizers."""

from pathlib import Path

import pytest
import seeds
from harness import BINARY, run

TRIALS = {"mlir": 6000, "mil": 6000, "mlmodel": 4000}


@pytest.mark.parametrize("reader", seeds.MAKERS)
def test_damage_gives_an_error_or_a_result(empty_folder, monkeypatch, reader):
    monkeypatch.setattr(seeds, "MIL_CASE_STEP", 8)
    monkeypatch.setenv("TIDEMILL_OPERAND_ROUNDS", "1")
    monkeypatch.setenv("TIDEMILL_READER", reader)
    seeds.write_seeds(reader, Path("seeds").absolute())
    run(BINARY.parent / "tests/fuzz/fuzz_readers", "seeds", TRIALS.get(reader, 2000))
