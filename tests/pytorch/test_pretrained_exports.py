"""Pretrained models, exported with dynamic sizes, match PyTorch at two other sizes."""

import os
from pathlib import Path

import pytest
from harness import ROOT, python

MODELS = (
    "all-MiniLM-L6-v2",
    "bert-base-uncased",
    "detr-resnet-50",
    "gpt2",
    "resnet-50",
    "t5-small",
    "vit-base-patch16-224",
    "wav2vec2-base-960h",
    "whisper-tiny",
)


@pytest.mark.heavy
@pytest.mark.parametrize("half", [False, True], ids=["f32", "f16"])
@pytest.mark.parametrize("name", MODELS)
def test_matches_pytorch(tidemill, tmp_path, name, half):
    """TIDEMILL_EXPORTS names a folder in which to keep the exports from run to run."""
    folder = Path(os.environ.get("TIDEMILL_EXPORTS", tmp_path)) / (f"{name}-f16" if half else name)
    if not (folder / "batch.expected.safetensors").exists():
        python("-m", "bench.pretrained", folder.parent, name, *["--half"] * half, cwd=ROOT)
    for case in ("single", "batch"):
        inputs, expected = (folder / f"{case}.{part}.safetensors" for part in ("inputs", "expected"))
        weights = folder / "weights.safetensors"
        done = tidemill(
            "run", folder / "model.mlir", "--weights", weights, "--inputs", inputs, "--expect", expected
        )
        print(case, done.stdout, done.stderr)
