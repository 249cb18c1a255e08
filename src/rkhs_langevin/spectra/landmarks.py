"""Nyström's method: eigenpairs of any kernel under the data's own measure."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg

from rkhs_langevin.backends.base import Backend, NumpyBackend
from rkhs_langevin.backends.primitives import Array, namespace
from rkhs_langevin.backends.products import GROUP, multiply, pack
from rkhs_langevin.backends.threads import in_shares, thread_limit
from rkhs_langevin.checks import finite_array, whole
from rkhs_langevin.errors import InputError
from rkhs_langevin.limits import MAX_LANDMARKS, MAX_MODES
from rkhs_langevin.spectra.spectrum import Spectrum, as_inputs

Kernel = Callable[[np.ndarray, np.ndarray], np.ndarray]
BLOCK_ENTRIES = 2**17  # of the kernel matrix at a time, to stay in cache
DEVICE_BLOCK_ENTRIES = 2**24  # the same on a GPU: enough to fill it, in about a gigabyte


@dataclass(frozen=True, eq=False)
class LandmarkBasis:
    """fₖ(z) = Σⱼ k(z, landmarkⱼ) coefficients[j, k]."""

    kernel: Kernel
    landmarks: np.ndarray
    coefficients: np.ndarray

    @cached_property
    def _panels(self) -> np.ndarray:
        return pack(self.coefficients, float)

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        out, panels = np.empty((len(inputs), self.coefficients.shape[1])), self._panels
        rows = max(GROUP, BLOCK_ENTRIES // len(self.landmarks))

        def fill(share: slice) -> None:
            for start in range(share.start, share.stop, rows):
                block = slice(start, min(start + rows, share.stop))
                out[block] = multiply(self.kernel(inputs[block], self.landmarks), panels, out.shape[1])

        with thread_limit(None):
            in_shares(fill, len(inputs), len(inputs) * len(self.landmarks) * (out.shape[1] + 200))
        return out

    def on(self, backend: Backend) -> Callable[[np.ndarray], Array]:
        """This basis with its values computed and left on the backend's device. The kernel must take its arrays."""
        if isinstance(backend, NumpyBackend):
            return self
        landmarks = backend.put(self.landmarks)
        coefficients = backend.matrix(self.coefficients)
        rows = max(1, DEVICE_BLOCK_ENTRIES // len(landmarks))

        def values(inputs: np.ndarray) -> Array:
            blocks = backend.put(inputs).split(rows)
            return namespace(landmarks).concatenate([self.kernel(block, landmarks) @ coefficients for block in blocks])

        return values

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_panels"}  # packed for this processor


def eigenpairs(matrix: np.ndarray, what: str) -> tuple[np.ndarray, np.ndarray]:
    """Eigenvalues in decreasing order with eigenvectors as columns, without those that rounding decides."""
    if not np.allclose(matrix, matrix.T, rtol=0, atol=1e-8 * np.abs(matrix).max()):
        raise InputError(f"{what} is not symmetric")
    values, vectors = linalg.eigh(matrix.astype(float), driver="evd")
    if values[-1] <= 0 or values[0] < -1e-6 * values[-1]:
        raise InputError(
            f"{what} is not positive semi-definite: its eigenvalues run from {values[0]:.3g} to {values[-1]:.3g}"
        )
    kept = values > max(1e-13 * values[-1], -10 * values[0])
    return values[kept][::-1], vectors[:, kept][:, ::-1]


def nystrom(kernel: Kernel, inputs: Any, n_modes: int, *, n_landmarks: int | None = None, seed: int = 0) -> Spectrum:
    """Up to `n_modes` eigenpairs, from `n_landmarks` random rows: by default 1,000, or 2·n_modes if more."""
    landmarks = as_inputs(inputs)
    wanted = max(1000, 2 * whole("n_modes", n_modes, 1, MAX_MODES)) if n_landmarks is None else n_landmarks
    count = whole("n_landmarks", min(wanted, len(landmarks)), 1, MAX_LANDMARKS)
    if count < len(landmarks):
        landmarks = landmarks[np.sort(np.random.default_rng(seed).choice(len(landmarks), count, replace=False))]
    with thread_limit(None) if count < 1000 else nullcontext():  # BLAS threads pay only on large matrices
        gram = finite_array("the kernel's Gram matrix", kernel(landmarks, landmarks), (count, count))
        values, vectors = eigenpairs(gram, "the kernel")
    values, vectors = values[:n_modes], vectors[:, :n_modes]
    basis = LandmarkBasis(kernel, landmarks.copy(), vectors * (np.sqrt(count) / values))
    return Spectrum(values / count, basis, landmarks.shape[1], float(np.trace(gram)) / count)
