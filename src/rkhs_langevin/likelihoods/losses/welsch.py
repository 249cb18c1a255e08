"""The Welsch loss."""

import math
from dataclasses import dataclass

from typing_extensions import override

from rkhs_langevin.backends.arrays import Array
from rkhs_langevin.backends.primitives import exp
from rkhs_langevin.likelihoods.loss import Loss


@dataclass(frozen=True)
class Welsch(Loss):
    """1 − exp(−r²/2c²), with r = u − y. Bounded, so an outlier costs little.

    Args:
        scale: c, the residual that pulls hardest.
    """

    scale: float = 1.0

    name = "welsch"
    thrice_differentiable = True

    @property
    @override
    def bounds(self) -> tuple[float, float]:
        return math.exp(-0.5) / self.scale, self.scale**-2

    @staticmethod
    @override
    def value(u: Array, y: Array, scale: float) -> Array:
        r = (u - y) * (1 / scale)
        return 1 - exp(-r * r / 2)

    @staticmethod
    @override
    def slope(u: Array, y: Array, scale: float) -> Array:
        r = (u - y) * (1 / scale)
        return r * (1 / scale) * exp(-r * r / 2)
