"""A target without a gradient, whose chains follow the force of the Gaussians fitted to its basins instead.

Any force that depends on position alone leaves a move exact. With one Gaussian, a step is pCN about that Gaussian.
"""

import numpy as np
from typing_extensions import override

from rkhs_langevin.backends.arrays import Array
from rkhs_langevin.inference.hmc.basins.mixture import Basins
from rkhs_langevin.inference.hmc.target import Hyperparameters, Target


class SurrogateTarget(Target):
    """It takes only values from the `original`."""

    def __init__(self, original: Target, basins: Basins) -> None:
        super().__init__(original.problem, original.beta, original.backend)
        self.basins = basins

    @override
    def evaluate(self, v: Array, given: Hyperparameters, tick: Array | None = None) -> tuple[Array, Array]:
        return self._beta * self.model.value(v * given.prior_sd), self.gradient(v, given)

    @override
    def gradient(self, v: Array, given: Hyperparameters, tick: Array | None = None) -> Array:
        (points,) = self.backend.get(v)
        index, standard = self.basins.locate(points.astype(np.float64))
        return self.backend.put(self.basins.within(index, standard, 0.5) - points)
