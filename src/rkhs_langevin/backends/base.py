"""What the samplers ask of an array library."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from rkhs_langevin.backends.noise import normal_kernel
from rkhs_langevin.backends.primitives import Array
from rkhs_langevin.backends.products import multiply, pack
from rkhs_langevin.errors import InputError, unknown


class Backend(ABC):
    dtype: np.dtype
    block_size: int  # random numbers to make at a time

    @abstractmethod
    def put(self, values: Any, exact: bool = False) -> Array:
        """`values` on the device. Floats take the working precision, unless `exact`."""

    @abstractmethod
    def get(self, array: Array) -> np.ndarray:
        """`array` on the host."""

    @abstractmethod
    def normal(
        self, seed: int, stream: int, chains: range, step: Array, shape: tuple[int, int], substeps: int = 1
    ) -> Array:
        """Noise from `step` on, for `shape` = (steps, modes): (steps, chains, modes)."""

    @abstractmethod
    def multiplier(self, matrix: np.ndarray) -> Callable[[Array], Array]:
        """The function x ↦ x @ matrix."""

    def replayable(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """`function`, a pure one from arrays to a tuple of arrays, made cheap to call many times."""
        return function


class NumpyBackend(Backend):
    block_size = 2**16

    def __init__(self, dtype: Any = np.float64) -> None:
        self.dtype = np.dtype(dtype)

    def put(self, values: Any, exact: bool = False) -> Array:
        array = np.asarray(values)
        return array.astype(self.dtype, copy=False) if array.dtype.kind == "f" and not exact else array

    def get(self, array: Array) -> np.ndarray:
        return np.asarray(array)

    def normal(
        self, seed: int, stream: int, chains: range, step: Array, shape: tuple[int, int], substeps: int = 1
    ) -> Array:
        out = np.empty((shape[0], len(chains), shape[1]), self.dtype)
        normal_kernel(self.dtype)(out, seed, int(stream), chains.start, int(step), substeps)
        return out

    def multiplier(self, matrix: np.ndarray) -> Callable[[Array], Array]:
        panels, columns = pack(matrix, self.dtype), matrix.shape[1]
        return lambda x: multiply(x, panels, columns)


def make_backend(name: str, dtype: Any, device: str | None) -> Backend:
    if dtype not in ("float32", "float64", np.float32, np.float64):
        raise InputError(f"dtype must be 'float32' or 'float64', not {dtype!r}")
    if name == "numpy":
        if device not in (None, "cpu"):
            raise InputError(f"device={device!r} needs backend='torch'")
        return NumpyBackend(dtype)
    if name != "torch":
        raise unknown("backend", name, ["numpy", "torch"])
    try:
        from rkhs_langevin.backends.torch_backend import TorchBackend
    except ModuleNotFoundError as error:
        raise InputError(f"backend='torch' needs the torch package: {error}") from None
    return TorchBackend(dtype, device)
