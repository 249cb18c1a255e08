"""Global minimisation: rounds of heating and cooling with preconditioned Langevin moves, each then polished."""

from dataclasses import dataclass, fields

import numpy as np

from rkhs_langevin.backends.noise import generator
from rkhs_langevin.backends.primitives import Array, exp, namespace
from rkhs_langevin.dynamics.hamiltonian import Controls, Hamiltonian, Metric, Position, acceptance
from rkhs_langevin.dynamics.reference import Reference, fit_reference
from rkhs_langevin.dynamics.target import Target
from rkhs_langevin.dynamics.watcher import Watcher
from rkhs_langevin.models.problem import Problem

MOVES, STEPS = 36, 8  # in one round: temperatures passed through, and integrator steps at each
COOLING = 20.0
TOLERATED = 3  # the energy error, in units of the temperature, that is always accepted
PEAKS = 0.05, 3.0  # the range of a round's highest temperature, as a share of the melting point
CAPS = 0.02, 2.0  # the range of a held chain's prior variance, as a share of the best point's mean square
SAME = 1e-5  # minima closer in value than this share of the gain are one, if they also lie together


@dataclass
class Search:
    """Everything that a round passes to the next."""

    v: np.ndarray  # each chain's best point
    value: np.ndarray
    angle: np.ndarray
    basis: np.ndarray
    curvatures: np.ndarray
    minima: np.ndarray  # the distinct minima so far, lowest first
    minimum_values: np.ndarray
    reached: np.ndarray  # (minima, chains): who arrived there from elsewhere
    history: np.ndarray  # the best value after each round


def expected_steps(problem: Problem, patience: int) -> int:
    """The integrator steps of a search that improves for as many rounds as it then waits."""
    return 0 if problem.model.convex else 2 * patience * MOVES * STEPS


def _log_uniform(rng: np.random.Generator, ends: tuple[float, float], count: int) -> np.ndarray:
    return ends[0] * (ends[1] / ends[0]) ** rng.random(count)


def _adapted(angle: Array, error: Array, temperature: Array) -> Array:
    """Each chain's angle, nudged towards an acceptance of 0.75."""
    return (angle * exp(acceptance(error / temperature - TOLERATED) - 0.75)).clip(1e-5, 1.0)


