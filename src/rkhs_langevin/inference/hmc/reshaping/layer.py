"""What a change of coordinates is, and the points that one is fitted to."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import linalg

RIDGE = 1e-10  # keeps a covariance of unit scale invertible


class Image(NamedTuple):
    """Where a layer takes points."""

    v: np.ndarray
    log_volume: np.ndarray  # log |det ∂v/∂z|
    pull_back: Callable[[np.ndarray], np.ndarray]  # from the gradient of an energy U(v) to that of U − log_volume in z


class Visits(NamedTuple):
    """Points that chains have visited, and the whole energy's gradient at each. Both are (points, modes)."""

    v: np.ndarray
    gradient: np.ndarray

    def roughness(self) -> float:
        """How far the gradient is from linear in the point: 0 on a Gaussian, however little of it was explored.

        It adds up 1/ρ − 1 over their canonical correlations ρ. Each is about the further steps that a direction needs.
        """
        cosines = _orthonormal(self.v).T @ _orthonormal(self.gradient)
        if not np.isfinite(cosines).all():
            return np.inf
        correlations = linalg.svdvals(cosines)
        return float((1 / np.maximum(correlations, RIDGE) - 1).sum())


class Layer(ABC):
    """A smooth, invertible map from z to v. Each is a dataclass of arrays, which a checkpoint can keep."""

    @abstractmethod
    def forward(self, z: np.ndarray) -> Image:
        """For each row of `z`."""

    @abstractmethod
    def inverse(self, v: np.ndarray) -> np.ndarray:
        """z for each row of `v`."""

    def pulled_back(self, visits: Visits) -> Visits:
        """The same visits, as chains that moved in z would have seen them."""
        z = self.inverse(visits.v)
        return Visits(z, self.forward(z).pull_back(visits.gradient))


def standardised(columns: np.ndarray) -> np.ndarray:
    """Each with mean 0 and variance 1, unless it is constant."""
    centred = columns - columns.mean(0)
    return centred / (centred.std(0) + 1e-300)


def _orthonormal(columns: np.ndarray) -> np.ndarray:
    return linalg.qr(standardised(columns), mode="economic", check_finite=False)[0]
