"""One transition of Hamiltonian Monte Carlo, as a pure function. Sampling, minibatch sampling and annealing call it.

A step by angle ε is: kick by tan(ε/2), drift by sin ε, kick by tan(ε/2). For a Gaussian whose precision is the metric,
this is an exact rotation by ε, wherever its mean is. Only the remainder adds energy error, so acceptance does not fall
as modes are added. Without a gradient, one step is pCN.
"""

from typing import NamedTuple

import numpy as np

from rkhs_langevin.backends.arrays import Array, converted_like, namespace
from rkhs_langevin.backends.base import Loop
from rkhs_langevin.backends.noise import NormalSource, Stream
from rkhs_langevin.backends.primitives import where
from rkhs_langevin.inference.hmc.metric import DeviceMetric
from rkhs_langevin.inference.hmc.target import Hyperparameters, Target

MAX_TRAJECTORY_STEPS = 128  # bounds the cost of a move; also the stride of the counter that draws minibatches


class State(NamedTuple):
    """A row for each chain."""

    v: Array
    loss: Array  # βL
    gradient: Array  # of βL in v


class Controls(NamedTuple):
    """Each chain's settings. It targets exp(−(½‖v‖² + inverse_temperature · βL) / temperature)."""

    angle: Array
    inverse_temperature: Array  # of the data alone: 0 is the prior and 1 is π
    temperature: Array  # of the whole; 1 in sampling, and only `minimize` changes it
    energy_threshold: Array  # the proposal is accepted if its energy error is under this


class Statistics(NamedTuple):
    """What a transition says of each chain's proposal."""

    energy_error: Array  # NaN where it was not finite


class _Constants(NamedTuple):
    """What holds along a trajectory. Each chain's numbers are columns."""

    start: State
    noise: Array  # the first momentum, whitened by the metric
    metric: DeviceMetric
    hyperparameters: Hyperparameters
    inverse: Array  # the inverse metric's eigenvalues along its basis
    kick: Array
    drift: Array
    inverse_temperature: Array
    energy_threshold: Array


class _Velocity(NamedTuple):
    """The velocity is `partial + pending @ basis`.

    That product is left to the drift, where a GPU merges what follows it into one kernel.
    """

    partial: Array
    pending: Array
    along: Array  # its coordinates along the basis, which save a product for the kinetic energy


class _Flight(NamedTuple):
    """The state just after a kick: v, the fields of `_Velocity`, and the number of the next gradient."""

    v: Array
    partial: Array
    pending: Array
    along: Array
    tick: Array


