"""`predict` and `make_state`, which take and return what coremltools' MLModel does."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import numpy.typing as npt

from . import _core
from ._core import Colors, Parameter

Features = Mapping[str, Any]

_PIL_MODES = {Colors.gray: "L", Colors.rgb: "RGB", Colors.bgr: "RGB", Colors.float_gray: "F"}


class State:
    """What a model remembers from call to call. It starts as zeros."""

    def __init__(self, arrays: Mapping[str, npt.NDArray[Any]], gpu: int | None = None) -> None:
        self._gpu = gpu
        self._arrays = {name: self._placed(array) for name, array in arrays.items()}

    def read_state(self, name: str) -> npt.NDArray[Any]:
        return _widened(_on_host(self._arrays[name]).copy())

    def write_state(self, name: str, value: npt.ArrayLike) -> None:
        array = self._arrays[name]
        if np.shape(value) != array.shape:
            raise ValueError(f"the state {name} has the shape {array.shape}, not {np.shape(value)}")
        self._arrays[name] = self._placed(np.asarray(value).astype(array.dtype, order="C"))

    def _placed(self, array: npt.NDArray[Any]) -> Any:
        return array if self._gpu is None else _core.GpuArray(array, self._gpu)


class Predictor:
    """Translates between features and one function's tensors."""

    def __init__(self, native: _core.Function, gpu: int | None) -> None:
        self._native = native
        self._gpu = gpu
        signature = native.signature
        self._inputs = {parameter.name: parameter for parameter in signature.inputs}
        self._states = {name for name, parameter in self._inputs.items() if parameter.state}
        self._results = signature.results
        self._classifier = signature.classifier
        labels = self._classifier.labels if self._classifier else []
        self._labels = (
            [int(label) for label in labels] if self._classifier and self._classifier.numbered else labels
        )

    def make_state(self) -> State:
        states = (self._inputs[name] for name in self._states)
        return State({state.name: np.zeros(state.typical_shape, state.dtype) for state in states}, self._gpu)

    def predict(self, data: Features | list[Features], state: State | None) -> Any:
        if isinstance(data, list):
            if state is not None:
                raise ValueError("a state can only be used for unbatched predictions")
            return [self._predict(features, None) for features in data]
        return self._predict(data, state)

    def _predict(self, features: Features, state: State | None) -> dict[str, Any]:
        if not isinstance(features, Mapping):
            raise TypeError(f"predict takes a dict or a list of dicts, not {type(features).__name__}")
        arrays = dict(state._arrays) if state else {}
        if arrays.keys() != self._states:
            raise _core.Error("predict needs a state from this model's make_state()")
        for name, value in features.items():
            if name not in self._inputs or name in arrays:
                known = ", ".join(name for name in self._inputs if name not in self._states)
                raise KeyError(f"the model has no input named {name}, only {known}")
            arrays[name] = _as_tensor(value, self._inputs[name])
        inputs = tuple(
            arrays[name] if name in arrays else _default(self._inputs[name]) for name in self._inputs
        )
        results = map(_on_host, self._native.call(inputs, None))
        return {
            result.name: self._as_feature(x, result) for result, x in zip(self._results, results, strict=True)
        }

    def _as_feature(self, tensor: npt.NDArray[Any], result: Parameter) -> Any:
        if self._classifier and result.name == self._classifier.best:
            return self._labels[int(tensor)]
        if self._classifier and result.name == self._classifier.probabilities:
            return dict(zip(self._labels, tensor.tolist(), strict=True))
        if result.colors == Colors.none:
            return np.atleast_1d(_widened(tensor))
        from PIL import Image

        if result.colors == Colors.float_gray:
            return Image.fromarray(_widened(tensor[0, 0]))
        pixels = _core.to_pixels(tensor, result.colors)
        return (
            Image.fromarray(pixels[..., 0])
            if result.colors == Colors.gray
            else Image.fromarray(pixels).convert("RGBA")
        )


def _on_host(array: Any) -> Any:
    return array.numpy() if isinstance(array, _core.GpuArray) else array


def _widened(array: npt.NDArray[Any]) -> npt.NDArray[Any]:
    return array.astype(np.float32) if array.dtype == np.float16 else array


def _default(parameter: Parameter) -> npt.NDArray[Any]:
    if parameter.default_value is None:
        raise _core.Error(f"input {parameter.name} is missing")
    return np.full(parameter.typical_shape, parameter.default_value, parameter.dtype)


def _as_tensor(value: Any, parameter: Parameter) -> npt.NDArray[Any]:
    if parameter.colors == Colors.none:
        array = np.asarray(value.detach() if hasattr(value, "detach") else value).astype(
            parameter.dtype, copy=False
        )
        # Core ML describes a scalar as an array of one element.
        return array.reshape(()) if array.shape == (1,) and not parameter.shape else array
    mode = _PIL_MODES[parameter.colors]
    if getattr(value, "mode", None) != mode:
        raise TypeError(f"input {parameter.name} must be a PIL image with the mode {mode}")
    if parameter.colors == Colors.float_gray:
        return np.asarray(value).astype(parameter.dtype)[None, None]
    return _core.from_pixels(np.atleast_3d(np.asarray(value)), parameter)
