"""Turns Python's own numbers and lists into arrays. Arrays themselves are never converted."""

from typing import Any

import numpy as np
import numpy.typing as npt

from ._core import Error, Parameter


def from_numbers(value: Any, parameter: Parameter) -> npt.NDArray[Any]:
    """Floats may be rounded, but a value that an integer or bool type cannot hold is refused."""
    place = f"input {parameter.name}"
    if parameter.overwritten:
        raise Error(f"{place} is updated in place, so it must be an array, not {type(value).__name__}")
    try:
        given = np.asarray(value)
    except ValueError as error:
        raise Error(f"{place}: {error}") from None
    if not np.can_cast(given.dtype, np.complex128 if parameter.dtype.kind == "c" else np.float64):
        raise Error(
            f"{place} takes an array or numbers of type {parameter.dtype}, not this {type(value).__name__}"
        )
    with np.errstate(invalid="ignore", over="ignore"):
        converted = given.astype(parameter.dtype)
    if parameter.dtype.kind in "biu":
        lost = converted != given
    else:
        lost = np.isfinite(given) & ~np.isfinite(converted)
    if lost.any():
        raise Error(f"{place}: {parameter.dtype} cannot hold {given[lost].flat[0]}")
    return converted
