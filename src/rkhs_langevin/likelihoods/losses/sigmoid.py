"""The sigmoid loss."""

import math

from typing_extensions import override

from rkhs_langevin.backends.arrays import Array
from rkhs_langevin.backends.primitives import sigmoid
from rkhs_langevin.likelihoods.loss import Loss


class Sigmoid(Loss):
    """1/(1 + exp(yu)), for labels ±1. Bounded, so a wrong label costs little."""

    name = "sigmoid"
    target = "label"
    bounds = (0.25, 1 / (6 * math.sqrt(3)))
    thrice_differentiable = True

    @staticmethod
    @override
    def value(u: Array, y: Array) -> Array:
        return sigmoid(-y * u)

    @staticmethod
    @override
    def slope(u: Array, y: Array) -> Array:
        miss = sigmoid(-y * u)
        return -y * miss * (1 - miss)
