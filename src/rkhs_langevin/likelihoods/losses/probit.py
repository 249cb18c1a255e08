"""The probit loss."""

import math

import numpy as np
import scipy
from typing_extensions import override

from rkhs_langevin.backends.arrays import Array
from rkhs_langevin.backends.primitives import erfcx, exp, formula, log, log1p, where
from rkhs_langevin.likelihoods.loss import Likelihood


@formula
def normal_tail(z: Array) -> tuple[Array, Array]:
    """The standard normal density at z, and Mills' ratio: the mass beyond |z|, divided by that density."""
    density = exp(-z * z / 2) / math.sqrt(2 * math.pi)
    return density, erfcx(abs(z) / math.sqrt(2)) * math.sqrt(math.pi / 2)


class Probit(Likelihood):
    """−log Φ(yu), for labels ±1, with Φ the normal distribution function. Convex."""

    name = "probit"
    convex = True
    target = "label"
    bounds = (math.inf, 1.0)
    thrice_differentiable = True

    @staticmethod
    @override
    def value(u: Array, y: Array) -> Array:
        density, ratio = normal_tail(u)
        return where(y * u < 0, u * u / 2 - log(ratio / math.sqrt(2 * math.pi)), -log1p(-density * ratio))

    @staticmethod
    @override
    def slope(u: Array, y: Array) -> Array:
        density, ratio = normal_tail(u)
        return -y * where(y * u < 0, 1 / ratio, density / (1 - density * ratio))

    @staticmethod
    @override
    def log_normaliser(y: np.ndarray) -> float | np.ndarray:
        return 0.0

    @override
    def response(self, u: np.ndarray) -> np.ndarray:
        return scipy.special.ndtr(u)

    @override
    def draw(self, u: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return np.where(rng.standard_normal(u.shape) < u, 1.0, -1.0)
