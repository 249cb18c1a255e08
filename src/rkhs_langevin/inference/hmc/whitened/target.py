"""A linear model's target, in whitened coordinates."""

import numpy as np
from typing_extensions import override

from rkhs_langevin.backends.arrays import Array, converted_like, row_dots
from rkhs_langevin.backends.cpu.products import PackedMatrix
from rkhs_langevin.inference.hmc.target import Hyperparameters, Target
from rkhs_langevin.inference.hmc.whitened.whitening import Whitening


class WhitenedTarget(Target):
    """The `original` in z, where x = centre + z @ root. What the prior adds beyond ½‖z‖² counts as part of the loss."""

    def __init__(self, original: Target, whitening: Whitening) -> None:
        super().__init__(original.problem, original.beta, original.backend)
        backend = self.backend
        self.centre = whitening.centre * self.prior_sd
        self.root = whitening.root * self.prior_sd
        # ½‖v‖² = ½‖z‖² + z·(slope + bend·z/2), up to a constant
        self.slope = whitening.root @ whitening.centre
        self.bend = 1 / (1 + whitening.curvatures) - 1
        self._root_on_host = PackedMatrix(self.root, np.dtype(float))
        self._centre = backend.put(self.centre)
        self._root = backend.matrix(self.root)
        self._transposed = backend.matrix(self.root.T)
        self._slope = backend.put(self.slope)
        self._bend = backend.put(self.bend)

    @override
    def evaluate(self, v: Array, given: Hyperparameters, tick: Array | None = None) -> tuple[Array, Array]:
        z = converted_like(v, self._centre)
        values, gradient = self.model.value_and_grad(self._centre + z @ self._root)
        by_prior = self._bend * z + self._slope
        return self._beta * values + row_dots(z, by_prior + self._slope) / 2, self._beta * (
            gradient @ self._transposed
        ) + by_prior

    @override
    def gradient(self, v: Array, given: Hyperparameters, tick: Array | None = None) -> Array:
        gradient = self.model.grad(self._centre + v @ self._root)
        return self._beta * (gradient @ self._transposed) + (self._bend * v + self._slope)

    @override
    def unwrapped(self, v: np.ndarray, loss: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        z = v.astype(float, copy=False)
        x = z @ self._root_on_host
        x += self.centre
        return x, loss - z @ self.slope - (z * z) @ self.bend / 2
