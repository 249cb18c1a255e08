"""The squared loss."""

import math

import numpy as np
from typing_extensions import override

from rkhs_langevin.backends.arrays import Array
from rkhs_langevin.likelihoods.loss import Likelihood


class Squared(Likelihood):
    """r²/2, with r = u − y: normal noise of variance 1. Convex."""

    name = "squared"
    convex = True
    bounds = (math.inf, 1.0)
    thrice_differentiable = True

    @staticmethod
    @override
    def value(u: Array, y: Array) -> Array:
        return (u - y) * (u - y) / 2

    @staticmethod
    @override
    def slope(u: Array, y: Array) -> Array:
        return u - y

    @staticmethod
    @override
    def log_normaliser(y: np.ndarray) -> float | np.ndarray:
        return math.log(2 * math.pi) / 2

    @override
    def draw(self, u: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return u + rng.standard_normal(u.shape)
