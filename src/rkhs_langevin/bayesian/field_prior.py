"""A Gaussian prior on a field, expanded in the eigenvectors of its covariance."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from rkhs_langevin.bayesian.arguments import number_or_vector
from rkhs_langevin.errors import InputError
from rkhs_langevin.limits import MAX_MODES
from rkhs_langevin.spectra.eigenpairs import eigenpairs
from rkhs_langevin.spectra.kernels import CovarianceFunction
from rkhs_langevin.spectra.spectrum import Spectrum
from rkhs_langevin.validation import finite_array, whole

PriorCovariance = CovarianceFunction | Spectrum | tuple[ArrayLike, ArrayLike] | ArrayLike


@dataclass(frozen=True, eq=False)
class FieldPrior:
    """field = mean + Σₖ xₖ vectorₖ, where the xₖ are independent and have the eigenvalues as their variances."""

    mean: np.ndarray  # (points,)
    eigenvalues: np.ndarray  # (modes,), in decreasing order
    vectors: np.ndarray  # (points, modes)

    @classmethod
    def checked(
        cls, mean: ArrayLike, covariance: PriorCovariance, grid: np.ndarray | None, n_modes: int | None
    ) -> Self:
        """The prior from a user's arguments, with its `n_modes` largest modes, or all."""
        eigenvalues, vectors = _eigenpairs_of(covariance, grid)
        kept = np.argsort(-eigenvalues, kind="stable")
        if n_modes is not None:
            kept = kept[: whole("n_modes", n_modes, 1, MAX_MODES)]
        return cls(number_or_vector("prior_mean", mean, len(vectors)), eigenvalues[kept], vectors[:, kept])

    def field(self, x: np.ndarray) -> np.ndarray:
        """The fields (..., points) of coefficients (..., modes)."""
        return self.mean + x @ self.vectors.T


def _eigenpairs_of(covariance: PriorCovariance, grid: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    n_points = None if grid is None else len(grid)
    if isinstance(covariance, tuple):
        eigenvalues = finite_array("the prior's eigenvalues", covariance[0], (None,))
        vectors = finite_array("the prior's eigenvectors", covariance[1], (n_points, len(eigenvalues)))
        return eigenvalues, vectors
    if isinstance(covariance, Spectrum):
        return covariance.eigenvalues, covariance.features(_required(grid))
    if callable(covariance):
        points = _required(grid)
        covariance = covariance(points, points)
    if n_points is None:
        n_points = len(np.atleast_1d(covariance))
    matrix = finite_array("prior_covariance", covariance, (n_points, n_points))
    return eigenpairs(matrix, "prior_covariance")


def _required(grid: np.ndarray | None) -> np.ndarray:
    if grid is None:
        raise InputError("a kernel or spectrum as prior_covariance needs the grid's points")
    return grid
