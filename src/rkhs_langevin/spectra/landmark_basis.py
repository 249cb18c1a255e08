"""The Nyström basis of a kernel that can be evaluated anywhere."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rkhs_langevin.backends.arrays import Array, namespace
from rkhs_langevin.backends.base import Backend
from rkhs_langevin.backends.cpu.backend import NumpyBackend
from rkhs_langevin.backends.cpu.products import GROUP_CHAINS, PackedMatrix
from rkhs_langevin.backends.threads import in_shares, thread_limit
from rkhs_langevin.spectra.kernels import CovarianceFunction

BLOCK_ENTRIES = 2**17  # of the kernel matrix at a time, to stay in cache
DEVICE_BLOCK_ENTRIES = 2**24  # the same on a GPU: enough to fill it, in about a gigabyte
WORK_PER_ENTRY = 200  # one value of the kernel is reckoned as this many multiply-adds, in choosing how many threads


@dataclass(frozen=True, eq=False)
class LandmarkBasis:
    """fₖ(z) = Σⱼ k(z, landmarkⱼ) coefficients[j, k]."""

    kernel: CovarianceFunction
    landmarks: np.ndarray
    coefficients: np.ndarray

    @cached_property
    def _packed(self) -> PackedMatrix:
        return PackedMatrix(self.coefficients, np.dtype(float))

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        """fₖ(zᵢ), (rows, modes)."""
        n_landmarks = len(self.landmarks)
        n_modes = self.coefficients.shape[1]
        values = np.empty((len(inputs), n_modes))
        coefficients = self._packed  # packed here, and not by each thread
        block_rows = max(GROUP_CHAINS, BLOCK_ENTRIES // n_landmarks)

        def fill(share: slice) -> None:
            for start in range(share.start, share.stop, block_rows):
                block = slice(start, min(start + block_rows, share.stop))
                values[block] = np.asarray(self.kernel(inputs[block], self.landmarks)) @ coefficients

        work = len(inputs) * n_landmarks * (n_modes + WORK_PER_ENTRY)
        with thread_limit(None):
            in_shares(fill, len(inputs), work)
        return values

    def on(self, backend: Backend) -> Callable[[np.ndarray], Array]:
        """This basis with its values computed and left on the backend's device. The kernel must take its arrays."""
        if isinstance(backend, NumpyBackend):
            return self
        landmarks = backend.put(self.landmarks)
        coefficients = backend.matrix(self.coefficients)
        block_rows = max(1, DEVICE_BLOCK_ENTRIES // len(landmarks))
        torch = namespace(landmarks)

        def values(inputs: np.ndarray) -> Array:
            blocks = torch.split(backend.put(inputs), block_rows)
            return torch.concatenate([self.kernel(block, landmarks) @ coefficients for block in blocks])

        return values

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_packed"}  # packed for this processor
