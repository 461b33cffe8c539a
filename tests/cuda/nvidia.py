"""Finds NVIDIA's files, and puts the stand-in in the place of the driver and its libraries."""

import os
import sysconfig
from pathlib import Path

import pytest
from harness import BINARY

STAND_IN = BINARY.parent / "tests/cuda"
KERNEL_TESTS = BINARY.parent / "tests/kernels_test"
PACKAGES = Path(sysconfig.get_path("purelib")) / "nvidia"
ROOTS = [PACKAGES / "cu13", PACKAGES / "cudnn", Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))]


def find(name):
    """From NVIDIA's Python packages, or else from the toolkit. Without it, the test is skipped."""
    for root in ROOTS:
        if (root / name).exists():
            return root / name
    pytest.skip(f"NVIDIA's {name} is not installed")


def on_stand_in(**settings):
    """An environment. Each setting is one of the stand-in's, such as devices=0."""
    maths = find("nvvm/libdevice/libdevice.10.bc").parent
    chosen = {f"STAND_IN_{name.upper()}": str(value) for name, value in settings.items()}
    return os.environ | chosen | {"TIDEMILL_CUDA_PATH": f"{STAND_IN}:{maths}"}
