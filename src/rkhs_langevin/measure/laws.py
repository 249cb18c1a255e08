"""Laws that draws can be compared with, Gaussians and weighted points, and the distances between them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import linalg, special

MAX_DENSE_MODES = 1024  # for anything that needs a full covariance, whose cost is cubic in the modes
GAUSSIAN_POINTS = 20_000  # give an expectation to under 1% of the quantity's sd
KOLMOGOROV_MODES = 64  # the leading ones, since each costs a sort of all the draws
KOLMOGOROV_LEVELS = np.linspace(0.02, 0.98, 49)  # every second percentile


@dataclass
class GaussianLaw:
    """A normal law, with mean (modes,) and covariance (modes, modes)."""

    mean: np.ndarray
    covariance: np.ndarray

    @property
    def variance(self) -> np.ndarray:
        """Of each mode."""
        return np.diag(self.covariance)

    def cdf(self, mode: int, values: np.ndarray) -> np.ndarray:
        """The distribution function of one mode."""
        return special.ndtr((values - self.mean[mode]) / np.sqrt(self.variance[mode]))

    def weighted_points(self) -> tuple[np.ndarray, np.ndarray]:
        """A sample, for expectations that have no closed form."""
        noise = np.random.default_rng(0).standard_normal((GAUSSIAN_POINTS, len(self.mean)))
        points = self.mean + noise @ _square_root(self.covariance)
        return points, _equal_weights(GAUSSIAN_POINTS)


@dataclass
class Cloud:
    """Points (points, modes) with weights that sum to 1: the cells of a grid, or the draws of a sampler."""

    points: np.ndarray
    weights: np.ndarray

    @classmethod
    def of_draws(cls, draws: np.ndarray) -> Self:
        """All of `draws` (..., modes), with equal weights."""
        points = draws.reshape(-1, draws.shape[-1]).astype(float)
        return cls(points, _equal_weights(len(points)))

    @cached_property
    def mean(self) -> np.ndarray:
        """Of each mode."""
        return self.weights @ self.points

    @cached_property
    def variance(self) -> np.ndarray:
        """Of each mode, without the cost of the covariance."""
        return self.weights @ (self.points - self.mean) ** 2

    @property
    def covariance(self) -> np.ndarray:
        """(modes, modes)."""
        centred = self.points - self.mean
        return centred.T * self.weights @ centred

    def cdf(self, mode: int, values: np.ndarray) -> np.ndarray:
        """The distribution function of one mode, interpolated with half of each point's mass on either side."""
        nodes, index = np.unique(self.points[:, mode], return_inverse=True)
        mass = np.bincount(index, self.weights)
        return np.interp(values, nodes, np.cumsum(mass) - mass / 2)

    def weighted_points(self) -> tuple[np.ndarray, np.ndarray]:
        """Its own, which give its expectations exactly."""
        return self.points, self.weights


Law = GaussianLaw | Cloud


def distances(sampled: Cloud, law: Law) -> dict[str, float]:
    """W₂; and the worst mode's error in its mean (in sd), variance (relative) and distribution function."""
    return {
        "wasserstein": wasserstein(sampled, law),
        "mean": float((np.abs(sampled.mean - law.mean) / np.sqrt(law.variance)).max()),
        "variance": float(np.abs(sampled.variance / law.variance - 1).max()),
        "kolmogorov": _kolmogorov(sampled, law),
    }


def wasserstein(first: Law, second: Law) -> float:
    """W₂ between the Gaussians with these means and covariances, which bounds the laws' own W₂ from below."""
    if len(first.mean) > MAX_DENSE_MODES:
        return float("nan")
    overlap = linalg.svdvals(_square_root(first.covariance) @ _square_root(second.covariance)).sum()
    from_covariances = first.variance.sum() + second.variance.sum() - 2 * overlap
    from_means = ((first.mean - second.mean) ** 2).sum()
    return float(np.sqrt(from_means + max(from_covariances, 0)))


def _kolmogorov(sampled: Cloud, law: Law) -> float:
    quantiles = np.quantile(sampled.points[:, :KOLMOGOROV_MODES], KOLMOGOROV_LEVELS, axis=0)
    errors = [law.cdf(mode, values) - KOLMOGOROV_LEVELS for mode, values in enumerate(quantiles.T)]
    return max(float(np.abs(error).max()) for error in errors)


def _equal_weights(count: int) -> np.ndarray:
    return np.full(count, 1 / count)


def _square_root(matrix: np.ndarray) -> np.ndarray:
    values, vectors = linalg.eigh(matrix)
    return vectors * np.sqrt(np.maximum(values, 0)) @ vectors.T
