"""Calling one function of a model."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from . import _core
from .coreml import Features, Predictor, State

if TYPE_CHECKING:
    from .model import Model


class Function:
    """One compiled function of a model, for every size that it accepts. `model[name]` gives it."""

    def __init__(self, native: _core.Function, reload: Callable[[], "Model"], gpu: int | None) -> None:
        # The model itself would make a cycle, and gigabytes would wait for the garbage collector.
        self._reload = reload
        self._native = native
        self._gpu = gpu
        self._input_names = [parameter.name for parameter in native.signature.inputs]
        self._result_names = [parameter.name for parameter in native.signature.results]

    @property
    def name(self) -> str:
        return self._native.name

    @property
    def signature(self) -> _core.Signature:
        return self._native.signature

    def __call__(self, /, *inputs: object, **named: object) -> Any:
        """Returns the result, a tuple of several, or None. Overwritten inputs are updated in place.

        The results are PyTorch tensors if any input is one, and NumPy arrays otherwise. If any input is on
        a GPU they stay there, as PyTorch tensors or else as `GpuArray`s.
        """
        results = self._native.call(self._arrange(inputs, named) if named else inputs, None)
        return results[0] if len(results) == 1 else tuple(results) or None

    def run(
        self,
        inputs: Sequence[object] | Mapping[str, object],
        progress: Callable[[float], object] | None = None,
    ) -> dict[str, Any]:
        """Returns the results by name. `progress` is told the finished share of the work, from 0 to 1."""
        arranged = self._arrange((), inputs) if isinstance(inputs, Mapping) else tuple(inputs)
        results = self._native.call(arranged, progress)
        if self.signature.why_per_call:  # Only the call has shown how many there are.
            return {f"result{i}": result for i, result in enumerate(results)}
        return dict(zip(self._result_names, results, strict=True))

    def predict(self, data: Features | list[Features], state: State | None = None) -> Any:
        """Takes and gives features by name, or a list of such dicts, as coremltools' MLModel does."""
        return self._predictor.predict(data, state)

    def make_state(self) -> State:
        """A fresh state for `predict`. States are independent of each other."""
        return self._predictor.make_state()

    def random_inputs(self, /, **given: object) -> list[Any]:
        """All the inputs in order. Those not given are made up: well scaled, and the same each time."""
        self._refuse_unknown(given)
        made_up = self._native.random_inputs(given)
        return [given.get(name, array) for name, array in zip(self._input_names, made_up, strict=True)]

    def __repr__(self) -> str:
        return f"<tidemill.Function {self.name}{self.signature}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _reloaded, (self._reload, self.name)

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self._native, self._gpu)

    def _arrange(self, inputs: tuple[object, ...], named: Mapping[str, object]) -> tuple[object, ...]:
        self._refuse_unknown(named)
        if twice := [name for name in self._input_names[: len(inputs)] if name in named]:
            raise TypeError(f"{self.name} was given {', '.join(twice)} twice")
        rest = self._input_names[len(inputs) :]
        if missing := [name for name in rest if name not in named]:
            raise TypeError(f"{self.name} was not given {', '.join(missing)}")
        return (*inputs, *(named[name] for name in rest))

    def _refuse_unknown(self, named: Mapping[str, object]) -> None:
        if unknown := sorted(named.keys() - self._input_names):
            raise TypeError(f"{self.name} has no input named {', '.join(unknown)}")


def _reloaded(reload: Callable[[], "Model"], name: str) -> Function:
    return reload()[name]
