"""The basins of a target, as a mixture of Gaussians that approximates it."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from rkhs_langevin.inference.hmc.metric import Metric

NEGLECTED = 0.1  # of its estimated weight: a basin with fewer draws is missed, however rough that estimate is


class Basin(NamedTuple):
    """A Gaussian about a minimum, with the precision metric / scale²."""

    centre: np.ndarray
    metric: Metric
    scale: float
    log_weight: float


@dataclass(frozen=True)
class Basins:
    """The fields of each `Basin`, stacked. Metrics of lower rank are padded with directions of no curvature."""

    centres: np.ndarray  # (basins, modes)
    bases: np.ndarray  # (basins, rank, modes)
    curvatures: np.ndarray  # (basins, rank)
    scales: np.ndarray
    weights: np.ndarray  # estimates, which add up to 1

    @classmethod
    def of(cls, basins: list[Basin]) -> Self:
        """From a list of them."""
        centres, metrics, scales, log_weights = zip(*basins, strict=True)
        rank = max(len(metric.curvatures) for metric in metrics)
        bases = np.zeros((len(basins), rank, len(centres[0])))
        curvatures = np.zeros((len(basins), rank))
        for index, metric in enumerate(metrics):
            bases[index, : len(metric.basis)] = metric.basis
            curvatures[index, : len(metric.basis)] = metric.curvatures
        return cls(np.array(centres), bases, curvatures, np.array(scales), special.softmax(log_weights) + 1e-300)

    def __len__(self) -> int:
        return len(self.centres)

    @property
    def log_volumes(self) -> np.ndarray:
        """Half the log determinant of each covariance."""
        return self.centres.shape[1] * np.log(self.scales) - np.log1p(self.curvatures).sum(1) / 2

    @property
    def chances(self) -> np.ndarray:
        """With which to try each. They are flatter than the weights, which are only estimates."""
        return np.sqrt(self.weights) / np.sqrt(self.weights).sum()

    def power(self, rows: np.ndarray, exponent: float) -> np.ndarray:
        """`rows` (basins or 1, points, modes) times a power of each basin's precision."""
        gains = (1 + self.curvatures[:, None]) ** exponent - 1
        return (rows + (rows @ self.bases.mT * gains) @ self.bases) * self.scales[:, None, None] ** (-2 * exponent)

    def locate(self, v: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The likeliest basin of each point, and the point in that one's standard coordinates."""
        standard = self.power(v - self.centres[:, None], 0.5)
        log_heights = np.log(self.weights) - self.log_volumes
        index = np.argmax(log_heights[:, None] - np.vecdot(standard, standard) / 2, axis=0)
        return index, standard[index, np.arange(len(v))]

    def likeliest(self, v: np.ndarray) -> np.ndarray:
        """The basin of each point, as `locate` finds it."""
        return self.locate(v)[0]

    def nearest(self, v: np.ndarray) -> np.ndarray:
        """The basin of each point by plain distance, which a poor Gaussian cannot mislead."""
        return np.argmin(np.vecdot(self.centres, self.centres) / 2 - v @ self.centres.T, axis=1)

    def within(self, index: np.ndarray, rows: np.ndarray, exponent: float) -> np.ndarray:
        """Each of `rows` times a power of the precision of the basin that `index` gives it."""
        return self.power(rows[None], exponent)[index, np.arange(len(rows))]

    def points(self, index: np.ndarray, standard: np.ndarray) -> np.ndarray:
        """The inverse of `locate`."""
        return self.centres[index] + self.within(index, standard, -0.5)

    def mean_hessian(self, directions: np.ndarray) -> np.ndarray:
        """The Hessian of βL, averaged by weight, as an `Operator`.

        A scale under 1 comes from a direction that only looked flat, as along a ring. It narrows only such directions.
        """
        curved = (directions @ self.bases.mT * self.curvatures[:, None]) @ self.bases
        by_curvature = np.tensordot(self.weights / np.maximum(self.scales, 1) ** 2, curved, 1)
        return by_curvature + (self.weights @ self.scales**-2 - 1) * directions

    def missed_weight(self, v: np.ndarray) -> float:
        """Of the basins that these draws neglect, whether they are assigned by likelihood or by distance."""
        visits = np.max([np.bincount(index, minlength=len(self)) for index in (self.likeliest(v), self.nearest(v))], 0)
        # A basin in which fewer than a few draws are expected tells nothing.
        return float(self.weights[visits + 1 < NEGLECTED * self.weights * len(v)].sum())
