"""The ways in which weights can be given."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from . import _core

#: A file, arrays by key, any of these by scope, or several of these in order of preference.
WeightSource: TypeAlias = "str | os.PathLike[str] | Mapping[str, Any] | Sequence[WeightSource]"


class WeightFile(NamedTuple):
    path: Path
    scope: str


class WeightArray(NamedTuple):
    key: str
    array: object
    scope: str


def list_weights(source: "WeightSource | None") -> tuple[WeightFile | WeightArray, ...]:
    """Paths become absolute, so that they mean the same in another process."""
    return () if source is None else tuple(_entries(source, ""))


def _entries(source: WeightSource, scope: str) -> Iterator[WeightFile | WeightArray]:
    if isinstance(source, str | os.PathLike):
        yield WeightFile(Path(source).absolute(), scope)
    elif isinstance(source, Mapping):
        for key, value in source.items():
            if not scope and isinstance(value, str | os.PathLike | Mapping | list | tuple):
                yield from _entries(value, key)
            else:
                yield WeightArray(key, value, scope)
    elif isinstance(source, list | tuple):
        for part in source:
            yield from _entries(part, scope)
    else:
        raise TypeError(
            f"weights come from files or from a dict of arrays, not from a {type(source).__name__}"
        )


def open_weights(entries: Sequence[WeightFile | WeightArray]) -> _core.Weights:
    weights = _core.Weights()
    for entry in entries:
        if isinstance(entry, WeightFile):
            weights.add_file(*entry)
        else:
            weights.add(*entry)
    return weights
