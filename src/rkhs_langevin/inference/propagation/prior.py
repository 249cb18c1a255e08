"""The estimators' prior: a Matérn-3/2 kernel with a length scale for each feature, plus a constant."""

from dataclasses import dataclass

import numpy as np

from rkhs_langevin.backends.arrays import Array
from rkhs_langevin.spectra.kernels import Matern

INTERCEPT_VARIANCE = 1.0  # targets are centred and scaled, so the intercept is of order 1 at most


@dataclass(frozen=True, eq=False)
class MaternPrior:
    """The kernel `amplitude`² · Matérn-3/2 + `INTERCEPT_VARIANCE`."""

    amplitude: float
    length_scales: np.ndarray  # (features,)

    @property
    def variance(self) -> float:
        """Of the function's value at any one input."""
        return self.amplitude**2 + INTERCEPT_VARIANCE

    def __call__(self, a: Array, b: Array) -> Array:
        """The covariances between the rows of `a` and those of `b`."""
        return self.amplitude**2 * Matern(self.length_scales, 1.5)(a, b) + INTERCEPT_VARIANCE

    def gram_and_steepness(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The Gram matrix, and −2 times its derivative in the squared scaled distance."""
        r = np.sqrt(3 * Matern(self.length_scales).squared_distances(inputs, inputs))
        decay = self.amplitude**2 * np.exp(-r)
        return decay * (1 + r) + INTERCEPT_VARIANCE, 3 * decay
