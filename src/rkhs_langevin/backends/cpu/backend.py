"""The NumPy backend."""

from typing import cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from typing_extensions import override

from rkhs_langevin.backends.arrays import Array
from rkhs_langevin.backends.base import Backend
from rkhs_langevin.backends.cpu.noise import Batches, Normals
from rkhs_langevin.backends.cpu.products import PackedMatrix

# glibc hands freed memory back to the system once it exceeds twice the largest block freed so far, up to 32 MiB (see
# mallopt(3)). A step with many chains would then fault its temporaries in anew each time, which can double its cost.
# So free one block near that cap. It is never touched, and so takes no memory.
np.empty(30 * 2**20, np.uint8)


class NumpyBackend(Backend):
    """NumPy arrays, with compiled noise and products."""

    block_size = 2**16  # stays in the second-level cache
    draws_per_wait = 16  # spreads the cost of storing them

    def __init__(self, dtype: DTypeLike = np.float64) -> None:
        self.dtype = np.dtype(dtype)

    @override
    def put(self, values: ArrayLike, exact: bool = False) -> Array:
        array = np.asarray(values)
        if exact or array.dtype.kind != "f":
            return array
        return array.astype(self.dtype, copy=False)

    @override
    def get(self, *arrays: Array) -> list[np.ndarray]:
        return list(arrays)

    @override
    def scalar(self, value: float, exact: bool = False) -> Array:
        return cast(Array, value)  # a Python number takes the precision of the array that it meets

    @override
    def matrix(self, values: np.ndarray) -> Array:
        return cast(Array, PackedMatrix(values, self.dtype))

    @override
    def normals(self, seed: int, first_chain: int) -> Normals:
        return Normals(seed, first_chain, self.dtype)

    @override
    def batches(self, seed: int, chains: range, batch_size: int, n_rows: int) -> Batches:
        return Batches(seed, chains, batch_size, n_rows)
