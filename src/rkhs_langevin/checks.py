"""Validation of the numbers and arrays that callers pass in."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np

from rkhs_langevin.errors import InputError


def whole(name: str, value: Any, low: int, high: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise InputError(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}")
    return int(value)


def positive(name: str, value: Any, *, or_zero: bool = False) -> float:
    if not (isinstance(value, Real) and math.isfinite(value) and (float(value) > 0 or (or_zero and value == 0))):
        kind = "zero or positive" if or_zero else "positive"
        raise InputError(f"{name} must be finite and {kind}, not {value!r}")
    return float(value)


def finite_array(name: str, values: Any, shape: tuple[int | None, ...]) -> np.ndarray:
    """`values` as a float array of `shape`, where None is any length. float32 stays float32."""
    try:
        array = np.asarray(values)
        if array.dtype != np.float32:
            array = array.astype(np.float64, casting="unsafe" if array.dtype == object else "same_kind", copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold real numbers: {error}") from None
    if array.ndim != len(shape) or any(want not in (None, got) for want, got in zip(shape, array.shape, strict=True)):
        wanted = ", ".join("any" if length is None else str(length) for length in shape)
        raise InputError(f"{name} has shape {array.shape}, where ({wanted}) is needed")
    if array.size == 0:
        raise InputError(f"{name} is empty")
    if not (np.isfinite(array.min()) and np.isfinite(array.max())):
        index = np.argwhere(~np.isfinite(array))[0].tolist()
        raise InputError(f"{name} holds NaN or infinity, first at index {index}")
    return array
