"""What the samplers ask of an array library."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from rkhs_langevin.backends.compiler import Function
from rkhs_langevin.backends.noise import Batches, BatchSource, Normals, NormalSource
from rkhs_langevin.backends.primitives import Array
from rkhs_langevin.backends.products import PackedMatrix
from rkhs_langevin.errors import InputError, unknown


@dataclass(frozen=True)
class Loop:
    """A loop as three pure functions of arrays, so that one recording of each serves any number of repeats."""

    begin: Callable[..., tuple[Any, Any]]  # inputs → (constants, state)
    repeat: Callable[[Any, Any], Any]  # (constants, state) → state
    finish: Callable[[Any, Any], Any]  # (constants, state) → outputs

    def __call__(self, repeats: int, *inputs: Any) -> Any:
        constants, state = self.begin(*inputs)
        for _ in range(repeats):
            state = self.repeat(constants, state)
        return self.finish(constants, state)


class Backend(ABC):
    dtype: np.dtype
    block_size: int  # random numbers to make at a time
    draws_per_wait = 1  # the most draws that the adaptive samplers queue before they ask for them

    @abstractmethod
    def put(self, values: Any, exact: bool = False) -> Array:
        """`values` on the device. Floats take the working precision, unless `exact`."""

    @abstractmethod
    def get(self, *arrays: Array) -> list[np.ndarray]:
        """`arrays` on the host, after one wait for the device."""

    @abstractmethod
    def scalar(self, value: float, exact: bool = False) -> Array:
        """A number in a form that compiled code takes as an input, and so is not compiled anew for."""

    @abstractmethod
    def matrix(self, values: np.ndarray) -> Array:
        """A matrix for the right of many products `x @ matrix`."""

    @abstractmethod
    def normals(self, seed: int, first_chain: int) -> NormalSource:
        """The noise of the chains from `first_chain` on."""

    @abstractmethod
    def batches(self, seed: int, chains: range, batch_size: int, n_rows: int) -> BatchSource:
        """The rows that these chains draw."""

    def identity(self) -> list[object]:
        """What decides this backend's rounding, besides its precision."""
        return []

    def padded_length(self, length: int, most: int) -> int:
        """A length from `length` to `most` for an axis that varies during a run."""
        return length

    def expect(self, steps: float, numbers: float) -> None:  # noqa: B027
        """Announce about `steps` gradients, each of which passes over so many `numbers` outside its products."""

    def running(self) -> AbstractContextManager[None]:
        """The span of one run. What `replayable` and `looped` return works only within it."""
        return nullcontext()

    def fused(self, function: Function) -> Function:
        """A pure function of arrays, with its operations merged into a few kernels if the run repays that."""
        return function

    def replayable(self, function: Function) -> Function:
        """A pure function of arrays, or of tuples of them, made cheap to call many times."""
        return function

    def looped(self, loop: Loop) -> Callable[..., Any]:
        """`loop`, fused and replayable."""
        return loop


class NumpyBackend(Backend):
    block_size = 2**16

    def __init__(self, dtype: Any = np.float64) -> None:
        self.dtype = np.dtype(dtype)

    def put(self, values: Any, exact: bool = False) -> Array:
        array = np.asarray(values)
        return array.astype(self.dtype, copy=False) if array.dtype.kind == "f" and not exact else array

    def get(self, *arrays: Array) -> list[np.ndarray]:
        return list(arrays)

    def scalar(self, value: float, exact: bool = False) -> float:
        return value

    def matrix(self, values: np.ndarray) -> PackedMatrix:
        return PackedMatrix(values, self.dtype)

    def normals(self, seed: int, first_chain: int) -> Normals:
        return Normals(seed, first_chain, self.dtype)

    def batches(self, seed: int, chains: range, batch_size: int, n_rows: int) -> Batches:
        return Batches(seed, chains, batch_size, n_rows)


def make_backend(name: str, dtype: Any, device: str | None, compile: bool | None = None) -> Backend:
    if dtype not in ("float32", "float64", np.float32, np.float64):
        raise InputError(f"dtype must be 'float32' or 'float64', not {dtype!r}")
    if compile not in (None, True, False):
        raise InputError(f"compile must be True, False or None, not {compile!r}")
    if name == "numpy":
        if device not in (None, "cpu"):
            raise InputError(f"device={device!r} needs backend='torch'")
        if compile is not None:
            raise InputError(f"compile={compile!r} needs backend='torch'")
        return NumpyBackend(dtype)
    if name != "torch":
        raise unknown("backend", name, ["numpy", "torch"])
    try:
        from rkhs_langevin.backends.torch.backend import TorchBackend
    except ModuleNotFoundError as error:
        raise InputError(f"backend='torch' needs the torch package: {error}") from None
    return TorchBackend(dtype, device, compile)
