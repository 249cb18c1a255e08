"""The Cauchy likelihood."""

from dataclasses import dataclass

import numpy as np
from typing_extensions import override

from rkhs_langevin.backends.arrays import Array
from rkhs_langevin.backends.primitives import log1p
from rkhs_langevin.likelihoods.loss import Likelihood


@dataclass(frozen=True)
class Cauchy(Likelihood):
    """log(1 + r²/c²), with r = u − y: noise with tails so heavy that it has no mean. u is its median.

    Args:
        scale: c, the noise's half width at half height.
    """

    scale: float = 1.0

    name = "cauchy"
    thrice_differentiable = True

    @property
    @override
    def bounds(self) -> tuple[float, float]:
        return 1 / self.scale, 2 / self.scale**2

    @staticmethod
    @override
    def value(u: Array, y: Array, scale: float) -> Array:
        return log1p((u - y) * (u - y) * (1 / (scale * scale)))

    @staticmethod
    @override
    def slope(u: Array, y: Array, scale: float) -> Array:
        return 2 * (u - y) / (scale * scale + (u - y) * (u - y))

    @staticmethod
    @override
    def log_normaliser(y: np.ndarray, scale: float) -> float | np.ndarray:
        return np.log(np.pi * scale)

    @override
    def draw(self, u: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return u + self.scale * rng.standard_cauchy(u.shape)
