"""A likelihood averaged over a Gaussian prediction, and Laplace's method for a loss that has no closed form.

The tilted density of u is p(y | u) N(u; mean, variance). Expectation propagation matches its first two moments.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from rkhs_langevin.likelihoods.loss import Loss

MODE_STEPS = 15  # a fixed number, so that all rows step together; more would cost time in every sweep
DAMPED_MODE_STEPS = 60  # more, since a step that overshoots is lost


class Tilted(NamedTuple):
    """log p(y) with u integrated out, its derivative in the Gaussian's mean, and minus its second.

    The tilted density's mean is `mean + variance * slope`, and its variance `variance - variance**2 * curvature`.
    """

    log_density: np.ndarray
    slope: np.ndarray
    curvature: np.ndarray


@dataclass(frozen=True)
class TiltedDensity:
    """exp(−weight · ℓ(u, y)) N(u; mean, variance) for each row, whether or not the loss is a likelihood."""

    loss: "Loss"
    y: np.ndarray
    mean: np.ndarray
    variance: np.ndarray
    weight: float = 1.0

    def by_laplace(self) -> Tilted:
        """Its integral, as if it were the Gaussian with its mode and its curvature there."""
        mode = self.loss.tilted_mode(self)
        curvature = self.weight * self._convex_curvature(mode)
        return Tilted(
            log_density=self._log_height(mode) - np.log1p(self.variance * curvature) / 2,
            slope=-self.weight * self.loss.derivative(mode, self.y),
            curvature=curvature / (1 + self.variance * curvature),
        )

    def mode(self) -> np.ndarray:
        """The peak that is reached by climbing from the Gaussian's mean."""
        _, bound = self.loss.bounds
        if math.isfinite(bound):
            return self.newton_mode(self.mean, lambda u: bound)
        return self._damped_mode()

    def newton_mode(self, start: np.ndarray, curvature_bound: Callable[[np.ndarray], np.ndarray | float]) -> np.ndarray:
        """Newton's method, which cannot overshoot if `curvature_bound(u)` is at least ℓ″ from u to the mode."""
        u = start
        for _ in range(MODE_STEPS):
            u = u - self._newton_step(u, curvature_bound(u))
        return u

    def _damped_mode(self) -> np.ndarray:
        """Without a bound on ℓ″, a row whose step leads downhill stays, and tries half of it."""
        u = self.mean
        length = np.ones_like(u)
        for _ in range(DAMPED_MODE_STEPS):
            trial = u - length * self._newton_step(u, self._convex_curvature(u))
            climbs = self._log_height(trial) >= self._log_height(u)
            u = np.where(climbs, trial, u)
            length = np.where(climbs, np.minimum(2 * length, 1), length / 2)
        return u

    def _newton_step(self, u: np.ndarray, curvature: np.ndarray | float) -> np.ndarray:
        scaled_gradient = u - self.mean + self.variance * self.weight * self.loss.derivative(u, self.y)
        return scaled_gradient / (1 + self.variance * (self.weight * curvature))

    def _convex_curvature(self, u: np.ndarray) -> np.ndarray:
        return np.maximum(self.loss.curvature(u, self.y), 0)

    def _log_height(self, u: np.ndarray) -> np.ndarray:
        return -self.weight * self.loss(u, self.y) - (u - self.mean) ** 2 / (2 * self.variance)
