"""Hamiltonian chains on every rung of a ladder, with the tuning that moves them."""

import math
from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from rkhs_langevin.backends.noise import generator
from rkhs_langevin.backends.primitives import Array, namespace
from rkhs_langevin.dynamics import tempering
from rkhs_langevin.dynamics.hamiltonian import MAX_STEPS, Controls, Hamiltonian, Metric, Position, acceptance
from rkhs_langevin.dynamics.reference import Reference
from rkhs_langevin.dynamics.target import Target
from rkhs_langevin.dynamics.watcher import Snapshot

QUARTER_TURN = math.pi / 2  # after which a draw from the reference is independent of the last
MAX_PCN_STEPS = 500


@dataclass
class Tuning:
    ladder: np.ndarray  # heats, coldest first
    angle: np.ndarray  # the step of each rung
    path: float = QUARTER_TURN
    transitions: int = 0  # so far; also the counter of the noise
    steps: int = 0  # integrator steps of one chain, summed over its rungs
    not_finite: int = 0  # proposals rejected for that reason


class Draws(NamedTuple):
    """A block of draws of the chains that target π."""

    v: np.ndarray  # (draws, chains, modes)
    loss: np.ndarray  # βL, (draws, chains)
    acceptance: np.ndarray


class Ensemble:
    """Rows are ordered by rung, so the first `len(chains)` of them target π."""

    def __init__(self, target: Target, seed: int, chains: range, adjusted: bool = True) -> None:
        self.target = target
        self.backend = target.backend
        self.seed = seed
        self.chains = chains
        self.adjusted = adjusted
        # Each chain has noise of its own for every rung it may ever have.
        self.hamiltonian = Hamiltonian(target, seed, chains.start * tempering.MAX_RUNGS)
        self.exchange = self.backend.replayable(tempering.exchange)
        self.tuning = Tuning(np.ones(1), np.full(1, 0.5))
        self.refusals = self.backend.put(np.zeros(0))  # of each pair of rungs, in the last transition
        self.use(Reference.prior(len(target.widths)))

    def use(self, reference: Reference) -> None:
        self.reference = reference
        self.metric = Metric.of(reference, self.backend)

    def place(self, v: np.ndarray) -> None:
        on_device = self.backend.put(v)
        self.position = Position(
            on_device, *self.target.evaluate(on_device, self.backend.put(self.tuning.transitions * MAX_STEPS))
        )

    def reorder(self, rows: np.ndarray) -> None:
        index = self.backend.put(rows)
        self.position = Position._make(array[index] for array in self.position)

    def cold(self) -> tuple[np.ndarray, np.ndarray]:
        """v and βL of the chains that target π, on the host."""
        count = len(self.chains)
        v, loss = self.backend.get(self.position.v[:count], self.position.loss[:count])
        return v, loss

    def rng(self) -> np.random.Generator:
        self.tuning.transitions += 1
        return generator(self.seed, self.chains.start, self.tuning.transitions)

    def move(self, gain: float = 0.0) -> np.ndarray:
        """Move every chain to a nearly independent point, tuning the step if `gain`; the cold chains' acceptance."""
        tuning = self.tuning
        rates = self._acceptance(*self.backend.get(self._queue_move()))
        if gain:
            goal = 0.8 if self.target.model.has_gradient else 0.25
            tuning.angle = np.clip(tuning.angle * np.exp(gain * (rates.mean(1) - goal)), 1e-6, QUARTER_TURN)
        return rates[0]

    def draw(self, count: int, thin: int, last_step: float) -> Draws:
        """`count` draws, `thin` moves apart, with one wait for the device. It stops once `last_step` is reached."""
        if thin > self.backend.draws_per_wait:  # too many moves to queue: memory must not grow with `thin`
            rates = sum((self.move() for _ in range(thin - 1)), start=self.move()) / thin
            v, loss = self.cold()
            return Draws(v[None], loss[None], rates[None])
        xp = namespace(self.position.v)
        cold = len(self.chains)
        points, losses, errors = [], [], []
        for _ in range(count):
            errors += [self._queue_move() for _ in range(thin)]
            points.append(xp.asarray(self.position.v[:cold], copy=True))  # a view would keep every rung alive
            losses.append(self.position.loss[:cold])
            if self.tuning.steps >= last_step:
                break
        v, loss, all_errors = self.backend.get(_stacked(points), _stacked(losses), _stacked(errors))
        rates = self._acceptance(all_errors.swapaxes(0, 1))[:, 0]
        return Draws(v, loss, rates.reshape(len(v), thin, cold).sum(1) / thin)

    def _queue_move(self) -> Array:
        """Set one move going. Its energy errors, (transitions, rungs, chains), stay on the device."""
        repeats = 1
        if not self.target.model.has_gradient:
            repeats = int(np.clip(8 / np.median(self.tuning.angle) ** 2, 1, MAX_PCN_STEPS))
        return _stacked([self._transition() for _ in range(repeats)])

    def _acceptance(self, errors: np.ndarray) -> np.ndarray:
        """The mean acceptance over the first axis of `errors`. Also counts those that are not finite."""
        self.tuning.not_finite += int(np.count_nonzero(np.isnan(errors)))
        return acceptance(errors).sum(0) / len(errors)

    def _transition(self) -> Array:
        tuning = self.tuning
        rng = self.rng()
        rungs = len(tuning.ladder)
        count = len(self.chains)
        steps, angle = self._path(rng)
        allowance = rng.exponential(size=len(angle)) if self.adjusted else np.full(len(angle), np.inf)
        controls = Controls(angle, np.repeat(tuning.ladder, count), np.ones(len(angle)), allowance)
        self.target.model.reseed(self.seed, self.chains.start, tuning.transitions)
        self.position, error = self.hamiltonian.transition(
            self.position, self.metric, self.backend.put(controls, exact=True), steps, tuning.transitions
        )
        tuning.steps += steps * rungs
        if rungs > 1:
            thresholds = tempering.exchange_thresholds(rungs, count, tuning.transitions % 2, rng)
            self.position, self.refusals = self.exchange(
                self.position, self.backend.put(tuning.ladder, exact=True), self.backend.put(thresholds, exact=True)
            )
        return error.reshape(rungs, count)

    def _path(self, rng: np.random.Generator) -> tuple[int, np.ndarray]:
        """The number of steps, and each row's angle."""
        tuning = self.tuning
        typical = np.sort(tuning.angle)[len(tuning.angle) // 2]
        steps = min(int(tuning.path / typical + rng.random()), MAX_STEPS) if self.target.model.has_gradient else 1
        angle = np.minimum(tuning.path / steps, 1.5 * tuning.angle) if self.target.model.has_gradient else tuning.angle
        # Jitter breaks resonance on long paths; the rare short step frees a chain from a tight corner.
        jitter, short = rng.random((2, len(tuning.angle) * len(self.chains)))
        width = 0.6 - 0.5 * QUARTER_TURN / tuning.path
        factor = (1 + width * (2 * jitter - 1)) * np.minimum(short / 0.06, 1)
        return steps, np.minimum(np.repeat(angle, len(self.chains)) * factor, 1.8)

    def snapshot(self) -> Snapshot:
        position = dict(zip(Position._fields, self.backend.get(*self.position), strict=True))
        return {**position, **vars(self.tuning), **vars(self.reference)}

    def restore(self, saved: Snapshot) -> None:
        self.tuning = Tuning(**{field.name: saved[field.name] for field in fields(Tuning)})
        self.use(Reference(saved["basis"], saved["curvatures"]))
        self.position = Position(*(self.backend.put(saved[name], exact=True) for name in Position._fields))


def _stacked(arrays: list[Array]) -> Array:
    """A lone array, which is the rule on NumPy, is not copied."""
    return arrays[0][None] if len(arrays) == 1 else namespace(arrays[0]).stack(arrays)
