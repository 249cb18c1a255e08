"""One transition of Hamiltonian Monte Carlo, as a pure function. Sampling, minibatch sampling and annealing call it.

A step by angle ε is: kick by tan(ε/2), drift by sin ε, kick by tan(ε/2). For a Gaussian whose precision is the metric,
this is an exact rotation by ε, wherever its mean is. Only the remainder adds energy error, so acceptance does not fall
as modes are added. Without a gradient, one step is pCN.
"""

from typing import NamedTuple

import numpy as np

from rkhs_langevin.backends.arrays import Array, converted_like, namespace, row_dots
from rkhs_langevin.backends.base import Loop
from rkhs_langevin.backends.noise import NormalSource, Stream
from rkhs_langevin.backends.primitives import where
from rkhs_langevin.inference.hmc.metric import DeviceMetric
from rkhs_langevin.inference.hmc.target import Hyperparameters, Target

MAX_TRAJECTORY_STEPS = 128  # bounds the cost of a move; also the stride of the counter that draws minibatches
EXPLODED = 1000  # a change of kinetic energy that only an unstable trajectory reaches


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
    gradient_weight: Array  # of βL's gradient in a kick. Any is exact, and `inverse_temperature` is the true force


class Statistics(NamedTuple):
    """What a transition says of each chain's proposal."""

    energy_error: Array  # ∞ where it calmly left the density's support, and NaN where it blew up
    kinetic_energy: Array  # of the state that the chain is left in


class Proposal(NamedTuple):
    """Where trajectories end, before any accept test."""

    state: State
    energy_error: Array
    way_back: Array  # the noise that would retrace them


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
    gradient_weight: Array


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

    def propose(
        self,
        start: State,
        noise: Array,
        metric: DeviceMetric,
        hyperparameters: Hyperparameters,
        controls: Array,
        steps: int,
    ) -> Proposal:
        """The trajectories that this `noise` starts. They run uncompiled, since their number varies."""
        constants, flight = self._launch(start, noise, metric, hyperparameters, controls, self.target.backend.scalar(0))
        for _ in range(steps - 1):
            flight = self._step(constants, flight)
        end, velocity, along = self._land(constants, flight)
        whitened = _with_basis(constants, velocity, along * (constants.inverse**-0.5 - 1))
        error, _ = _energy_error(constants, end, velocity, along)
        return Proposal(end, error, way_back=-whitened)

    def noise(self, state: State, counter: Array) -> Array:
        """Standard normals, from which a transition makes each chain's velocity."""
        chains, modes = state.v.shape
        return self.normals.at(Stream.STEP, counter, (1, chains, modes))[0]

    def _begin(
        self, start: State, metric: DeviceMetric, hyperparameters: Hyperparameters, stacked: Array, counter: Array
    ) -> tuple[_Constants, _Flight]:
        return self._launch(start, self.noise(start, counter), metric, hyperparameters, stacked, counter)

    def _launch(
        self,
        start: State,
        noise: Array,
        metric: DeviceMetric,
        hyperparameters: Hyperparameters,
        stacked: Array,
        counter: Array,
    ) -> tuple[_Constants, _Flight]:
        """Turn the noise into a velocity, and give the first half kick."""
        xp = namespace(start.v)
        controls = Controls(*stacked[:, :, None])
        inverse_temperature = converted_like(controls.inverse_temperature, start.v)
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
            gradient_weight=converted_like(controls.gradient_weight, start.v),
        )
        # The velocity is the noise times metric^(−½), which only shrinks it along the basis.
        along = _along_basis(constants, constants.noise)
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

    def _land(self, constants: _Constants, flight: _Flight) -> tuple[State, Array, Array]:
        """Drift, and give the last half kick. Also returns the velocity, and its coordinates along the basis."""
        v, velocity = _drift(constants, flight)
        loss, gradient = self.target.evaluate(v, constants.hyperparameters, flight.tick)
        last = _kick(constants, v, gradient, constants.kick, velocity, flight.along)
        return State(v, loss, gradient), _with_basis(constants, last.partial, last.pending), last.along

    def _finish(self, constants: _Constants, flight: _Flight) -> tuple[State, Statistics]:
        """Land, and accept or reject."""
        end, velocity, along = self._land(constants, flight)
        error, kinetic_change = _energy_error(constants, end, velocity, along)
        accepted = error < constants.energy_threshold[:, 0]
        kinetic = row_dots(constants.noise, constants.noise) / 2 + where(accepted, kinetic_change, 0.0)
        return chosen(accepted, end, constants.start), Statistics(error, kinetic)


def chosen(condition: Array, yes: State, no: State) -> State:
    """Each chain's state from `yes` where its condition holds, and from `no` elsewhere."""
    return State(
        where(condition[:, None], yes.v, no.v),
        where(condition, yes.loss, no.loss),
        where(condition[:, None], yes.gradient, no.gradient),
    )


def _along_basis(constants: _Constants, rows: Array) -> Array:
    """Their coordinates along the metric's basis. A whitened target's has no rows, and so costs no product."""
    return rows @ constants.metric.transposed if len(constants.metric.curvatures) else rows[:, :0]


def _with_basis(constants: _Constants, rows: Array, coefficients: Array) -> Array:
    return rows + coefficients @ constants.metric.basis if len(constants.metric.curvatures) else rows


def _kick(constants: _Constants, v: Array, gradient: Array, size: Array, velocity: Array, along: Array) -> _Velocity:
    """The velocity less `size` times the inverse metric times the energy's gradient."""
    impulse = (v + constants.gradient_weight * gradient) * size
    impulse_along = _along_basis(constants, impulse)
    return _Velocity(
        velocity - impulse, impulse_along * (1 - constants.inverse), along - impulse_along * constants.inverse
    )


def _drift(constants: _Constants, flight: _Flight) -> tuple[Array, Array]:
    """The new point, and the velocity that led there."""
    velocity = _with_basis(constants, flight.partial, flight.pending)
    return flight.v + constants.drift * velocity, velocity


def _energy_error(constants: _Constants, end: State, velocity: Array, along: Array) -> tuple[Array, Array]:
    """The rise in total energy, and in kinetic. Differences of squares keep their digits when there are many modes."""
    xp = namespace(velocity)
    start = constants.start
    noise = constants.noise
    along_basis = row_dots(constants.inverse_temperature * constants.metric.curvatures * along, along)
    kinetic = (row_dots(velocity - noise, velocity + noise) + along_basis) / 2
    prior = row_dots(end.v - start.v, end.v + start.v) / 2
    error = kinetic + prior + constants.inverse_temperature[:, 0] * (end.loss - start.loss)
    error = where(xp.isfinite(error), error, np.nan)
    left_support = ~xp.isfinite(end.loss) & (abs(kinetic) < EXPLODED)
    return where(left_support, np.inf, error), kinetic


def energy_thresholds(rng: np.random.Generator, temperature: np.ndarray, tolerated: float = 0.0) -> np.ndarray:
    """The Metropolis test's −T log U. Errors up to `tolerated` times T always pass, which makes it inexact."""
    return temperature * (tolerated + rng.exponential(size=temperature.shape))


def acceptance(energy_error: Array) -> Array:
    """The Metropolis probability of a proposal with this energy error."""
    xp = namespace(energy_error)
    return xp.where(xp.isnan(energy_error), 0.0, xp.exp(xp.where(energy_error > 0, -energy_error, 0.0)))
