"""The pseudo-Huber loss."""

from dataclasses import dataclass

from typing_extensions import override

from rkhs_langevin.backends.arrays import Array
from rkhs_langevin.backends.primitives import sqrt
from rkhs_langevin.likelihoods.loss import Loss


@dataclass(frozen=True)
class PseudoHuber(Loss):
    """c²(√(1 + r²/c²) − 1), with r = u − y. Convex.

    Args:
        scale: c, the residual at which it turns from quadratic to linear.
    """

    scale: float = 1.0

    name = "pseudo_huber"
    convex = True
    thrice_differentiable = True

    @property
    @override
    def bounds(self) -> tuple[float, float]:
        return self.scale, 1.0

    @staticmethod
    @override
    def value(u: Array, y: Array, scale: float) -> Array:
        square = (u - y) * (u - y)
        return square / (sqrt(1 + square * scale**-2.0) + 1)

    @staticmethod
    @override
    def slope(u: Array, y: Array, scale: float) -> Array:
        return (u - y) / sqrt(1 + (u - y) * (u - y) * scale**-2.0)
