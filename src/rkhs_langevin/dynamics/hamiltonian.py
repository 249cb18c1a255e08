"""One transition of Hamiltonian Monte Carlo that is exact under the Gaussian reference.

A step by angle ε is: kick by tan(ε/2), drift by sin ε, kick by tan(ε/2), with the reference as the mass.
For a Gaussian of that precision this is an exact rotation, wherever its mean is. Only the remainder
adds energy error, so acceptance does not fall as modes are added. Without a gradient it is pCN.
"""

from typing import NamedTuple

import numpy as np

from rkhs_langevin.backends.base import Backend, Loop
from rkhs_langevin.backends.noise import Stream
from rkhs_langevin.backends.primitives import Array, converted_like, namespace, where
from rkhs_langevin.dynamics.reference import Reference
from rkhs_langevin.dynamics.target import Target

MAX_STEPS = 128  # of one trajectory


class Position(NamedTuple):
    v: Array
    loss: Array  # βL
    pull: Array  # its gradient


class Metric(NamedTuple):
    """A reference on the device. Directions without curvature, which change nothing, may pad it."""

    basis: Array  # (rank, modes)
    transposed: Array
    curvatures: Array

    @classmethod
    def of(cls, reference: Reference, backend: Backend) -> "Metric":
        rank, modes = reference.basis.shape
        padding = backend.padded_length(rank, modes) - rank
        basis = np.concatenate([reference.basis, np.zeros((padding, modes))])
        curvatures = np.concatenate([reference.curvatures, np.zeros(padding)])
        return cls(backend.matrix(basis), backend.matrix(basis.T), backend.put(curvatures))


class Controls(NamedTuple):
    """Each chain's settings. A chain with `heat` t and `temperature` T targets exp(−(½‖v‖² + tβL)/T)."""

    angle: Array
    heat: Array
    temperature: Array
    allowance: Array  # a chain moves if its energy error is under this: −T log U for the Metropolis test


class _Constants(NamedTuple):
    """What holds along a trajectory. Each chain's numbers are columns."""

    start: Position
    noise: Array
    metric: Metric
    inverse: Array  # of the reference's precision, along its basis
    kick: Array
    drift: Array
    heat: Array
    allowance: Array


class _Flight(NamedTuple):
    """The state just after a kick. The velocity is `partial_velocity + pending @ basis`.

    That product is left to the drift, where a GPU merges what follows it into one kernel.
    """

    v: Array
    partial_velocity: Array
    pending: Array
    along: Array  # the velocity's part along the basis, which saves a product for the energy
    tick: Array  # numbers the next gradient, for a target that draws batches


class Hamiltonian:
    """Transitions as a pure function. The metric, the step and the number of steps are all inputs."""

    def __init__(self, target: Target, seed: int, first_chain: int) -> None:
        self.target = target
        self.backend = target.backend
        self.normals = self.backend.normals(seed, first_chain)
        loop = Loop(self._begin, self._step, self._finish)
        self.trajectory = self.backend.looped(loop) if target.model.traceable else loop

    def transition(
        self, position: Position, metric: Metric, controls: Array, steps: int, number: int
    ) -> tuple[Position, Array]:
        """The new position, and the proposal's energy error: NaN where it was not finite.

        `controls` is the fields of `Controls`, stacked in float64. Each `number` has noise of its own.
        """
        return self.trajectory(steps - 1, position, metric, controls, self.backend.scalar(number))

    def _begin(self, start: Position, metric: Metric, stacked: Array, number: Array) -> tuple[_Constants, _Flight]:
        """Draw a velocity, and give the first half kick."""
        xp = namespace(start.v)
        controls = Controls(*stacked[:, :, None])
        kick = converted_like(xp.tan(controls.angle / 2), start.v)
        drift = converted_like(xp.sin(controls.angle), start.v)
        heat = converted_like(controls.heat, start.v)
        allowance = converted_like(controls.allowance, start.v)
        chains, modes = start.v.shape
        noise = self.normals.at(Stream.STEP, number, (1, chains, modes))[0]
        noise = noise * converted_like(xp.sqrt(controls.temperature), noise)
        inverse = 1 / (1 + heat * metric.curvatures)
        constants = _Constants(start, noise, metric, inverse, kick, drift, heat, allowance)

        along = noise @ metric.transposed
        root = inverse**0.5
        velocity, pending, kicked_along = _kick(constants, start.v, start.pull, kick, noise, along * root)
        return constants, _Flight(start.v, velocity, along * (root - 1) + pending, kicked_along, number * MAX_STEPS)

    def _step(self, constants: _Constants, flight: _Flight) -> _Flight:
        """Drift, then give this step's second half kick and the next one's first."""
        v, velocity = _drift(constants, flight)
        pull = self.target.pull(v, flight.tick)
        tick = flight.tick + 1 if self.target.draws_batches else flight.tick  # counting costs a GPU a kernel
        return _Flight(v, *_kick(constants, v, pull, 2 * constants.kick, velocity, flight.along), tick)

    def _finish(self, constants: _Constants, flight: _Flight) -> tuple[Position, Array]:
        """Drift, give the last half kick, and accept or reject."""
        start, noise, metric = constants.start, constants.noise, constants.metric
        v, velocity = _drift(constants, flight)
        loss, pull = self.target.evaluate(v, flight.tick)
        velocity, pending, along = _kick(constants, v, pull, constants.kick, velocity, flight.along)
        velocity = velocity + pending @ metric.basis

        quadratic = (v - start.v) * (v + start.v) + (velocity - noise) * (velocity + noise)
        along_basis = constants.heat * metric.curvatures * along * along
        error = (quadratic.sum(1) + along_basis.sum(1)) / 2 + constants.heat[:, 0] * (loss - start.loss)
        error = where(namespace(error).isfinite(error), error, np.nan)
        accept = error < constants.allowance[:, 0]
        moved = Position(
            where(accept[:, None], v, start.v),
            where(accept, loss, start.loss),
            where(accept[:, None], pull, start.pull),
        )
        return moved, error


def _kick(
    constants: _Constants, v: Array, pull: Array, size: Array, velocity: Array, along: Array
) -> tuple[Array, Array, Array]:
    """The flight's `partial_velocity`, `pending` and `along` after a kick of this `size`."""
    force = (v + constants.heat * pull) * size
    force_along = force @ constants.metric.transposed
    return velocity - force, force_along * (1 - constants.inverse), along - force_along * constants.inverse


def _drift(constants: _Constants, flight: _Flight) -> tuple[Array, Array]:
    """The new point, and the velocity that led there."""
    velocity = flight.partial_velocity + flight.pending @ constants.metric.basis
    return flight.v + constants.drift * velocity, velocity


def acceptance(error: Array) -> Array:
    """The Metropolis probability of a proposal with this energy error."""
    xp = namespace(error)
    return xp.where(xp.isnan(error), 0.0, xp.exp(xp.where(error > 0, -error, 0.0)))
