"""The logistic loss."""

import numpy as np
from typing_extensions import override

from rkhs_langevin.backends.arrays import Array
from rkhs_langevin.backends.primitives import exp, log1p, sigmoid, where
from rkhs_langevin.likelihoods.loss import Likelihood


class Logistic(Likelihood):
    """log(1 + exp(−yu)), for labels ±1. Convex."""

    name = "logistic"
    convex = True
    target = "label"
    bounds = (1.0, 0.25)
    thrice_differentiable = True

    @staticmethod
    @override
    def value(u: Array, y: Array) -> Array:
        return where(y * u < 0, -y * u, 0.0) + log1p(exp(-abs(u)))

    @staticmethod
    @override
    def slope(u: Array, y: Array) -> Array:
        return -y * sigmoid(-y * u)

    @staticmethod
    @override
    def log_normaliser(y: np.ndarray) -> float | np.ndarray:
        return 0.0

    @override
    def draw(self, u: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return np.where(rng.logistic(size=u.shape) < u, 1.0, -1.0)
