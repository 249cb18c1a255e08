"""What the samplers ask of an array library."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from rkhs_langevin.backends.arrays import Array
from rkhs_langevin.backends.noise import BatchSource, NormalSource
from rkhs_langevin.backends.primitives import Function

Constants = TypeVar("Constants")
Carry = TypeVar("Carry")
Outputs = TypeVar("Outputs")


@dataclass(frozen=True)
class Loop(Generic[Constants, Carry, Outputs]):
    """A loop as three pure functions of arrays, so that one recording of each serves any number of repeats."""

    begin: Callable[..., tuple[Constants, Carry]]
    repeat: Callable[[Constants, Carry], Carry]
    finish: Callable[[Constants, Carry], Outputs]

    def __call__(self, repeats: int, *inputs: object) -> Outputs:
        """Run the loop plainly."""
        constants, state = self.begin(*inputs)
        for _ in range(repeats):
            state = self.repeat(constants, state)
        return self.finish(constants, state)


class Backend(ABC):
    """An array library, with the precision and device of one run."""

    dtype: np.dtype
    block_size: int  # random numbers to make at a time
    draws_per_wait = 1  # the most draws that the adaptive samplers queue before they ask for them

    @abstractmethod
    def put(self, values: ArrayLike, exact: bool = False) -> Array:
        """`values` on the device. Floats take the working precision, unless `exact`."""

    @abstractmethod
    def get(self, *arrays: Array) -> list[np.ndarray]:
        """`arrays` on the host, after one wait for the device."""

    @abstractmethod
    def scalar(self, value: float, exact: bool = False) -> Array:
        """A number in a form that compiled code takes as an input, and so is not compiled anew for."""

    @abstractmethod
    def matrix(self, values: np.ndarray) -> Array:
        """A matrix for the right of many products `x @ matrix`, and for nothing else."""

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

    def looped(self, loop: Loop[Constants, Carry, Outputs]) -> Callable[..., Outputs]:
        """`loop`, fused and replayable."""
        return loop
