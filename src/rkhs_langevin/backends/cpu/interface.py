"""The compiled interface between losses, predictors and the loop.

Each is compiled alone and reached through a function pointer, so a new combination compiles nothing.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple, Protocol

import numpy as np
from numba import types
from numba.core.dispatcher import Dispatcher
from numba.np.unsafe.ndarray import to_fixed_tuple

from rkhs_langevin.backends.arrays import Array
from rkhs_langevin.backends.cpu.compiler import array_type, compile_kernel, inlined
from rkhs_langevin.backends.cpu.lanes import LANES, load, store, total
from rkhs_langevin.backends.cpu.vectors import copy
from rkhs_langevin.backends.primitives import where

Formula = Callable[..., Array]


class KernelData(NamedTuple):
    """A model's arrays in the working precision. A model leaves empty the ones it has no use for."""

    y: np.ndarray
    weights: np.ndarray
    offsets: np.ndarray = np.empty(0)
    constants: np.ndarray = np.empty(0)  # the predictor's own
    matrix: np.ndarray = np.empty((0, 0))  # the inputs by row, for batches
    forward: np.ndarray = np.empty((0, 0, 0))  # the same as panels of rows
    backward: np.ndarray = np.empty((0, 0, 0))  # the same as panels of columns
    loss_parameters: np.ndarray = np.empty((1, 0))  # in float64: one row, or a row for each chain


class LossKernel(Protocol):
    """A loss, as a gradient kernel calls it on a block of one chain's rows."""

    def __call__(self, u: Array, y: Array, weights: Array, parameters: Array, scale: float, with_value: bool) -> float:
        """Overwrite the predictions `u` with scale·w·ℓ′, and return Σ scale·w·ℓ if asked."""


class GradientKernel(Protocol):
    """A predictor and its pull-back, around a loss."""

    def __call__(
        self, loss: LossKernel, data: KernelData, x: Array, rows: Array, out: Array, values: Array, scratch: Array
    ) -> None:
        """Fill `out` with ∇L at `x` (chains, modes), and add L to `values` unless that is empty.

        `rows` is (chains, batch), and has no columns for the full gradient.
        """


class KernelTypes(NamedTuple):
    """Numba's types for the interface, in one precision."""

    loss: types.FunctionType
    data: types.NamedTuple
    gradient: types.FunctionType


@cache
def kernel_types(dtype: np.dtype) -> KernelTypes:
    """The interface's types in the precision `dtype`."""
    vector = array_type(dtype, 1)
    matrix = array_type(dtype, 2)
    panels = array_type(dtype, 3)
    doubles = array_type(float, 1)
    rows = array_type(np.int32, 2)
    loss = types.FunctionType(types.float64(vector, vector, vector, doubles, types.float64, types.boolean))
    data = types.NamedTuple([vector, vector, vector, vector, matrix, panels, panels, array_type(float, 2)], KernelData)
    gradient = types.FunctionType(types.none(loss, data, matrix, rows, matrix, doubles, matrix))
    return KernelTypes(loss, data, gradient)


@cache
def compile_gradient(function: Callable[..., None], dtype: np.dtype) -> GradientKernel:
    """`function`, compiled for the precision `dtype`."""
    return _pointer(compile_kernel(function, kernel_types(dtype).gradient.signature))


@cache
def compile_loss(value: Formula, slope: Formula, n_parameters: int, dtype: np.dtype) -> LossKernel:
    """The kernel of the loss with these two formulas."""
    inlined(value)
    inlined(slope)

    def apply_loss(u: Array, y: Array, weights: Array, parameters: Array, scale: float, with_value: bool) -> float:
        fixed = to_fixed_tuple(parameters, n_parameters)
        result = 0.0
        if with_value:
            for i in range(0, len(u), LANES):
                weight = load(weights, i)
                result += total(where(weight > 0, weight * value(load(u, i), load(y, i), *fixed), 0.0))
        for i in range(0, len(u), LANES):
            store(u, i, scale * load(weights, i) * slope(load(u, i), load(y, i), *fixed))
        return scale * result

    return _pointer(compile_kernel(apply_loss, kernel_types(dtype).loss.signature))


def _pointer(kernel: Dispatcher) -> types.CompileResultWAP:
    """The kernel with its address looked up once, not on every call that passes it."""
    (compiled,) = kernel.overloads.values()
    return types.CompileResultWAP(compiled)


@inlined
def call_loss(
    loss: LossKernel, data: KernelData, chain: int, u: Array, y: Array, weights: Array, n_rows: int, values: Array
) -> None:
    """Turn one chain's predictions `u` into slopes of the mean over `n_rows`, and add to its value if wanted."""
    parameters = data.loss_parameters[min(chain, len(data.loss_parameters) - 1)]
    value = loss(u, y, weights, parameters, 1 / n_rows, len(values) > 0)
    if len(values):
        values[chain] += value


@inlined
def _gather(source: Array, batch: Array, start: int, out: Array) -> None:
    """Fill `out` from the batch's rows, `start` on; without a batch, from all rows."""
    if len(batch):
        for i in range(len(out)):
            out[i] = source[np.uint32(batch[np.uint64(start + i)])]  # unsigned, to skip the test for negative indices
    else:
        copy(source[start:], out)


LOSS_SCRATCH_ROWS = 2  # that `apply_to_block` takes, for targets and weights


@inlined
def apply_to_block(
    loss: LossKernel, data: KernelData, u: Array, rows: Array, chain: int, start: int, values: Array, scratch: Array
) -> None:
    """`call_loss` on the predictions `u` for one chain's rows from `start` on."""
    batch = rows[chain]
    y = scratch[0][: len(u)]
    weights = scratch[1][: len(u)]
    _gather(data.y, batch, start, y)
    _gather(data.weights, batch, start, weights)
    call_loss(loss, data, chain, u, y, weights, len(batch) if len(batch) else len(data.y), values)
