"""Student's t likelihood."""

import math
from dataclasses import dataclass

import numpy as np
import scipy
from typing_extensions import override

from rkhs_langevin.backends.arrays import Array
from rkhs_langevin.backends.primitives import log1p
from rkhs_langevin.likelihoods.loss import Likelihood
from rkhs_langevin.likelihoods.losses.squared import normal_mixture_tilted
from rkhs_langevin.likelihoods.tilted import Tilted

MIXTURE_NORMALS = 14  # more follow the density further into its tails, and each costs an exponential for every row


@dataclass(frozen=True)
class StudentT(Likelihood):
    """(ν + 1)/2 · log(1 + r²/νc²), with r = u − y: noise with heavy tails.

    Args:
        scale: c, the noise's width.
        df: ν, its degrees of freedom.
    """

    scale: float = 1.0
    df: float = 4.0

    name = "student_t"
    thrice_differentiable = True

    @property
    @override
    def bounds(self) -> tuple[float, float]:
        steepest = (self.df + 1) / (2 * math.sqrt(self.df) * self.scale)
        return steepest, (self.df + 1) / (self.df * self.scale**2)

    @staticmethod
    @override
    def value(u: Array, y: Array, scale: float, df: float) -> Array:
        return (df + 1) / 2 * log1p((u - y) * (u - y) * (1 / (df * scale * scale)))

    @staticmethod
    @override
    def slope(u: Array, y: Array, scale: float, df: float) -> Array:
        return (df + 1) * (u - y) / (df * scale * scale + (u - y) * (u - y))

    @staticmethod
    @override
    def log_normaliser(y: np.ndarray, scale: float, df: float) -> float | np.ndarray:
        return np.log(scale * np.sqrt(df)) + scipy.special.betaln(0.5, df / 2)

    @override
    def draw(self, u: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return u + self.scale * rng.standard_t(self.df, u.shape)

    @override
    def tilted(self, y: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> Tilted:
        # The noise is normal with a gamma precision, which the trapezoid rule integrates out on a log scale.
        shape = self.df / 2
        log_precisions = _log_precision_grid(shape)
        return normal_mixture_tilted(
            y - mean,
            variance,
            noise_variances=self.scale**2 * np.exp(-log_precisions),
            log_weights=scipy.special.log_softmax(shape * (log_precisions - np.exp(log_precisions))),
        )


def _log_precision_grid(shape: float) -> np.ndarray:
    """Spans a gamma of mean 1. Its log has an sd near 1/√shape, and a long lower tail that decays at rate `shape`."""
    lowest = -12 / shape - 3.5 / np.sqrt(shape)
    highest = np.log1p(5 / shape + 4 / np.sqrt(shape))
    return np.linspace(lowest, highest, MIXTURE_NORMALS)


def unit_sd(df: float) -> float:
    """The noise's standard deviation at a scale of 1, for `df` above 2."""
    return np.sqrt(df / (df - 2))


def unit_quantile(level: float, df: float) -> float:
    """The noise's quantile at a scale of 1."""
    return scipy.special.stdtrit(df, level)
