"""The chains of a run, on every rung of the ladder. It moves them under a tuning that it is given."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rkhs_langevin.backends.arrays import Array, namespace
from rkhs_langevin.backends.noise import Generators
from rkhs_langevin.inference.callback import Snapshot
from rkhs_langevin.inference.hmc import tempering
from rkhs_langevin.inference.hmc.metric import DeviceMetric, Metric
from rkhs_langevin.inference.hmc.proposals import Proposals, jittered
from rkhs_langevin.inference.hmc.target import Target
from rkhs_langevin.inference.hmc.transition import (
    MAX_TRAJECTORY_STEPS,
    Controls,
    State,
    Transition,
    acceptance,
    energy_thresholds,
)
from rkhs_langevin.inference.hmc.tuning import Tuning


@dataclass
class Tally:
    """What the run has done so far."""

    steps: int = 0  # of one chain, summed over its rungs
    not_finite: int = 0  # proposals rejected for that reason


class Block(NamedTuple):
    """Draws of the cold chains: those that target π."""

    v: np.ndarray  # (draws, chains, modes)
    loss: np.ndarray  # βL, (draws, chains)
    acceptance: np.ndarray


class Ensemble:
    """Rows of the state are ordered by rung, so the first `len(chains)` of them are the cold chains.

    A `tolerated_error` of infinity turns the accept test off.
    """

    state: State  # from `place` on

    def __init__(
        self, target: Target, proposals: Proposals, seed: int, chains: range, tolerated_error: float = 0.0
    ) -> None:
        self.target = target
        self.backend = target.backend
        self.proposals = proposals
        self.seed = seed
        self.chains = chains
        self.tolerated_error = tolerated_error
        # Each chain has noise of its own for every rung it may ever have.
        self.transition = Transition(target, self.backend.normals(seed, chains.start * tempering.MAX_RUNGS))
        self.exchange = self.backend.replayable(tempering.exchange)
        self.generators = Generators(seed, chains.start)
        self.counter = 0  # of the noise; only `next_generator` advances it
        self.tally = Tally()
        self.refusals = self.backend.put(np.zeros(0))  # of each pair of rungs, in the last exchange
        self._placed: tuple[Metric, DeviceMetric] | None = None

    def place(self, v: np.ndarray) -> None:
        """Put the chains at `v`."""
        on_device = self.backend.put(v)
        tick = self.backend.put(self.counter * MAX_TRAJECTORY_STEPS)
        self.state = State(on_device, *self.target.evaluate(on_device, self.target.hyperparameters, tick))

    def reorder(self, rows: np.ndarray) -> None:
        """Make the state of these `rows` of it, which may repeat."""
        index = self.backend.put(rows)
        self.state = State._make(array[index] for array in self.state)

    def cold(self) -> tuple[np.ndarray, np.ndarray]:
        """v and βL of the cold chains, on the host."""
        count = len(self.chains)
        v, loss = self.backend.get(self.state.v[:count], self.state.loss[:count])
        return v, loss

    def next_generator(self) -> np.random.Generator:
        """Fresh randomness on the host, until the next call. Seed, chains and counter decide it."""
        self.counter += 1
        return self.generators.at(self.counter)

    def move(self, tuning: Tuning) -> np.ndarray:
        """Move every chain once. Returns the acceptance, (rungs, chains)."""
        (errors,) = self.backend.get(self._queue_move(tuning))
        return self._acceptance(errors)

    def draw(self, tuning: Tuning, count: int, thin: int, last_step: float) -> Block:
        """`count` draws, `thin` moves apart, with one wait for the device. It stops once `last_step` is reached."""
        if thin > self.backend.draws_per_wait:
            return self._draw_move_by_move(tuning, thin)
        xp = namespace(self.state.v)
        cold = len(self.chains)
        points = []
        losses = []
        errors = []
        for _ in range(count):
            errors += [self._queue_move(tuning) for _ in range(thin)]
            points.append(xp.asarray(self.state.v[:cold], copy=True))  # a view would keep every rung alive
            losses.append(self.state.loss[:cold])
            if self.tally.steps >= last_step:
                break
        v, loss, all_errors = self.backend.get(_stacked(points), _stacked(losses), _stacked(errors))
        rates = self._acceptance(all_errors.swapaxes(0, 1))[:, 0]
        return Block(v, loss, rates.reshape(len(v), thin, cold).sum(1) / thin)

    def snapshot(self) -> Snapshot:
        """What a checkpoint keeps."""
        state = dict(zip(State._fields, self.backend.get(*self.state), strict=True))
        return {**state, **vars(self.tally), "counter": self.counter}

    def restore(self, saved: Snapshot) -> None:
        """Continue from a `snapshot`."""
        self.state = State._make(self.backend.put(saved[name], exact=True) for name in State._fields)
        self.tally = Tally(saved["steps"], saved["not_finite"])
        self.counter = saved["counter"]

    def _draw_move_by_move(self, tuning: Tuning, thin: int) -> Block:
        """One draw. It queues nothing, since memory must not grow with `thin`."""
        total = self.move(tuning)[0]
        for _ in range(thin - 1):
            total = total + self.move(tuning)[0]
        v, loss = self.cold()
        return Block(v[None], loss[None], total[None] / thin)

    def _queue_move(self, tuning: Tuning) -> Array:
        """Set one move going. Its energy errors, (transitions, rungs, chains), stay on the device."""
        return _stacked([self._advance(tuning) for _ in range(self.proposals.transitions(tuning))])

    def _advance(self, tuning: Tuning) -> Array:
        """One transition of every chain, and then exchanges between the rungs."""
        rng = self.next_generator()
        rungs = len(tuning.ladder)
        count = len(self.chains)
        steps, angles = self.proposals.steps(tuning, rng)
        temperature = np.ones(rungs * count)
        controls = Controls(
            angle=jittered(angles.repeat(count), tuning.trajectory_length, rng),
            inverse_temperature=tuning.ladder.repeat(count),
            temperature=temperature,
            energy_threshold=energy_thresholds(rng, temperature, self.tolerated_error),
        )
        self.target.model.reseed(self.seed, self.chains.start, self.counter)
        self.state, statistics = self.transition(
            self.state,
            self._on_device(tuning.metric),
            self.target.hyperparameters,
            self.backend.put(controls, exact=True),
            steps,
            self.counter,
        )
        self.tally.steps += steps * rungs
        if rungs > 1:
            ladder = self.backend.put(tuning.ladder, exact=True)
            thresholds = tempering.exchange_thresholds(rungs, count, self.counter % 2, rng)
            self.state, self.refusals = self.exchange(self.state, ladder, self.backend.put(thresholds, exact=True))
        return statistics.energy_error.reshape(rungs, count)

    def _on_device(self, metric: Metric) -> DeviceMetric:
        if self._placed is None or self._placed[0] is not metric:
            self._placed = (metric, metric.on(self.backend))
        return self._placed[1]

    def _acceptance(self, errors: np.ndarray) -> np.ndarray:
        """The mean acceptance over the first axis of `errors`. Also counts those that are not finite."""
        self.tally.not_finite += int(np.count_nonzero(np.isnan(errors)))
        return acceptance(errors).sum(0) / len(errors)


def _stacked(arrays: list[Array]) -> Array:
    """A lone array, which is the rule on NumPy, is not copied."""
    return arrays[0][None] if len(arrays) == 1 else namespace(arrays[0]).stack(arrays)
