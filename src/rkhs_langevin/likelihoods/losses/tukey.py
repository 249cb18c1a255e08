"""Tukey's biweight loss."""

import math
from dataclasses import dataclass

from typing_extensions import override

from rkhs_langevin.backends.arrays import Array
from rkhs_langevin.backends.primitives import formula, where
from rkhs_langevin.likelihoods.loss import Loss


@formula
def _inside(r: Array) -> Array:
    return where(r * r > 1, 0.0, 1 - r * r)


@dataclass(frozen=True)
class Tukey(Loss):
    """1 − (1 − r²/c²)³ for r = u − y within ±c, and 1 beyond.

    Args:
        scale: c, the residual past which a row has no influence.
    """

    scale: float = 1.0

    name = "tukey"
    thrice_differentiable = False

    @property
    @override
    def bounds(self) -> tuple[float, float]:
        return 96 / (25 * math.sqrt(5) * self.scale), 6 / self.scale**2

    @staticmethod
    @override
    def value(u: Array, y: Array, scale: float) -> Array:
        inside = _inside((u - y) * (1 / scale))
        return 1 - inside * inside * inside

    @staticmethod
    @override
    def slope(u: Array, y: Array, scale: float) -> Array:
        inside = _inside((u - y) * (1 / scale))
        return 6 / scale**2 * (u - y) * inside * inside
