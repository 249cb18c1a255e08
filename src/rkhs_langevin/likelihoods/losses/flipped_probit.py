"""The probit likelihood with wrong labels."""

from dataclasses import dataclass

import numpy as np
import scipy
from typing_extensions import override

from rkhs_langevin.backends.arrays import Array
from rkhs_langevin.backends.primitives import formula, log, where
from rkhs_langevin.errors import InputError
from rkhs_langevin.likelihoods.loss import Likelihood
from rkhs_langevin.likelihoods.losses.probit import normal_tail
from rkhs_langevin.likelihoods.tilted import Tilted


@formula
def with_flips(unflipped: Array, flip: Array | float) -> Array:
    """The probability of recording a label, from the probability that it is the true one."""
    return flip + (1 - 2 * flip) * unflipped


def marginal_unflipped(mean: np.ndarray, variance: np.ndarray, noise_variance: float = 1.0) -> np.ndarray:
    """The probability that the true label is +1: that a Gaussian u, plus the probit's noise, is positive."""
    return scipy.special.ndtr(mean / np.sqrt(noise_variance + variance))


@formula
def _probability(u: Array, y: Array, flip: float) -> tuple[Array, Array]:
    """The probability of the label, and its derivative in the margin."""
    density, ratio = normal_tail(u)
    unflipped = where(y * u < 0, density * ratio, 1 - density * ratio)
    return with_flips(unflipped, flip), (1 - 2 * flip) * density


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

    @staticmethod
    @override
    def log_normaliser(y: np.ndarray, flip: float) -> float | np.ndarray:
        return 0.0

    @override
    def response(self, u: np.ndarray) -> np.ndarray:
        return _probability(u, np.ones_like(u), self.flip)[0]

    @override
    def draw(self, u: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return np.where(rng.random(u.shape) < self.response(u), 1.0, -1.0)

    @override
    def tilted(self, y: np.ndarray, mean: np.ndarray, variance: np.ndarray, noise_variance: float = 1.0) -> Tilted:
        probability = with_flips(marginal_unflipped(y * mean, variance, noise_variance), self.flip)
        width = np.sqrt(noise_variance + variance)
        margin = y * mean / width
        rise = (1 - 2 * self.flip) * np.exp(-margin * margin / 2) / np.sqrt(2 * np.pi)
        margin_slope = rise / probability  # the derivative of log(probability) in the margin
        return Tilted(
            log_density=np.log(probability),
            slope=y * margin_slope / width,
            curvature=margin_slope * (margin + margin_slope) / width**2,
        )
