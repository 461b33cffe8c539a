"""Safetensors files, with the bf16 and fp8 types that NumPy lacks."""

import os
from collections.abc import Mapping
from typing import Any

from . import _core


def read_tensors(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Maps a safetensors file as NumPy arrays. Writing to them does not change the file."""
    tensors = _core.read_tensors(path)
    if any(not name for name, _ in tensors):
        raise _core.Error(f"{os.fspath(path)}: its tensors have no names: `numpy.load` reads npy files")
    return dict(tensors)


def write_tensors(path: str | os.PathLike[str], arrays: Mapping[str, object]) -> None:
    """Writes a safetensors file, which appears whole or not at all."""
    _core.write_tensors(path, list(arrays.items()))
