"""The chains of a run, on every rung of the ladder. It moves them under a tuning that it is given."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rkhs_langevin.backends.arrays import Array
from rkhs_langevin.backends.noise import Generators
from rkhs_langevin.inference.callback import Snapshot
from rkhs_langevin.inference.hmc import tempering
from rkhs_langevin.inference.hmc.basins.jumps import JUMPS, jump
from rkhs_langevin.inference.hmc.metric import DeviceMetric, Metric
from rkhs_langevin.inference.hmc.proposals import Proposals
from rkhs_langevin.inference.hmc.retries import Retries, is_settled
from rkhs_langevin.inference.hmc.target import Target
from rkhs_langevin.inference.hmc.transition import MAX_TRAJECTORY_STEPS, Controls, State, energy_thresholds
from rkhs_langevin.inference.hmc.tuning import Tuning
from rkhs_langevin.inference.hmc.whitened.transition import quickest_transition


@dataclass
class Tally:
    """What the run has done so far."""

    steps: int = 0  # of one chain, summed over its rungs
    not_finite: int = 0  # proposals rejected for that reason


class Record(NamedTuple):
    """Of one transition, with an entry for each row of the state. The first three may still be on the device."""

    first_error: Array  # in the energy
    last_error: Array  # the same, unless the trajectory was retried
    kinetic_energy: Array
    angle: np.ndarray
    steps: np.ndarray


class Ensemble:
    """Rows of the state are ordered by rung, so the first `len(chains)` of them are the cold chains.

    A `tolerated_error` of infinity turns the accept test off.
    """

    state: State  # from `place` on

    def __init__(
        self, target: Target, proposals: Proposals, seed: int, chains: range, tolerated_error: float = 0.0
    ) -> None:
        self.backend = target.backend
        self.proposals = proposals
        self.seed = seed
        self.chains = chains
        self.tolerated_error = tolerated_error
        self.aim_at(target)
        self.exchange = self.backend.replayable(tempering.exchange)
        self.generators = Generators(seed, chains.start)
        self.counter = 0  # of the noise; only `next_generator` advances it
        self.tally = Tally()
        self.refusals = self.backend.put(np.zeros(0))  # of each pair of rungs, in the last exchange
        self._placed: tuple[Metric, DeviceMetric] | None = None

    def aim_at(self, target: Target) -> None:
        """Move under this target from now on. The chains must then be placed in its coordinates."""
        self.target = target
        # Each chain has noise of its own for every rung it may ever have.
        normals = self.backend.normals(self.seed, self.chains.start * tempering.MAX_RUNGS)
        self.transition = quickest_transition(target, normals, len(self.chains))

    def place(self, v: np.ndarray) -> None:
        """Put the chains at `v`."""
        on_device = self.backend.put(v)
        tick = self.backend.put(self.counter * MAX_TRAJECTORY_STEPS)
        self.state = State(on_device, *self.target.evaluate(on_device, self.target.hyperparameters, tick))

    def reorder(self, rows: np.ndarray) -> None:
        """Make the state of these `rows` of it, which may repeat."""
        index = self.backend.put(rows)
        self.state = State._make(array[index] for array in self.state)

    def cold(self) -> State:
        """The cold chains, on the host."""
        return State._make(self.backend.get(*(array[: len(self.chains)] for array in self.state)))

    def next_generator(self) -> np.random.Generator:
        """Fresh randomness on the host, until the next call. Seed, chains and counter decide it."""
        self.counter += 1
        return self.generators.at(self.counter)

    def move(self, tuning: Tuning) -> np.ndarray:
        """Move every chain once. Returns the first trajectories' energy errors, (transitions, rungs, chains)."""
        errors = np.array(self.backend.get(*(record.first_error for record in self.queue_move(tuning))))
        self.count_not_finite(errors)
        return errors.reshape(tuning.transitions, len(tuning.ladder), -1)

    def queue_move(self, tuning: Tuning) -> list[Record]:
        """Set one move going. Unless it retries or jumps, it does not wait for the device."""
        records = [self._advance(tuning) for _ in range(tuning.transitions)]
        if tuning.jumps and tuning.basins:
            for _ in range(JUMPS):
                self.state = jump(self.target, self.state, tuning.basins, self.next_generator())
            self.tally.steps += JUMPS
        return records

    def count_not_finite(self, energy_errors: np.ndarray) -> None:
        """Add these proposals to the tally."""
        self.tally.not_finite += int(np.count_nonzero(~np.isfinite(energy_errors)))

    def snapshot(self) -> Snapshot:
        """What a checkpoint keeps."""
        state = dict(zip(State._fields, self.backend.get(*self.state), strict=True))
        return {**state, **vars(self.tally), "counter": self.counter}

    def restore(self, saved: Snapshot) -> None:
        """Continue from a `snapshot`."""
        self.state = State._make(self.backend.put(saved[name], exact=True) for name in State._fields)
        self.tally = Tally(saved["steps"], saved["not_finite"])
        self.counter = saved["counter"]

    def _advance(self, tuning: Tuning) -> Record:
        """One transition of every chain, and then exchanges between the rungs."""
        rng = self.next_generator()
        rungs = len(tuning.ladder)
        count = len(self.chains)
        steps = self.proposals.draw(tuning, count, rng)
        inverse_temperature = tuning.ladder.repeat(count)
        temperature = np.ones(rungs * count)
        controls = Controls(
            angle=steps.angles,
            inverse_temperature=inverse_temperature,
            temperature=temperature,
            energy_threshold=energy_thresholds(rng, temperature, self.tolerated_error),
            gradient_weight=inverse_temperature * steps.is_forced,
        )
        record = self._transit(tuning, controls, steps.number)
        if rungs > 1:
            ladder = self.backend.put(tuning.ladder, exact=True)
            thresholds = tempering.exchange_thresholds(rungs, count, self.counter % 2, rng)
            self.state, self.refusals = self.exchange(self.state, ladder, self.backend.put(thresholds, exact=True))
        return record

    def _transit(self, tuning: Tuning, controls: Controls, steps: int) -> Record:
        start = self.state
        metric = self._on_device(tuning.metric)
        stacked = self.backend.put(controls, exact=True)
        self.target.model.reseed(self.seed, self.chains.start, self.counter)
        self.state, (error, kinetic) = self.transition(
            start, metric, self.target.hyperparameters, stacked, steps, self.counter
        )
        self.tally.steps += steps * len(tuning.ladder)
        record = Record(error, error, kinetic, controls.angle, np.full(len(controls.angle), steps))
        if not tuning.halvings:
            return record
        (first_error,) = self.backend.get(error)
        if is_settled(first_error).all():
            return record
        noise = self.transition.noise(start, self.backend.scalar(self.counter))
        retried = Retries(self.transition, metric, controls, steps, noise).run(
            start, self.state, first_error, tuning.halvings
        )
        self.state = retried.state
        self.tally.steps += retried.steps
        return record._replace(
            last_error=self.backend.put(retried.energy_error, exact=True),
            angle=record.angle / 2**retried.halvings,
            steps=record.steps * 2**retried.halvings,
        )

    def _on_device(self, metric: Metric) -> DeviceMetric:
        if self._placed is None or self._placed[0] is not metric:
            self._placed = (metric, metric.on(self.backend))
        return self._placed[1]
