"""Nyström's method: eigenpairs of any kernel under the data's own measure."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg

from rkhs_langevin.backends.arrays import Array, namespace
from rkhs_langevin.backends.base import Backend
from rkhs_langevin.backends.cpu.backend import NumpyBackend
from rkhs_langevin.backends.cpu.products import GROUP, PackedMatrix
from rkhs_langevin.backends.threads import in_shares, thread_limit
from rkhs_langevin.errors import InputError
from rkhs_langevin.limits import MAX_LANDMARKS, MAX_MODES
from rkhs_langevin.spectra.precomputed import PrecomputedBasis
from rkhs_langevin.spectra.spectrum import Spectrum, as_inputs
from rkhs_langevin.validation import finite_array, whole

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
    def _packed(self) -> PackedMatrix:
        return PackedMatrix(self.coefficients, np.dtype(float))

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        out = np.empty((len(inputs), self.coefficients.shape[1]))
        coefficients = self._packed  # packed here, and not by each thread
        rows = max(GROUP, BLOCK_ENTRIES // len(self.landmarks))

        def fill(share: slice) -> None:
            for start in range(share.start, share.stop, rows):
                block = slice(start, min(start + rows, share.stop))
                out[block] = np.asarray(self.kernel(inputs[block], self.landmarks)) @ coefficients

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
        return {name: value for name, value in vars(self).items() if name != "_packed"}  # packed for this processor


def eigenpairs(matrix: np.ndarray, what: str) -> tuple[np.ndarray, np.ndarray]:
    """Eigenvalues in decreasing order with eigenvectors as columns, without those that rounding decides."""
    # A matrix computed in float32 is symmetric and definite only to about seven digits.
    single = matrix.dtype == np.float32
    asymmetry = 1e-5 if single else 1e-8
    negativity = 1e-4 if single else 1e-6
    if not np.allclose(matrix, matrix.T, rtol=0, atol=asymmetry * np.abs(matrix).max()):
        raise InputError(f"{what} is not symmetric")
    values, vectors = linalg.eigh(matrix.astype(float), driver="evd")
    if values[-1] <= 0 or values[0] < -negativity * values[-1]:
        raise InputError(
            f"{what} is not positive semi-definite: its eigenvalues run from {values[0]:.3g} to {values[-1]:.3g}"
        )
    kept = values > max(1e-13 * values[-1], -10 * values[0])
    return values[kept][::-1], vectors[:, kept][:, ::-1]


def nystrom(
    kernel: Kernel | ArrayLike,
    inputs: Any = None,
    n_modes: int | None = None,
    *,
    n_landmarks: int | None = None,
    seed: int = 0,
) -> Spectrum:
    """Up to `n_modes` eigenpairs, from `n_landmarks` random rows: by default 1,000, or 2·n_modes if more.

    `kernel` is a function k(a, b) of the `inputs`, or the precomputed matrix (rows, rows), which needs no inputs.
    The features of new rows then come from their kernel values against those rows, (new rows, rows).
    """
    if n_modes is None and not callable(kernel) and isinstance(inputs, Integral):
        return nystrom(kernel, None, int(inputs), n_landmarks=n_landmarks, seed=seed)
    n_modes = whole("n_modes", n_modes, 1, MAX_MODES)
    wanted = max(1000, 2 * n_modes) if n_landmarks is None else n_landmarks
    if not callable(kernel):
        return _from_matrix(kernel, inputs, n_modes, wanted, seed)
    if inputs is None:
        raise InputError("a kernel function needs the inputs to evaluate it at")
    points = as_inputs(inputs)
    landmarks = points[_landmark_rows(len(points), wanted, seed)]
    count = len(landmarks)
    with _threads_for(count):
        gram = finite_array("the kernel's Gram matrix", kernel(landmarks, landmarks), (count, count))
        eigenvalues, coefficients = _leading_modes(gram, n_modes)
    basis = LandmarkBasis(kernel, landmarks, coefficients)
    return Spectrum(eigenvalues, basis, points.shape[1], float(np.trace(gram)) / count)


def _from_matrix(kernel: ArrayLike, inputs: Any, n_modes: int, wanted: int, seed: int) -> Spectrum:
    matrix = finite_array("a precomputed kernel", kernel, (None, None))
    n_rows = len(matrix)
    if matrix.shape[1] != n_rows:
        raise InputError(f"a precomputed kernel must be square, and this has shape {matrix.shape}")
    points = None if inputs is None else as_inputs(inputs)
    if points is not None and len(points) != n_rows:
        raise InputError(f"the precomputed kernel has {n_rows} rows, and inputs has {len(points)}")
    rows = _landmark_rows(n_rows, wanted, seed)
    gram = matrix[np.ix_(rows, rows)]
    with _threads_for(len(rows)):
        eigenvalues, coefficients = _leading_modes(gram, n_modes)
    basis = PrecomputedBasis(rows, coefficients, n_rows)
    if points is not None:
        basis = basis.knowing(points, matrix)
    return Spectrum(eigenvalues, basis, None, float(np.trace(gram)) / len(rows))


def _landmark_rows(n_rows: int, wanted: int, seed: int) -> np.ndarray:
    count = whole("n_landmarks", min(wanted, n_rows), 1, MAX_LANDMARKS)
    if count == n_rows:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(seed).choice(n_rows, count, replace=False))


def _threads_for(n_landmarks: int) -> AbstractContextManager[Any]:
    return thread_limit(None) if n_landmarks < 1000 else nullcontext()  # BLAS threads pay only on large matrices


def _leading_modes(gram: np.ndarray, n_modes: int) -> tuple[np.ndarray, np.ndarray]:
    """Eigenvalues under the landmarks' measure, and the coefficients that give each fₖ a mean square of 1."""
    values, vectors = eigenpairs(gram, "the kernel")
    values = values[:n_modes]
    return values / len(gram), vectors[:, :n_modes] * (np.sqrt(len(gram)) / values)