class Annealer:
    def __init__(self, target: Target, seed: int, start: np.ndarray) -> None:
        self.target, self.backend, self.seed, self.start = target, target.backend, seed, start / target.widths
        self.chains = range(len(start))
        self.hamiltonian = Hamiltonian(target, seed, first_chain=0)
        self.adapt = self.backend.replayable(_adapted)
        self.at_start = float(np.max(target.energy(self.start)[0]))

    def run(self, patience: int, max_rounds: int, watcher: Watcher) -> Search:
        saved = watcher.restore()
        if saved and len(saved["history"]) <= max_rounds + 1:
            search = Search(**{field.name: saved[field.name] for field in fields(Search)})
        else:
            search = self._begin()
        while len(search.history) <= max_rounds and not self.settled(search, patience):
            self._round(search)
            watcher.update(len(search.history) - 1, max_rounds, lambda: vars(search))
        watcher.update(len(search.history) - 1, len(search.history) - 1, lambda: vars(search), final=True)
        reference = self._refit(search.minima[:1], Reference(search.basis, search.curvatures), len(search.history))
        polished = self.target.descend(search.minima[:1], reference, 1e-16 * self._gain(search), 2000)
        search.minima[0], search.minimum_values[0] = polished.x[0], polished.value[0]
        return search

    def settled(self, search: Search, patience: int) -> bool:
        if self.target.model.convex:
            return True
        history = search.history
        return len(history) > patience and history[-1 - patience] - history[-1] < SAME * self._gain(search)

    def _gain(self, search: Search) -> float:
        """How far F falls from the start: the scale of its barriers."""
        best = search.value.min()
        return float(max(self.at_start - best, np.median(search.value) - best, 0.1 * abs(best), 1e-30))

    def _begin(self) -> Search:
        rng, count = generator(self.seed, 0, 0), len(self.chains)
        mode, reference = self.target.laplace(self.start[:1], rng, 1e-9 * abs(self.at_start))
        v = self.start.copy()
        v[0] = mode[0]
        empty = np.empty((0, v.shape[1])), np.empty(0), np.empty((0, count), bool), np.empty(0)
        search = Search(v, self.target.energy(v)[0], np.full(count, 0.2), reference.basis, reference.curvatures, *empty)
        if (self.start == self.start[0]).all() and not self.target.model.convex:
            # Spread the starts from very near to as far as the gain could pay for.
            reach = np.sqrt(self._gain(search) / v.shape[1]) * np.geomspace(1e-3, 1, count - 1)[:, None]
            v[1:] += reach * rng.standard_normal(v[1:].shape)
            search.v = np.where(np.isfinite(self.target.energy(v)[0])[:, None], v, self.start)
        self._polish(search, search.v, np.full(count, np.inf))
        return search

    def _round(self, search: Search) -> None:
        number, count = len(search.history), len(self.chains)
        rng = generator(self.seed, 0, number)
        # Odd chains start from the best point known; even ones keep to their own, and so keep exploring.
        sources = np.where(np.arange(count) % 2, search.value.argmin(), np.arange(count))
        reference = self._refit(search.v[np.argsort(search.value)], Reference(search.basis, search.curvatures), number)
        search.basis, search.curvatures = reference.basis, reference.curvatures
        # At the melting point, the thermal energy of the directions that the data constrain equals the gain.
        melting = 2 * self._gain(search) / max((reference.curvatures / (1 + reference.curvatures)).sum(), 1)
        peaks = melting * _log_uniform(rng, PEAKS, count)
        # Hot chains drift to huge coefficients, where the loss is flat. So most are held near the size of the
        # best point, and flatten the loss instead.
        size = np.mean(search.v[search.value.argmin()] ** 2)
        caps = np.where(np.arange(count) % 6 < 2, np.inf, (size or np.inf) * _log_uniform(rng, CAPS, count))
        cooled = np.geomspace(1, COOLING, MOVES)[:, None]
        temperatures = np.minimum(peaks / cooled, caps)
        # Only the location of the minima matters, so errors of a few times kT are let through.
        allowances = temperatures * (TOLERATED + rng.exponential(size=temperatures.shape))
        schedule = np.stack([temperatures * cooled / peaks, temperatures, allowances], axis=1)
        v, search.angle = self._cool(search.v[sources], search.angle, reference, schedule, number * MOVES)
        self._polish(search, v, search.value[sources])

    def _cool(
        self, v: np.ndarray, angle: np.ndarray, reference: Reference, schedule: np.ndarray, first_move: int
    ) -> list[np.ndarray]:
        """The points and angles after a move for each heat, temperature and allowance, with one wait for the device."""
        backend = self.backend
        metric = Metric.of(reference, backend)
        start = backend.put(v)
        position = Position(start, *self.target.evaluate(start))
        angle = backend.put(angle, exact=True)
        for number, (heat, temperature, allowance) in enumerate(backend.put(schedule, exact=True), first_move):
            controls = namespace(angle).stack(Controls(angle, heat, temperature, allowance))
            position, error = self.hamiltonian.transition(position, metric, controls, STEPS, number)
            angle = self.adapt(angle, error, temperature)
        return backend.get(position.v, angle)

    def _refit(self, v: np.ndarray, previous: Reference, number: int) -> Reference:
        return fit_reference(self.target.hessian(v), previous, generator(self.seed, 1, number))

    def _polish(self, search: Search, v: np.ndarray, began_at: np.ndarray) -> None:
        reference, same = Reference(search.basis, search.curvatures), SAME * self._gain(search)
        found = self.target.descend(v, reference, 1e-3 * same, 300)
        improved = found.value < search.value
        search.v[improved], search.value[improved] = found.x[improved], found.value[improved]
        for chain in np.argsort(found.value):
            if found.converged[chain] or found.value[chain] <= search.value.min():
                index = self._file(search, found.x[chain], found.value[chain], same)
                search.reached[index, chain] |= not abs(found.value[chain] - began_at[chain]) <= same
        search.history = np.append(search.history, search.value.min())

    def _file(self, search: Search, v: np.ndarray, value: float, same: float) -> int:
        """The index of this minimum, which is added if new."""
        for known in np.flatnonzero(np.abs(search.minimum_values - value) <= same):
            if np.linalg.norm(search.minima[known] - v) <= 0.05 * np.linalg.norm(v) + 3 * np.sqrt(same):
                if value < search.minimum_values[known]:
                    search.minima[known], search.minimum_values[known] = v, value
                return int(known)
        index = int(np.searchsorted(search.minimum_values, value))
        search.minima = np.insert(search.minima, index, v, axis=0)
        search.minimum_values = np.insert(search.minimum_values, index, value)
        search.reached = np.insert(search.reached, index, False, axis=0)
        return index
