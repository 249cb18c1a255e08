"""Warm-up of the exact sampler, as a list of stages. Everything it tunes is frozen afterwards."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from rkhs_langevin.dynamics import tempering
from rkhs_langevin.dynamics.ensemble import QUARTER_TURN, Ensemble
from rkhs_langevin.dynamics.mixing import worst_mixing
from rkhs_langevin.dynamics.reference import fit_reference

DEFAULT_MOVES = 48
LONGEST_PATH = 16 * QUARTER_TURN
DISAGREEMENT = 1.4  # the R-hat over a short window that calls for tempering

Stage = Callable[[], None]


class Warmup:
    def __init__(self, ensemble: Ensemble, start: np.ndarray, moves: int, temper: bool | None) -> None:
        """`temper=None` tempers if chains annealed from the prior end up apart."""
        self.ensemble, self.target, self.start, self.temper = ensemble, ensemble.target, start, temper
        self.window = math.ceil(moves / 6)
        self.annealed = np.zeros(0)

    def stages(self) -> list[Stage]:
        settle: list[Stage] = [self.refit, self.refit, self.lengthen, self.lengthen]
        if self.temper is False:
            return [self.begin, *settle]
        return [self.begin, self.anneal, *settle, self.decide, *(partial(self.respace, 2**k) for k in (1, 2, 3, 3))]

    def begin(self) -> None:
        ensemble, start = self.ensemble, self.start / self.target.widths
        if self.target.model.has_gradient:
            rng = ensemble.rng()
            mode, reference = self.target.laplace(start[:1], rng)
            ensemble.use(reference)
            if (start == start[0]).all():
                start = self._finite(mode + reference.power(rng.standard_normal(start.shape), -0.5) / 2, mode)
        ensemble.place(start)

    def anneal(self) -> None:
        """Cool three chains in four from the prior, so that they find basins other than the start's."""
        ensemble, tuning = self.ensemble, self.ensemble.tuning
        begun, _ = ensemble.cold()
        ensemble.place(self._finite(ensemble.rng().standard_normal(begun.shape), begun))
        stiffest, heats = ensemble.reference.curvatures.max(initial=10), [0.0]
        while heats[-1] < 1:
            heats.append(tempering.next_heat(heats[-1], ensemble.cold()[1], stiffest))
            tuning.ladder = np.array(heats[-1:])
            ensemble.move(gain=1.0)
        self.annealed = np.array(heats)
        ensemble.place(np.where(np.arange(len(begun))[:, None] % 4 == 3, begun, ensemble.cold()[0]))

    def refit(self) -> None:
        ensemble = self.ensemble
        visited, rates = self._run(self.window, gain=1.2)
        lost = rates < 0.2 * np.median(rates) if self.target.model.convex else self._negligible()
        if lost.any() and not lost.all():
            rows = np.arange(len(lost))
            rows[lost] = np.resize(rows[~lost], lost.sum())
            ensemble.reorder(rows)
        if self.target.model.has_gradient:
            points = np.concatenate([ensemble.cold()[0], visited[~lost, len(visited[0]) // 2, :-1]])
            ensemble.use(fit_reference(self.target.hessian(points), ensemble.reference, ensemble.rng()))

    def lengthen(self) -> None:
        """Stretch the path until the slowest direction also turns by a quarter."""
        tuning = self.ensemble.tuning
        visited, rates = self._run(2 * self.window, gain=0.5)
        if not self.target.model.has_gradient or visited.shape[1] < 4:
            return
        v = visited[..., :-1]
        coordinates = np.concatenate([v, v @ self.ensemble.reference.basis[-64:].T], axis=2)
        jumps = (np.diff(coordinates, axis=1) ** 2).mean((0, 1)) / (2 * coordinates.var(1, ddof=1).mean(0) + 1e-300)
        # The smallest of many noisy figures is low by chance: allow for that.
        chance = math.sqrt(4 * math.log(len(jumps) + 1) / (v.shape[0] * v.shape[1]))
        turned = math.acos(1 - min(1, (jumps.min() + chance) / max(rates.mean(), 0.1)))
        tuning.path = min(tuning.path * min(QUARTER_TURN / turned, 3), LONGEST_PATH)

    def decide(self) -> None:
        ensemble, tuning = self.ensemble, self.ensemble.tuning
        if self.temper is None and self._agree(self._run(5 * self.window, gain=0.1)[0]):
            return
        tuning.ladder = tempering.first_ladder(self.annealed)
        tuning.angle, tuning.path = np.repeat(tuning.angle, len(tuning.ladder)), QUARTER_TURN
        ensemble.reorder(np.tile(np.arange(len(ensemble.chains)), len(tuning.ladder)))

    def respace(self, windows: int) -> None:
        ensemble, tuning = self.ensemble, self.ensemble.tuning
        if len(tuning.ladder) > 1 and self.window:
            refusals = []
            for _ in range(windows * self.window):
                ensemble.move(gain=1 / windows)
                refusals += ensemble.backend.get(ensemble.refusals)
            tuning.ladder = tempering.equalised(tuning.ladder, np.mean(refusals[len(refusals) // 2 :], axis=0))

    def _negligible(self) -> np.ndarray:
        """Chains whose basin would weigh nothing beside the best one, even if it held the prior's whole mass."""
        v, loss = self.ensemble.cold()
        if not self.target.model.has_gradient:  # without curvature, the best basin's width is unknown
            return np.zeros(len(v), bool)
        narrowness = np.log1p(self.ensemble.reference.curvatures).sum() / 2
        return loss > (loss + np.vecdot(v, v) / 2).min() + narrowness + 30

    def _agree(self, visited: np.ndarray) -> bool:
        """Whether the chains share a basin. A lone chain cannot show that."""
        along = visited[..., :-1] @ self.ensemble.reference.basis[-64:].T
        columns = np.concatenate(
            [visited[..., :64], along, visited[..., -1:][..., : int(np.ptp(visited[..., -1]) > 0)]], 2
        )
        return len(visited) >= 4 and worst_mixing(columns, with_ess=False).rhat < DISAGREEMENT

    def _run(self, moves: int, gain: float) -> tuple[np.ndarray, np.ndarray]:
        """The cold chains' v and βL as (chains, moves + 1, modes + 1), and each chain's acceptance."""
        visited, rates = [np.column_stack(self.ensemble.cold())], np.zeros(len(self.ensemble.chains))
        for _ in range(moves):
            rates += self.ensemble.move(gain) / moves
            visited.append(np.column_stack(self.ensemble.cold()))
        return np.stack(visited, 1), rates

    def _finite(self, v: np.ndarray, fallback: np.ndarray) -> np.ndarray:
        energy, gradient = self.target.energy(v)
        return np.where(np.isfinite(energy + gradient.sum(1))[:, None], v, fallback)
