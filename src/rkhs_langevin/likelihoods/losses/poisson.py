"""The Poisson loss."""

import math

import numpy as np
import scipy
from typing_extensions import override

from rkhs_langevin.backends.arrays import Array
from rkhs_langevin.backends.primitives import where
from rkhs_langevin.likelihoods.loss import LOG_RATE_CAP, Likelihood, capped_rate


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
