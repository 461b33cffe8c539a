"""Loading and checking a program with its weights."""

import os
import sys
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeAlias

from . import _core
from .coreml import Features, State
from .function import Function
from .weights import WeightArray, WeightFile, WeightSource, list_weights, open_weights

Precision: TypeAlias = Literal["wide", "exact", "default", "fast"]


class Remark(UserWarning):
    """A repair to a program, or a sign that its weights were meant for another."""


def remark(lines: list[str]) -> None:
    """Warns as from the nearest caller outside this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    for line in lines:
        warnings.warn(line, Remark, stacklevel=level)


@dataclass(frozen=True)
class Recipe:
    """All that it takes to load a model again in another process."""

    path: Path
    weights: tuple[WeightFile | WeightArray, ...]
    precision: Precision = "default"
    threads: int = 0
    cache: bool = True
    strict: bool = False
    random: bool = False
    device: str = "cpu"

    def compile_options(self) -> _core.CompileOptions:
        precisions = _core.Precision.__members__
        if self.precision not in precisions:
            raise ValueError(f"the precision must be one of {', '.join(precisions)}, not {self.precision!r}")
        gpu = _core.gpu_named(self.device)
        return _core.CompileOptions(precisions[self.precision], self.threads, self.cache, gpu)


class Model:
    """A program with its weights. `load` makes one."""

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self._options = recipe.compile_options()
        self._native = _core.Model.read(recipe.path, recipe.strict)
        self._weights = open_weights(recipe.weights)
        self._functions: dict[str, Function] = {}
        if len(self.functions) == 1:
            self[""]

    @property
    def path(self) -> Path:
        return self._recipe.path

    @property
    def format(self) -> str:
        """As in "Torch-MLIR" or "Core ML"."""
        return self._native.format

    @property
    def functions(self) -> list[str]:
        """Their names, in source order."""
        return self._native.function_names

    @property
    def signature(self) -> _core.Signature:
        """That of the function that calling the model runs."""
        return self[""].signature

    def __getitem__(self, name: str) -> Function:
        """Compiles a function when it is first asked for. "" names the one that calling the model runs."""
        return self._functions.get(name) or self._functions.setdefault(name, self._prepare(name))

    def __iter__(self) -> Iterator[str]:
        return iter(self.functions)

    def __call__(self, /, *inputs: object, **named: object) -> Any:
        """Calls the model's only function: see `Function.__call__`."""
        return self[""](*inputs, **named)

    def predict(self, data: Features | list[Features], state: State | None = None) -> Any:
        """See `Function.predict`."""
        return self[""].predict(data, state)

    def make_state(self) -> State:
        """See `Function.make_state`."""
        return self[""].make_state()

    def __repr__(self) -> str:
        return f"<tidemill.Model {self.path}: {', '.join(self.functions)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self._recipe,)

    def _prepare(self, name: str) -> Function:
        native = self._native.function(name)
        if native.name in self._functions:
            return self._functions[native.name]
        # With no weights at all, the signature can still be read. A call then says what is missing.
        if self._recipe.weights or self._recipe.random:
            native.bind(self._weights, self._recipe.random)
        native.compile(self._options)
        remark(native.repairs + self._weights.review(native))
        function = Function(native, partial(Model, self._recipe), self._options.gpu)
        return self._functions.setdefault(native.name, function)


def load(
    path: str | os.PathLike[str],
    weights: "WeightSource | None" = None,
    *,
    precision: Precision = "default",
    threads: int = 0,
    cache: bool = True,
    strict: bool = False,
    random: bool = False,
    device: str = "cpu",
) -> Model:
    """Reads a Torch-MLIR or Core ML program. If it has only one function, that is compiled now.

    weights: a file, a dict of arrays, a list of those, or a dict of those by scope.
    precision: how narrow floats are rounded and products are summed.
    threads: 0 means every processor that the process may use. Results do not depend on it.
    cache: whether machine code is kept in the per-user kernel cache.
    strict: refuse a program that needs a repair, instead of warning with a `Remark`.
    random: make up the weights that were not given.
    device: "cpu", "cuda" or "cuda:N". A `torch.device` will do too.
    """
    sources = list_weights(weights)
    return Model(
        Recipe(Path(path).absolute(), sources, precision, threads, cache, strict, random, str(device))
    )


def check(path: str | os.PathLike[str], weights: "WeightSource | None" = None) -> _core.CheckReport:
    """Compiles every function and fits the weights to it, and reports every problem instead of raising."""
    recipe = Recipe(Path(path), list_weights(weights))
    return _core.check(
        _core.Model.read(recipe.path, False), open_weights(recipe.weights), recipe.compile_options()
    )
