"""The Savage loss."""

import math

import numpy as np
import scipy
from typing_extensions import override

from rkhs_langevin.backends.arrays import Array
from rkhs_langevin.backends.primitives import sigmoid
from rkhs_langevin.likelihoods.loss import Loss


class Savage(Loss):
    """(1 + exp(2yu))⁻², for labels ±1. Bounded, so a wrong label costs little."""

    name = "savage"
    target = "label"
    thrice_differentiable = True

    @property
    @override
    def bounds(self) -> tuple[float, float]:
        miss = (15 - math.sqrt(33)) / 24  # where |ℓ″| peaks
        return 16 / 27, 8 * miss * miss * (1 - miss) * (2 - 3 * miss)

    @staticmethod
    @override
    def value(u: Array, y: Array) -> Array:
        miss = sigmoid(-2 * y * u)
        return miss * miss

    @staticmethod
    @override
    def slope(u: Array, y: Array) -> Array:
        miss = sigmoid(-2 * y * u)
        return -4 * y * miss * miss * (1 - miss)

    @override
    def response(self, u: np.ndarray) -> np.ndarray:
        return scipy.special.expit(2 * u)  # the loss is least, in expectation, at half the log-odds
