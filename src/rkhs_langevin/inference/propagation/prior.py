"""The estimators' prior: a Matérn-3/2 kernel with a length scale for each feature, plus a constant."""

from dataclasses import dataclass

import numpy as np

from rkhs_langevin.backends.arrays import Array
from rkhs_langevin.spectra.kernels import Matern

CONSTANT = 1.0  # the prior variance of the offset


@dataclass(frozen=True, eq=False)
class Prior:
    amplitude: float
    length_scales: np.ndarray

    @property
    def variance(self) -> float:
        return self.amplitude**2 + CONSTANT

    def __call__(self, a: Array, b: Array) -> Array:
        return self.amplitude**2 * Matern(self.length_scales, 1.5)(a, b) + CONSTANT

    def with_gradient(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The Gram matrix, and −2 times its derivative in the squared scaled distance."""
        r = np.sqrt(3 * Matern(self.length_scales).squared_distances(inputs, inputs))
        decay = self.amplitude**2 * np.exp(-r)
        return decay * (1 + r) + CONSTANT, 3 * decay
