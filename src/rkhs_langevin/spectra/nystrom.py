"""`rl.nystrom`: eigenpairs of any kernel under the data's own measure, from some rows taken as landmarks."""

from contextlib import AbstractContextManager, nullcontext
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from rkhs_langevin.backends.threads import thread_limit
from rkhs_langevin.errors import InputError
from rkhs_langevin.limits import MAX_LANDMARKS, MAX_MODES
from rkhs_langevin.spectra.eigenpairs import eigenpairs
from rkhs_langevin.spectra.kernels import CovarianceFunction
from rkhs_langevin.spectra.landmark_basis import LandmarkBasis
from rkhs_langevin.spectra.precomputed import PrecomputedBasis
from rkhs_langevin.spectra.spectrum import Spectrum, as_inputs
from rkhs_langevin.validation import finite_array, whole

DEFAULT_LANDMARKS = 1000  # more give truer eigenpairs, at a cost that grows as their cube
LANDMARKS_PER_MODE = 2  # at least, by default, since a Gram matrix's last eigenpairs are the least accurate
THREADED_LANDMARKS = 1000  # BLAS threads pay only on large matrices


def nystrom(
    kernel: CovarianceFunction | ArrayLike,
    inputs: ArrayLike | None = None,
    n_modes: int | None = None,
    *,
    n_landmarks: int | None = None,
    seed: int = 0,
) -> Spectrum:
    """The largest eigenpairs of any kernel under the data's own measure, by Nyström's method.

    `nystrom(K, n_modes=20)`, or `nystrom(K, 20)`, takes a precomputed matrix K. Its spectrum takes kernel values in
    place of inputs: `features(K)` for those rows, and `features(K_new)` for new ones, with K_new (new rows, rows).
    After `nystrom(K, inputs, 20)` it also takes any of those `inputs`.

    Args:
        kernel: A `kernels.Matern`, `kernels.RBF` or `kernels.Linear`; any function k(a, b) from points (n, dimension)
            and (m, dimension) to a matrix (n, m); or the precomputed matrix (rows, rows).
        inputs: (rows, dimension), or (rows,) for a single input. A precomputed matrix needs none.
        n_modes: The most eigenpairs to keep, which must be given. A singular Gram matrix gives fewer.
        n_landmarks: How many random rows the eigenpairs come from: by default 1,000, or 2·n_modes if that is more. If
            there are fewer rows, all are used.
        seed: For the choice of those rows.

    Returns:
        The eigenpairs, largest first. Each basis function has a mean square of 1 over the landmarks.

    Raises:
        InputError: If the Gram matrix is not symmetric and positive semi-definite.
    """
    if n_modes is None and not callable(kernel) and isinstance(inputs, Integral):  # called as nystrom(K, n_modes)
        n_modes = int(inputs)
        inputs = None
    n_modes = whole("n_modes", n_modes, 1, MAX_MODES)
    if n_landmarks is None:
        n_landmarks = max(DEFAULT_LANDMARKS, LANDMARKS_PER_MODE * n_modes)
    if callable(kernel):
        return _from_function(kernel, inputs, n_modes, n_landmarks, seed)
    return _from_matrix(kernel, inputs, n_modes, n_landmarks, seed)


def _from_function(
    kernel: CovarianceFunction, inputs: ArrayLike | None, n_modes: int, n_landmarks: int, seed: int
) -> Spectrum:
    if inputs is None:
        raise InputError("a kernel function needs the inputs to evaluate it at")
    points = as_inputs(inputs)
    landmarks = points[_landmark_rows(len(points), n_landmarks, seed)]
    count = len(landmarks)
    with _threads_for(count):
        gram = finite_array("the kernel's Gram matrix", kernel(landmarks, landmarks), (count, count))
        eigenvalues, coefficients = _leading_modes(gram, n_modes)
    basis = LandmarkBasis(kernel, landmarks, coefficients)
    return Spectrum(eigenvalues, basis, dimension=points.shape[1], trace=_mean_variance(gram))


def _from_matrix(kernel: ArrayLike, inputs: ArrayLike | None, n_modes: int, n_landmarks: int, seed: int) -> Spectrum:
    matrix = finite_array("a precomputed kernel", kernel, (None, None))
    n_rows = len(matrix)
    if matrix.shape[1] != n_rows:
        raise InputError(f"a precomputed kernel must be square, and this has shape {matrix.shape}")
    points = None if inputs is None else as_inputs(inputs)
    if points is not None and len(points) != n_rows:
        raise InputError(f"the precomputed kernel has {n_rows} rows, and inputs has {len(points)}")
    rows = _landmark_rows(n_rows, n_landmarks, seed)
    gram = matrix[np.ix_(rows, rows)]
    with _threads_for(len(rows)):
        eigenvalues, coefficients = _leading_modes(gram, n_modes)
    basis = PrecomputedBasis(rows, coefficients, n_rows)
    if points is not None:
        basis = basis.with_inputs(points, matrix)
    return Spectrum(eigenvalues, basis, dimension=None, trace=_mean_variance(gram))


def _landmark_rows(n_rows: int, n_landmarks: int, seed: int) -> np.ndarray:
    count = whole("n_landmarks", min(n_landmarks, n_rows), 1, MAX_LANDMARKS)
    if count == n_rows:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(seed).choice(n_rows, count, replace=False))


def _threads_for(n_landmarks: int) -> AbstractContextManager[None]:
    """Holds BLAS to one thread for a small Gram matrix."""
    return thread_limit(None) if n_landmarks < THREADED_LANDMARKS else nullcontext()


def _leading_modes(gram: np.ndarray, n_modes: int) -> tuple[np.ndarray, np.ndarray]:
    """Eigenvalues under the landmarks' measure, and the coefficients that give each fₖ a mean square of 1."""
    values, vectors = eigenpairs(gram, "the kernel")
    values = values[:n_modes]
    coefficients = vectors[:, :n_modes] * (np.sqrt(len(gram)) / values)
    return values / len(gram), coefficients


def _mean_variance(gram: np.ndarray) -> float:
    """It is the sum of all the eigenvalues under the landmarks' measure."""
    return float(np.trace(gram)) / len(gram)
