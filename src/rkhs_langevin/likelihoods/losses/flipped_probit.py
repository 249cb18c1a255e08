"""The probit likelihood with wrong labels."""

from dataclasses import dataclass

import numpy as np
from typing_extensions import override

from rkhs_langevin.backends.arrays import Array
from rkhs_langevin.backends.primitives import formula, log, where
from rkhs_langevin.errors import InputError
from rkhs_langevin.likelihoods.loss import Likelihood
from rkhs_langevin.likelihoods.losses.probit import normal_tail


@formula
def _probability(u: Array, y: Array, flip: float) -> tuple[Array, Array]:
    """The probability of the label, and its derivative in the margin."""
    density, ratio = normal_tail(u)
    unflipped = where(y * u < 0, density * ratio, 1 - density * ratio)
    return flip + (1 - 2 * flip) * unflipped, (1 - 2 * flip) * density


@dataclass(frozen=True)
class FlippedProbit(Likelihood):
    """Probit labels ±1, some of which are wrong.

    Args:
        flip: The probability that a label is flipped, between 0 and 0.5.
    """

    flip: float = 0.01

    name = "flipped_probit"
    target = "label"
    thrice_differentiable = True

    def __post_init__(self) -> None:
        if not 0 < self.flip < 0.5:
            raise InputError(f"FlippedProbit's flip must lie between 0 and 0.5, not {self.flip!r}")
        super().__post_init__()

    @staticmethod
    @override
    def value(u: Array, y: Array, flip: float) -> Array:
        probability, _ = _probability(u, y, flip)
        return -log(probability)

    @staticmethod
    @override
    def slope(u: Array, y: Array, flip: float) -> Array:
        probability, rise = _probability(u, y, flip)
        return -y * rise / probability

    @override
    def response(self, u: np.ndarray) -> np.ndarray:
        return _probability(u, np.ones_like(u), self.flip)[0]

    @override
    def draw(self, u: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return np.where(rng.random(u.shape) < self.response(u), 1.0, -1.0)
