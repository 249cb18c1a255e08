"""Gaussian noise, made independent and of variance 1 by a whitener: a matrix W with WᵀW the noise's precision."""

from contextlib import suppress

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg

from rkhs_langevin.bayesian.arguments import number_or_vector
from rkhs_langevin.errors import InputError
from rkhs_langevin.validation import finite_array

NOISE_ASYMMETRY = 1e-10  # of the largest entry: room for rounding where an entry should be zero


def whitener_for(noise_covariance: ArrayLike, n_observations: int) -> np.ndarray:
    """W; or only its diagonal, if the covariance is given as variances."""
    if np.ndim(noise_covariance) < 2:
        variances = number_or_vector("noise_covariance", noise_covariance, n_observations)
        if variances.min() <= 0:
            raise InputError("noise_covariance must be positive")
        return variances**-0.5
    matrix = finite_array("noise_covariance", noise_covariance, (n_observations, n_observations))
    if np.allclose(matrix, matrix.T, atol=NOISE_ASYMMETRY * np.abs(matrix).max()):
        with suppress(np.linalg.LinAlgError):
            factor = linalg.cholesky(matrix, lower=True)
            return linalg.solve_triangular(factor, np.eye(n_observations), lower=True)
    raise InputError("noise_covariance must be symmetric and positive definite")


def whiten(whitener: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """W times each of `rows`, (..., observations)."""
    return rows * whitener if whitener.ndim == 1 else rows @ whitener.T
