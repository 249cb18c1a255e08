"""One transition of Hamiltonian Monte Carlo that is exact under the Gaussian reference.

A step by angle ε is: kick by tan(ε/2), drift by sin ε, kick by tan(ε/2), with the reference as the mass.
For a Gaussian of that precision this is an exact rotation, wherever its mean is. Only the remainder
adds energy error, so acceptance does not fall as modes are added. Without a gradient it is pCN.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from rkhs_langevin.backends.primitives import Array, namespace, where
from rkhs_langevin.dynamics.reference import Reference
from rkhs_langevin.dynamics.target import Target


class Position(NamedTuple):
    v: Array
    loss: Array  # βL
    pull: Array  # its gradient


class Hamiltonian:
    """A chain with `heat` t and `temperature` T targets exp(−(½‖v‖² + tβL)/T)."""

    def __init__(self, target: Target, reference: Reference) -> None:
        self.target, self.backend = target, target.backend
        self.curvatures = self.backend.put(reference.curvatures)
        self.project = self.backend.multiplier(reference.basis.T)
        self.expand = self.backend.multiplier(reference.basis)
        self._trajectories: dict[int, Callable[..., Any]] = {}

    def transition(
        self, position: Position, noise: Array, steps: int, angle: np.ndarray, heat: np.ndarray, allowance: np.ndarray
    ) -> tuple[Position, np.ndarray]:
        """The new position, and the proposal's energy error: NaN where it was not finite.

        A chain moves if its error is under its `allowance`, which is −T log U for the Metropolis test.
        `noise` is normal with variance T.
        """
        if steps not in self._trajectories:
            function = partial(self._trajectory, steps)
            self._trajectories[steps] = self.backend.replayable(function) if self.target.replayable else function
        controls = self.backend.put(np.array([np.tan(angle / 2), np.sin(angle), heat, allowance])[:, :, None])
        *moved, error = self._trajectories[steps](noise, controls, *position)
        return Position._make(moved), self.backend.get(error)

    def _trajectory(self, steps: int, noise: Array, controls: Array, *start: Array) -> tuple[Array, ...]:
        kick, drift, heat, allowance = controls
        v, loss, pull = start
        stiffness = heat * self.curvatures
        inverse = 1 / (1 + stiffness)
        # The velocity's part along the basis is tracked beside it, which saves a product for the energy.
        along = self.project(noise)
        correction, along = along * (inverse**0.5 - 1), along * inverse**0.5
        velocity = noise
        for step in range(steps + 1):
            force = (v + heat * pull) * (2 * kick if 0 < step < steps else kick)
            force_along = self.project(force)
            velocity = velocity - force + self.expand(correction + force_along * (1 - inverse))
            along, correction = along - force_along * inverse, 0
            if step < steps:
                v = v + drift * velocity
                loss, pull = self.target.evaluate(v) if step == steps - 1 else (loss, self.target.pull(v))
        quadratic = (v - start[0]) * (v + start[0]) + (velocity - noise) * (velocity + noise)
        error = (quadratic.sum(1) + (stiffness * along * along).sum(1)) / 2 + heat[:, 0] * (loss - start[1])
        error = where(namespace(error).isfinite(error), error, np.nan)
        accept = error < allowance[:, 0]
        moved = where(accept[:, None], v, start[0]), where(accept, loss, start[1])
        return *moved, where(accept[:, None], pull, start[2]), error


def acceptance(error: np.ndarray) -> np.ndarray:
    return np.exp(-np.maximum(np.where(np.isnan(error), np.inf, error), 0))
