"""Warm-up, as a list of stages. It alone changes the tuning, which is frozen afterwards."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from typing_extensions import override

from rkhs_langevin.inference.callback import Snapshot
from rkhs_langevin.inference.hmc import tempering
from rkhs_langevin.inference.hmc.basins import FindLost, Window, share_a_basin
from rkhs_langevin.inference.hmc.ensemble import Ensemble
from rkhs_langevin.inference.hmc.laplace import laplace
from rkhs_langevin.inference.hmc.metric import fit_metric
from rkhs_langevin.inference.hmc.tuning import QUARTER_TURN, Tuning

# The user's `warmup` is split into windows: one for each `refit`, and two for each `lengthen`. Other stages are extra.
WINDOWS = 6
FIRST_ANGLE = 0.5  # three steps to a quarter turn, which suits a near-Gaussian target
# The step adapts quickly while the target or the metric is changing, and ever more slowly as they settle.
COOLING_GAIN = 1.0
REFITTING_GAIN = 1.2
LENGTHENING_GAIN = 0.5
COMPARING_GAIN = 0.1
COMPARING_WINDOWS = 5  # long enough for R-hat to tell basins from slow mixing
RESPACING_WINDOWS = (2, 4, 8, 8)  # longer as the ladder improves, and its refusal rates become worth knowing well
KEPT_START = 4  # one chain in this many is not cooled, so that the start's own basin stays represented
ASSUMED_CURVATURE = 10  # the least that cooling allows for, since the metric may have missed some
LONGEST_TRAJECTORY = 16 * QUARTER_TURN  # at 8 steps to a quarter turn, this takes the most steps allowed
MOST_LENGTHENING = 3  # in one stage, since a short jump tells little of how much longer is needed
FEWEST_POINTS = 4  # of each chain, to estimate a jump from
LEAST_ACCEPTANCE = 0.1  # that a jump is corrected for

Stage = Callable[[], None]


class Warmup:
    """The exact sampler's warm-up. `temper=None` tempers if chains cooled from the prior end up apart."""

    def __init__(
        self, ensemble: Ensemble, start: np.ndarray, moves: int, temper: bool | None, find_lost: FindLost
    ) -> None:
        self.ensemble = ensemble
        self.target = ensemble.target
        self.start = start / self.target.prior_sd
        self.window = math.ceil(moves / WINDOWS)
        self.temper = temper
        self.find_lost = find_lost
        self.tuning = Tuning.untuned(start.shape[1], FIRST_ANGLE)
        self.cooled_through = np.zeros(0)  # the inverse temperatures that `cool_from_prior` passed through
        self.stages_done = 0
        self.steps = 0  # that those stages took

    def stages(self) -> list[Stage]:
        """In order."""
        settle: list[Stage] = [self.refit, self.refit, self.lengthen, self.lengthen]
        if self.temper is False:
            return [self.begin, *settle]
        respace = [partial(self.respace, windows) for windows in RESPACING_WINDOWS]
        return [self.begin, self.cool_from_prior, *settle, self.build_ladder, *respace]

    def run(self) -> Iterator[None]:
        """Run the stages that remain, and pause after each so that a checkpoint can be saved."""
        for stage in self.stages()[self.stages_done :]:
            stage()
            self.stages_done += 1
            self.steps = self.ensemble.tally.steps
            yield

    def begin(self) -> None:
        """Take the metric from the minimum nearest the start, and scatter chains that share a start around it."""
        rng = self.ensemble.next_generator()
        minimum, metric = laplace(self.target, self.start[:1], rng)
        self.tuning = replace(self.tuning, metric=metric)
        start = self.start
        if (start == start[0]).all():
            # Half the approximation's spread, since a skewed target's may be much less on one side.
            scattered = minimum + metric.power(rng.standard_normal(start.shape), -0.5) / 2
            start = self._finite(scattered, minimum)
        self.ensemble.place(start)

    def cool_from_prior(self) -> None:
        """Take most chains from the prior (t = 0) to π (t = 1) in stages, so that they find other basins."""
        ensemble = self.ensemble
        begun, _ = ensemble.cold()
        ensemble.place(self._finite(ensemble.next_generator().standard_normal(begun.shape), begun))
        stiffest = self.tuning.metric.curvatures.max(initial=ASSUMED_CURVATURE)
        passed = [0.0]
        while passed[-1] < 1:
            _, losses = ensemble.cold()
            passed.append(tempering.next_inverse_temperature(passed[-1], losses, stiffest))
            self.tuning = replace(self.tuning, ladder=np.array(passed[-1:]))
            self._move(COOLING_GAIN)
        self.cooled_through = np.array(passed)
        cooled, _ = ensemble.cold()
        kept = np.arange(len(begun)) % KEPT_START == KEPT_START - 1
        ensemble.place(np.where(kept[:, None], begun, cooled))

    def refit(self) -> None:
        """Replace lost chains, and fit the metric to the Hessian averaged over the others."""
        window, lost = self._run_and_replace_lost()
        now, _ = self.ensemble.cold()
        halfway = window.v[~lost, window.v.shape[1] // 2]
        hessian = self.target.hessian(np.concatenate([now, halfway]))
        metric = fit_metric(hessian, self.tuning.metric, self.ensemble.next_generator())
        self.tuning = replace(self.tuning, metric=metric)

    def lengthen(self) -> None:
        """Stretch the trajectory until the slowest direction also turns by a quarter."""
        window = self._run(2 * self.window, LENGTHENING_GAIN)
        chains, points, _ = window.v.shape
        if points < FEWEST_POINTS:
            return
        coordinates = np.concatenate([window.v, window.along(self.tuning.metric)], axis=2)
        # A turn by θ gives a mean squared jump of (1 − cos θ) times twice the variance.
        jumps = (np.diff(coordinates, axis=1) ** 2).mean((0, 1)) / (2 * coordinates.var(1, ddof=1).mean(0) + 1e-300)
        # The smallest of many noisy figures is low by chance: allow for that.
        chance = math.sqrt(4 * math.log(len(jumps) + 1) / (chains * points))
        accepted_jump = (jumps.min() + chance) / max(window.acceptance.mean(), LEAST_ACCEPTANCE)
        turned = math.acos(1 - min(1, accepted_jump))
        length = self.tuning.trajectory_length * min(QUARTER_TURN / turned, MOST_LENGTHENING)
        self.tuning = replace(self.tuning, trajectory_length=min(length, LONGEST_TRAJECTORY))

    def build_ladder(self) -> None:
        """Copy each chain to every rung, if tempering was asked for or the chains disagree."""
        if self.temper is None:
            window = self._run(COMPARING_WINDOWS * self.window, COMPARING_GAIN)
            if share_a_basin(window, self.tuning.metric):
                return
        ladder = tempering.first_ladder(self.cooled_through)
        self.tuning = Tuning(self.tuning.metric, ladder, np.repeat(self.tuning.angles, len(ladder)))
        self.ensemble.reorder(np.tile(np.arange(len(self.ensemble.chains)), len(ladder)))

    def respace(self, windows: int) -> None:
        """Move the rungs until neighbours exchange equally often."""
        if len(self.tuning.ladder) == 1 or not self.window:
            return
        refusals = []
        for _ in range(windows * self.window):
            self._move(gain=1 / windows)
            refusals += self.ensemble.backend.get(self.ensemble.refusals)
        settled = np.mean(refusals[len(refusals) // 2 :], axis=0)
        self.tuning = replace(self.tuning, ladder=tempering.equalised(self.tuning.ladder, settled))

    def snapshot(self) -> Snapshot:
        """What a checkpoint keeps."""
        progress = {"cooled_through": self.cooled_through, "stages_done": self.stages_done, "warmup_steps": self.steps}
        return {**self.tuning.snapshot(), **progress}

    def restore(self, saved: Snapshot) -> None:
        """Continue from a `snapshot`."""
        self.tuning = Tuning.restored(saved)
        self.cooled_through = saved["cooled_through"]
        self.stages_done = saved["stages_done"]
        self.steps = saved["warmup_steps"]

    def _move(self, gain: float) -> np.ndarray:
        """One move, after which each rung's angle adapts. Returns the cold chains' acceptance."""
        rates = self.ensemble.move(self.tuning)
        angles = self.ensemble.proposals.angle_rule.adapted(self.tuning.angles, rates.mean(1), gain)
        self.tuning = replace(self.tuning, angles=angles)
        return rates[0]

    def _run(self, moves: int, gain: float) -> Window:
        visited = [self.ensemble.cold()]
        acceptance = np.zeros(len(self.ensemble.chains))
        for _ in range(moves):
            acceptance += self._move(gain) / moves
            visited.append(self.ensemble.cold())
        points, losses = zip(*visited, strict=True)
        return Window(np.stack(points, 1, dtype=float), np.stack(losses, 1), acceptance)

    def _run_and_replace_lost(self) -> tuple[Window, np.ndarray]:
        window = self._run(self.window, REFITTING_GAIN)
        lost = self.find_lost(window, self.tuning.metric)
        if lost.any() and not lost.all():
            rows = np.arange(len(lost))
            rows[lost] = np.resize(rows[~lost], lost.sum())
            self.ensemble.reorder(rows)
        return window, lost

    def _finite(self, v: np.ndarray, fallback: np.ndarray) -> np.ndarray:
        energy, gradient = self.target.energy(v)
        return np.where(np.isfinite(energy + gradient.sum(1))[:, None], v, fallback)


class GradientFreeWarmup(Warmup):
    """For pCN. The metric stays the prior's and there is no trajectory, so only the angles and the ladder are tuned."""

    @override
    def begin(self) -> None:
        self.ensemble.place(self.start)

    @override
    def refit(self) -> None:
        self._run_and_replace_lost()

    @override
    def lengthen(self) -> None:
        self._run(2 * self.window, LENGTHENING_GAIN)
