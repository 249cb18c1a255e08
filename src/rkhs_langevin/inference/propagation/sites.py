"""Sites: the Gaussian stand-ins for the rows' likelihoods, which expectation propagation refines.

Taking a row's site out of the posterior leaves its cavity, which is its leave-one-out prediction. Those train the
hyperparameters, score outliers and calibrate the intervals; the posterior itself is then sampled.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rkhs_langevin.likelihoods.tilted import Tilted

LEAST_SITE_PRECISION = 1e-7  # says next to nothing, yet the search can divide by it


class Marginals(NamedTuple):
    """A Gaussian for each row's latent value."""

    mean: np.ndarray
    variance: np.ndarray

    def take(self, index: slice | np.ndarray) -> "Marginals":
        """Those of some rows."""
        return Marginals(self.mean[index], self.variance[index])

    def widened(self, variance: np.ndarray) -> "Marginals":
        """With this `variance` added."""
        return Marginals(self.mean, self.variance + variance)


@dataclass
class Sites:
    """Row i stands in as exp(shiftᵢ u − precisionᵢ u²/2)."""

    precision: np.ndarray
    shift: np.ndarray

    def take(self, index: slice | np.ndarray) -> "Sites":
        """Those of some rows. A slice gives a view, whose updates reach these."""
        return Sites(self.precision[index], self.shift[index])

    def cavity(self, posterior: Marginals, copies: np.ndarray) -> Marginals:
        """The `posterior` with one of each row's `copies` left out."""
        share = 1 / np.maximum(copies, 1)
        remaining = np.maximum(1 - share * self.precision * posterior.variance, 1e-10)  # of the posterior's precision
        variance = posterior.variance / remaining + 1e-12
        mean = posterior.mean - variance * share * (self.shift - self.precision * posterior.mean)
        return Marginals(mean, variance)

    def update(self, tilted: Tilted, cavity: Marginals, weights: np.ndarray, step: float) -> None:
        """Go this `step` of the way to sites that match the tilted means, and the variances where those shrink."""
        variance_ratio = np.maximum(1 - cavity.variance * tilted.curvature, 1e-10)  # tilted to cavity
        precision = np.maximum(tilted.curvature / variance_ratio, 0)
        tilted_mean = cavity.mean + cavity.variance * tilted.slope
        shift = tilted.slope + precision * tilted_mean
        self.precision += step * (weights * precision + LEAST_SITE_PRECISION - self.precision)
        self.shift += step * (weights * shift - self.shift)
