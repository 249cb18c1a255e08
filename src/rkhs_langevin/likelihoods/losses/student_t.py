"""Student's t likelihood."""

import math
from dataclasses import dataclass

import numpy as np
import scipy
from typing_extensions import override

from rkhs_langevin.backends.arrays import Array
from rkhs_langevin.backends.primitives import log1p
from rkhs_langevin.likelihoods.loss import Likelihood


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
