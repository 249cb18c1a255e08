"""The compiled interface between losses, models and the loop.

Each is compiled alone and reached through a function pointer, so a new combination compiles nothing.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.np.unsafe.ndarray import to_fixed_tuple

from rkhs_langevin.backends.compiler import array_type, compile_kernel, formula
from rkhs_langevin.backends.lanes import LANES, load, store, total, zero_like
from rkhs_langevin.backends.primitives import Array, where


class KernelData(NamedTuple):
    """A model's arrays in the working precision. A model leaves empty the ones it has no use for."""

    y: np.ndarray
    weights: np.ndarray
    offsets: np.ndarray
    coefficients: np.ndarray
    matrix: np.ndarray
    forward: np.ndarray
    backward: np.ndarray
    loss_parameters: np.ndarray

    @classmethod
    def of(cls, dtype: np.dtype, loss_parameters: tuple[float, ...], **arrays: np.ndarray) -> "KernelData":
        dimensions = {"matrix": 2, "forward": 3, "backward": 3}
        fields = (arrays.get(name, np.empty((0,) * dimensions.get(name, 1))) for name in cls._fields[:-1])
        return cls._make(
            [*(np.require(field, dtype, ["C", "W"]) for field in fields), np.array(loss_parameters, float)]
        )


class Kernel(NamedTuple):
    """`function(loss, data, x, rows, gradient, values, scratch)` fills `gradient`, and `values` unless empty.

    `rows` is (chains, batch), and has no columns for the full gradient.
    """

    function: Any
    loss: Any
    data: KernelData
    scratch_shape: tuple[int, int]
    work: float  # multiply-adds, or their equal in time, for one chain's gradient


@cache
def signatures(dtype: np.dtype) -> tuple[Any, Any, Any]:
    """The types of a loss kernel, of `KernelData` and of a model kernel."""
    vector, matrix, panels = (array_type(dtype, dimensions) for dimensions in (1, 2, 3))
    doubles = array_type(float, 1)
    loss = types.FunctionType(types.float64(vector, vector, vector, doubles, types.float64, types.boolean))
    data = types.NamedTuple([vector] * 4 + [matrix, panels, panels, doubles], KernelData)
    model = types.FunctionType(types.none(loss, data, matrix, array_type(np.int32, 2), matrix, doubles, matrix))
    return loss, data, model


@cache
def model_kernel(function: Callable[..., None], dtype: np.dtype) -> Any:
    return _pointer(compile_kernel(function, signatures(dtype)[2].signature))


@cache
def loss_kernel(value: Any, slope: Any, n_parameters: int, dtype: np.dtype) -> Any:
    formula(value), formula(slope)

    def apply_loss(u: Array, y: Array, weights: Array, parameters: Array, scale: float, with_value: bool) -> float:
        """Overwrite the predictions `u` with scale·w·ℓ′, and return Σ scale·w·ℓ if asked."""
        fixed = to_fixed_tuple(parameters, n_parameters)
        result = 0.0
        if with_value:
            for i in range(0, len(u), LANES):
                weight = load(weights, i)
                result += total(where(weight > 0, weight * value(load(u, i), load(y, i), *fixed), 0.0))
        for i in range(0, len(u), LANES):
            store(u, i, scale * load(weights, i) * slope(load(u, i), load(y, i), *fixed))
        return scale * result

    return _pointer(compile_kernel(apply_loss, signatures(dtype)[0].signature))


def _pointer(kernel: Any) -> Any:
    """The kernel with its address looked up once, not on every call that passes it."""
    (compiled,) = kernel.overloads.values()
    return types.CompileResultWAP(compiled)


@formula
def clear(array: Array) -> None:
    for i in range(0, len(array), LANES):
        store(array, i, zero_like(load(array, 0)))


@formula
def copy(source: Array, out: Array) -> None:
    for i in range(0, out.size, LANES):
        store(out, i, load(source, i))


@formula
def gather(source: Array, rows: Array, start: int, out: Array) -> None:
    """Fill `out` from the batch's rows, `start` on; without a batch, from all rows."""
    if len(rows):
        for i in range(len(out)):
            out[i] = source[np.uint32(rows[np.uint64(start + i)])]
    else:
        copy(source[start:], out)


@formula
def apply_rows(
    loss: Any, data: KernelData, u: Array, rows: Array, start: int, with_value: bool, scratch: Array
) -> float:
    """The loss kernel on one block of a chain's rows. Uses the first two rows of `scratch`."""
    y, weights = scratch[0][: len(u)], scratch[1][: len(u)]
    gather(data.y, rows, start, y)
    gather(data.weights, rows, start, weights)
    count = len(rows) if len(rows) else len(data.y)
    return loss(u, y, weights, data.loss_parameters, 1 / count, with_value)


@formula
def dot(a: Array, b: Array) -> float:
    sums = load(a, 0) * load(b, 0)
    for i in range(LANES, len(a), LANES):
        sums += load(a, i) * load(b, i)
    return total(sums)
