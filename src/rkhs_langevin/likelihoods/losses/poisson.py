"""The Poisson loss."""

import math

import numpy as np
import scipy
from typing_extensions import override

from rkhs_langevin.backends.arrays import Array
from rkhs_langevin.backends.primitives import where
from rkhs_langevin.likelihoods.loss import LOG_RATE_CAP, Likelihood, capped_rate
from rkhs_langevin.likelihoods.tilted import TiltedDensity

RATE_POINTS = 200  # equally likely rates that a quantile averages over; more resolve finer levels, and cost more
QUANTILE_MARGIN = 10  # in sd and again in counts, above the largest rate: no quantile lies beyond
LARGEST_COUNT = 2**52  # float64 still holds the sum of two such counts exactly, which bisection needs


class Poisson(Likelihood):
    """exp(u) − yu, for counts. Convex.

    Above a log-rate of 60 it continues along its tangent, so that it cannot overflow.
    """

    name = "poisson"
    convex = True
    target = "count"
    bounds = (math.inf, math.inf)
    thrice_differentiable = True

    @staticmethod
    @override
    def value(u: Array, y: Array) -> Array:
        return capped_rate(u) * (1 + where(u > LOG_RATE_CAP, u - LOG_RATE_CAP, 0.0)) - y * u

    @staticmethod
    @override
    def slope(u: Array, y: Array) -> Array:
        return capped_rate(u) - y

    @staticmethod
    @override
    def log_normaliser(y: np.ndarray) -> float | np.ndarray:
        return scipy.special.gammaln(y + 1)

    @override
    def draw(self, u: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return rng.poisson(self.response(u)).astype(float)

    @override
    def tilted_mode(self, density: TiltedDensity) -> np.ndarray:
        # ℓ″ is the rate, which has no bound but falls with u. So start above the mode, which is between these two.
        start = np.maximum(density.mean, np.log(density.y + 0.5))
        return density.newton_mode(start, curvature_bound=capped_rate)


def marginal_moments(mean: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and standard deviation of a count whose log-rate is Gaussian."""
    rate = np.exp(mean + variance / 2)
    return rate, np.sqrt(rate + rate**2 * np.expm1(variance))


def marginal_quantile(level: float, mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """The least count with a probability of `level` at or below it, for a Gaussian log-rate. Found by bisection."""
    normals = scipy.special.ndtri((np.arange(RATE_POINTS) + 0.5) / RATE_POINTS)
    rates = capped_rate(mean + np.sqrt(variance) * normals[:, None])
    largest = rates[-1]
    low = np.full(len(mean), -1.0)
    high = np.ceil(largest + QUANTILE_MARGIN * np.sqrt(largest) + QUANTILE_MARGIN).clip(max=LARGEST_COUNT)
    while (high - low > 1).any():
        middle = np.ceil((low + high) / 2)
        too_low = scipy.special.pdtr(middle, rates).mean(0) < level
        low = np.where(too_low, middle, low)
        high = np.where(too_low, high, middle)
    return high
