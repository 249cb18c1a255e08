"""Validation of the numbers and arrays that callers pass in."""

import math
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike

from rkhs_langevin.errors import InputError

Shape = tuple[int | None, ...]  # None stands for any length


def whole(name: str, value: object, low: int, high: int) -> int:
    """`value` as an integer from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise InputError(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}")
    return int(value)


def positive(name: str, value: object, *, or_zero: bool = False) -> float:
    """`value` as a finite, positive float."""
    number = float(value) if isinstance(value, Real) else math.nan
    if 0 < number < math.inf or (or_zero and number == 0):
        return number
    kind = "zero or positive" if or_zero else "positive"
    raise InputError(f"{name} must be finite and {kind}, not {value!r}")


def finite_array(name: str, values: ArrayLike, shape: Shape) -> np.ndarray:
    """`values` as a float array of `shape`. float32 stays float32."""
    array = _real_array(name, values)
    if not _has_shape(array, shape):
        wanted = ", ".join("any" if length is None else str(length) for length in shape)
        raise InputError(f"{name} has shape {array.shape}, where ({wanted}) is needed")
    if array.size == 0:
        raise InputError(f"{name} is empty")
    if not (np.isfinite(array.min()) and np.isfinite(array.max())):
        index = np.argwhere(~np.isfinite(array))[0].tolist()
        raise InputError(f"{name} holds NaN or infinity, first at index {index}")
    return array


def row_weights(name: str, weights: ArrayLike | None, n_rows: int) -> np.ndarray:
    """Each row's weight, which is by default 1."""
    if weights is None:
        return np.ones(n_rows)
    checked = finite_array(name, weights, (n_rows,))
    if checked.min() < 0:
        raise InputError(f"{name} must not be negative")
    return checked


def _real_array(name: str, values: ArrayLike) -> np.ndarray:
    try:
        array = np.asarray(values)
        if array.dtype == np.float32:
            return array
        return array.astype(np.float64, casting="unsafe" if array.dtype == object else "same_kind", copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold real numbers: {error}") from None


def _has_shape(array: np.ndarray, shape: Shape) -> bool:
    if array.ndim != len(shape):
        return False
    return all(wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True))
