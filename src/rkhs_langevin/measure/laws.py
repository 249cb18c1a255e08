"""Laws that draws can be compared with: Gaussians, and weighted points."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg, special

MAX_DENSE_MODES = 1024  # for anything that needs a full covariance


@dataclass
class Gaussian:
    mean: np.ndarray
    covariance: np.ndarray

    @property
    def variance(self) -> np.ndarray:
        return np.diag(self.covariance)

    def cdf(self, mode: int, values: np.ndarray) -> np.ndarray:
        return special.ndtr((values - self.mean[mode]) / np.sqrt(self.variance[mode]))

    def weighted_points(self) -> tuple[np.ndarray, np.ndarray]:
        """A sample, for expectations that have no closed form."""
        noise = np.random.default_rng(0).standard_normal((20_000, len(self.mean)))
        return self.mean + noise @ _root(self.covariance), np.full(len(noise), 1 / len(noise))


@dataclass
class Cloud:
    """Points with weights: the cells of a grid, or the draws of an exact sampler."""

    points: np.ndarray
    weights: np.ndarray

    @classmethod
    def of_draws(cls, draws: np.ndarray) -> "Cloud":
        points = draws.reshape(-1, draws.shape[-1]).astype(float)
        return cls(points, np.full(len(points), 1 / len(points)))

    @cached_property
    def mean(self) -> np.ndarray:
        return self.weights @ self.points

    @cached_property
    def variance(self) -> np.ndarray:
        return self.weights @ (self.points - self.mean) ** 2

    @property
    def covariance(self) -> np.ndarray:
        return (self.points - self.mean).T * self.weights @ (self.points - self.mean)

    def cdf(self, mode: int, values: np.ndarray) -> np.ndarray:
        nodes, index = np.unique(self.points[:, mode], return_inverse=True)
        mass = np.bincount(index, self.weights)
        return np.interp(values, nodes, np.cumsum(mass) - mass / 2)

    def weighted_points(self) -> tuple[np.ndarray, np.ndarray]:
        return self.points, self.weights


Law = Gaussian | Cloud


def _root(matrix: np.ndarray) -> np.ndarray:
    values, vectors = linalg.eigh(matrix)
    return vectors * np.sqrt(np.maximum(values, 0)) @ vectors.T


def wasserstein(first: Law, second: Law) -> float:
    """W₂ between the Gaussians with these means and covariances, which bounds the laws' own W₂ from below."""
    if len(first.mean) > MAX_DENSE_MODES:
        return float("nan")
    overlap = linalg.svdvals(_root(first.covariance) @ _root(second.covariance)).sum()
    spread = first.variance.sum() + second.variance.sum() - 2 * overlap
    return float(np.sqrt(((first.mean - second.mean) ** 2).sum() + max(spread, 0)))


def distances(sampled: Cloud, law: Law) -> dict[str, float]:
    """W₂; and the worst mode's error in its mean (in sd), variance (relative) and distribution function."""
    levels = np.linspace(0.02, 0.98, 49)
    quantiles = np.quantile(sampled.points[:, :64], levels, axis=0)
    return {
        "wasserstein": wasserstein(sampled, law),
        "mean": float((np.abs(sampled.mean - law.mean) / np.sqrt(law.variance)).max()),
        "variance": float(np.abs(sampled.variance / law.variance - 1).max()),
        "kolmogorov": max(float(np.abs(law.cdf(mode, at) - levels).max()) for mode, at in enumerate(quantiles.T)),
    }