class Transition:
    """The transition for one target and one source of noise. It keeps nothing between calls, and tunes nothing."""

    def __init__(self, target: Target, normals: NormalSource) -> None:
        self.target = target
        self.normals = normals
        loop = Loop(self._begin, self._step, self._finish)
        self.trajectory = target.backend.looped(loop) if target.traceable else loop

    def __call__(
        self,
        state: State,
        metric: DeviceMetric,
        hyperparameters: Hyperparameters,
        controls: Array,
        steps: int,
        counter: int,
    ) -> tuple[State, Statistics]:
        """Draw a velocity, take `steps` steps, and accept or reject.

        `controls` is the fields of `Controls`, stacked in float64, so that they reach a device in one copy.
        `counter` chooses the noise: the same one gives the same transition.
        """
        return self.trajectory(steps - 1, state, metric, hyperparameters, controls, self.target.backend.scalar(counter))

    def _begin(
        self, start: State, metric: DeviceMetric, hyperparameters: Hyperparameters, stacked: Array, counter: Array
    ) -> tuple[_Constants, _Flight]:
        """Draw a velocity, and give the first half kick."""
        xp = namespace(start.v)
        chains, modes = start.v.shape
        controls = Controls(*stacked[:, :, None])
        inverse_temperature = converted_like(controls.inverse_temperature, start.v)
        noise = self.normals.at(Stream.STEP, counter, (1, chains, modes))[0]
        constants = _Constants(
            start=start,
            noise=noise * converted_like(xp.sqrt(controls.temperature), noise),
            metric=metric,
            hyperparameters=hyperparameters,
            inverse=1 / (1 + inverse_temperature * metric.curvatures),
            kick=converted_like(xp.tan(controls.angle / 2), start.v),
            drift=converted_like(xp.sin(controls.angle), start.v),
            inverse_temperature=inverse_temperature,
            energy_threshold=converted_like(controls.energy_threshold, start.v),
        )
        # The velocity is the noise times metric^(−½), which only shrinks it along the basis.
        along = constants.noise @ metric.transposed
        root = constants.inverse**0.5
        kicked = _kick(constants, start.v, start.gradient, constants.kick, constants.noise, along * root)
        pending = along * (root - 1) + kicked.pending
        return constants, _Flight(start.v, kicked.partial, pending, kicked.along, counter * MAX_TRAJECTORY_STEPS)

    def _step(self, constants: _Constants, flight: _Flight) -> _Flight:
        """Drift, then give this step's second half kick and the next one's first."""
        v, velocity = _drift(constants, flight)
        gradient = self.target.gradient(v, constants.hyperparameters, flight.tick)
        tick = flight.tick + 1 if self.target.draws_batches else flight.tick  # counting costs a GPU a kernel
        return _Flight(v, *_kick(constants, v, gradient, 2 * constants.kick, velocity, flight.along), tick)

    def _finish(self, constants: _Constants, flight: _Flight) -> tuple[State, Statistics]:
        """Drift, give the last half kick, and accept or reject."""
        v, velocity = _drift(constants, flight)
        loss, gradient = self.target.evaluate(v, constants.hyperparameters, flight.tick)
        last = _kick(constants, v, gradient, constants.kick, velocity, flight.along)
        error = _energy_error(constants, v, loss, last)
        accepted = error < constants.energy_threshold[:, 0]
        start = constants.start
        state = State(
            where(accepted[:, None], v, start.v),
            where(accepted, loss, start.loss),
            where(accepted[:, None], gradient, start.gradient),
        )
        return state, Statistics(error)


def _kick(constants: _Constants, v: Array, gradient: Array, size: Array, velocity: Array, along: Array) -> _Velocity:
    """The velocity less `size` times the inverse metric times the energy's gradient."""
    impulse = (v + constants.inverse_temperature * gradient) * size
    impulse_along = impulse @ constants.metric.transposed
    return _Velocity(
        velocity - impulse, impulse_along * (1 - constants.inverse), along - impulse_along * constants.inverse
    )


def _drift(constants: _Constants, flight: _Flight) -> tuple[Array, Array]:
    """The new point, and the velocity that led there."""
    velocity = flight.partial + flight.pending @ constants.metric.basis
    return flight.v + constants.drift * velocity, velocity


def _energy_error(constants: _Constants, v: Array, loss: Array, last: _Velocity) -> Array:
    """The rise in total energy. Differences of squares keep its digits when there are many modes."""
    start = constants.start
    noise = constants.noise
    velocity = last.partial + last.pending @ constants.metric.basis
    squares = (v - start.v) * (v + start.v) + (velocity - noise) * (velocity + noise)
    along_basis = constants.inverse_temperature * constants.metric.curvatures * last.along * last.along
    error = (squares.sum(1) + along_basis.sum(1)) / 2 + constants.inverse_temperature[:, 0] * (loss - start.loss)
    return where(namespace(error).isfinite(error), error, np.nan)


def energy_thresholds(rng: np.random.Generator, temperature: np.ndarray, tolerated: float = 0.0) -> np.ndarray:
    """The Metropolis test's −T log U. Errors up to `tolerated` times T always pass, which makes it inexact."""
    return temperature * (tolerated + rng.exponential(size=temperature.shape))


def acceptance(energy_error: Array) -> Array:
    """The Metropolis probability of a proposal with this energy error."""
    xp = namespace(energy_error)
    return xp.where(xp.isnan(energy_error), 0.0, xp.exp(xp.where(energy_error > 0, -energy_error, 0.0)))
