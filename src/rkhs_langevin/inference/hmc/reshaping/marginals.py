"""Each coordinate on its own scale, with heavy tails drawn in: v = centre + scale · sinh(stretch · z)/stretch."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from typing_extensions import override

from rkhs_langevin.inference.hmc.reshaping.layer import Image, Layer, Visits, standardised

LINEAR = 1e-9  # a stretch at which the map is affine
STRETCHES = (0.4, 0.8, 1.6)  # for each half of the quartiles' range; the last gives Cauchy's law exponential tails
LEAST_STRAIGHTENING = 1.04  # of the correlation between a coordinate and its gradient, for a stretch to be worth it
WIDEST = 30  # times the visits' spread; a flat stretch has no gradient to tell the scale by


@dataclass(frozen=True)
class Marginals(Layer):
    """Each field is (modes,)."""

    centre: np.ndarray
    scale: np.ndarray
    stretch: np.ndarray

    @classmethod
    def affine(cls, centre: np.ndarray, scale: np.ndarray) -> Self:
        """With no stretch."""
        return cls(centre, scale, np.full(len(centre), LINEAR))

    @classmethod
    def fitted(cls, visits: Visits, has_edges: bool) -> Self:
        """The stretch that makes each gradient most nearly linear, and the scale at which it then has slope 1."""
        lower, centre, upper = np.quantile(visits.v, [0.25, 0.5, 0.75], axis=0)
        unit = np.maximum((upper - lower) / 2, visits.v.std(0) * 1e-3) + 1e-300
        stretch = np.full(len(centre), LINEAR) if has_edges else cls.affine(centre, unit)._best_stretch(visits)
        z, gradient = cls(centre, unit, stretch).pulled_back(visits)
        # On a Gaussian this is the sd, whatever part of it was visited (Seyboldt et al. 2026).
        spread = np.sqrt(z.std(0) / (gradient.std(0) + 1e-300))
        spread = np.minimum(spread, z.std(0) * (1 if has_edges else WIDEST))
        return cls(centre, unit * spread, stretch * spread)

    def _best_stretch(self, visits: Visits) -> np.ndarray:
        """For each coordinate alone; or none at all, if that would bend a narrow ridge between coordinates."""
        stretch = self.stretch.copy()
        best = LEAST_STRAIGHTENING * np.abs(_correlations(visits))
        for trial in STRETCHES:
            correlations = _correlations(replace(self, stretch=np.full(len(stretch), trial)).pulled_back(visits))
            stretch[correlations > best] = trial
            best = np.maximum(best, correlations)
        points, modes = visits.v.shape
        if points > 2 * modes and replace(self, stretch=stretch).pulled_back(visits).roughness() > visits.roughness():
            return self.stretch
        return stretch

    @override
    def forward(self, z: np.ndarray) -> Image:
        angle = self.stretch * z
        sinh = np.sinh(angle)
        cosh = np.cosh(angle)
        return Image(
            v=self.centre + self.scale / self.stretch * sinh,
            log_volume=np.log(cosh).sum(1),  # less that of the scales, which is constant
            pull_back=lambda gradient: gradient * self.scale * cosh - self.stretch * sinh / cosh,
        )

    @override
    def inverse(self, v: np.ndarray) -> np.ndarray:
        return np.arcsinh((v - self.centre) * (self.stretch / self.scale)) / self.stretch


def _correlations(visits: Visits) -> np.ndarray:
    return (standardised(visits.v) * standardised(visits.gradient)).mean(0)
