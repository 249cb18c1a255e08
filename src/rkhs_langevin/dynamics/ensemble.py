"""Hamiltonian chains on every rung of a ladder, with the tuning that moves them."""

import math
from dataclasses import dataclass, fields

import numpy as np

from rkhs_langevin.backends.noise import Stream, generator
from rkhs_langevin.dynamics import tempering
from rkhs_langevin.dynamics.hamiltonian import Hamiltonian, Position, acceptance
from rkhs_langevin.dynamics.reference import Reference
from rkhs_langevin.dynamics.target import Target
from rkhs_langevin.dynamics.watcher import Snapshot

QUARTER_TURN = math.pi / 2  # after which a draw from the reference is independent of the last
MAX_STEPS = 128
MAX_PCN_STEPS = 500


@dataclass
class Tuning:
    ladder: np.ndarray  # heats, coldest first
    angle: np.ndarray  # the step of each rung
    path: float = QUARTER_TURN
    transitions: int = 0  # so far; also the counter of the noise
    steps: int = 0  # integrator steps of one chain, summed over its rungs
    not_finite: int = 0  # proposals rejected for that reason


class Ensemble:
    """Rows are ordered by rung, so the first `len(chains)` of them target π."""

    def __init__(self, target: Target, seed: int, chains: range, adjusted: bool = True) -> None:
        self.target, self.backend, self.seed, self.chains, self.adjusted = (
            target,
            target.backend,
            seed,
            chains,
            adjusted,
        )
        self.tuning = Tuning(np.ones(1), np.full(1, 0.5))
        self.refusals = np.zeros(0)
        self.use(Reference.prior(len(target.widths)))

    def use(self, reference: Reference) -> None:
        self.reference, self.hamiltonian = reference, Hamiltonian(self.target, reference)

    def place(self, v: np.ndarray) -> None:
        on_device = self.backend.put(v)
        self.position = Position(on_device, *self.target.evaluate(on_device))

    def reorder(self, rows: np.ndarray) -> None:
        index = self.backend.put(rows)
        self.position = Position._make(array[index] for array in self.position)

    def cold(self) -> tuple[np.ndarray, np.ndarray]:
        """v and βL of the chains that target π, on the host."""
        count = len(self.chains)
        return self.backend.get(self.position.v[:count]), self.backend.get(self.position.loss[:count])

    def rng(self) -> np.random.Generator:
        self.tuning.transitions += 1
        return generator(self.seed, self.chains.start, self.tuning.transitions)

    def move(self, gain: float = 0.0) -> np.ndarray:
        """Move every chain to a nearly independent point, tuning the step if `gain`; the cold chains' acceptance."""
        tuning = self.tuning
        if self.target.model.has_gradient:
            goal, rates = 0.8, self._transition()
        else:
            repeats = int(np.clip(8 / np.median(tuning.angle) ** 2, 1, MAX_PCN_STEPS))
            goal, rates = 0.25, np.mean([self._transition() for _ in range(repeats)], axis=0)
        if gain:
            tuning.angle = np.clip(tuning.angle * np.exp(gain * (rates.mean(1) - goal)), 1e-6, QUARTER_TURN)
        return rates[0]

    def _transition(self) -> np.ndarray:
        tuning, rng, count = self.tuning, self.rng(), len(self.chains)
        rungs = len(tuning.ladder)
        steps, angle = self._path(rng)
        # Each chain has noise of its own for every rung it may ever have.
        rows = range(self.chains.start * tempering.MAX_RUNGS, self.chains.start * tempering.MAX_RUNGS + rungs * count)
        noise = self.backend.normal(self.seed, Stream.STEP, rows, tuning.transitions, (1, len(self.target.widths)))[0]
        allowance = rng.exponential(size=len(rows)) if self.adjusted else np.full(len(rows), np.inf)
        self.target.model.reseed(self.seed, self.chains.start, tuning.transitions)
        heat = np.repeat(tuning.ladder, count)
        self.position, error = self.hamiltonian.transition(self.position, noise, steps, angle, heat, allowance)
        tuning.steps += steps * rungs
        tuning.not_finite += int(np.isnan(error).sum())
        if rungs > 1:
            losses = self.backend.get(self.position.loss).reshape(rungs, count)
            order, self.refusals = tempering.exchange(tuning.ladder, losses, tuning.transitions % 2, rng)
            self.reorder(order)
        return acceptance(error).reshape(rungs, count)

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
        position = {name: self.backend.get(array) for name, array in self.position._asdict().items()}
        return {**position, **vars(self.tuning), **vars(self.reference)}

    def restore(self, saved: Snapshot) -> None:
        self.tuning = Tuning(**{field.name: saved[field.name] for field in fields(Tuning)})
        self.use(Reference(saved["basis"], saved["curvatures"]))
        self.position = Position(*(self.backend.put(saved[name], exact=True) for name in Position._fields))
