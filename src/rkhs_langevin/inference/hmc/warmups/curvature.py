"""The stages that fit the metric to the Hessian, and the trajectory's length to the slowest direction."""

import math
from dataclasses import replace

import numpy as np
from typing_extensions import override

from rkhs_langevin.inference.callback import Snapshot
from rkhs_langevin.inference.hmc.basins import lost
from rkhs_langevin.inference.hmc.metric import Metric, fit_metric
from rkhs_langevin.inference.hmc.tuning import QUARTER_TURN, Tuning
from rkhs_langevin.inference.hmc.warmups.base import Setup
from rkhs_langevin.inference.hmc.warmups.tempering import TemperingWarmup
from rkhs_langevin.inference.hmc.whitened.target import WhitenedTarget
from rkhs_langevin.inference.hmc.whitened.whitening import Whitener, Whitening
from rkhs_langevin.storage.checkpoints import join_sections, section

# The step adapts quickly while the metric is changing, and more slowly as it settles.
REFITTING_GAIN = 1.2
LENGTHENING_GAIN = 0.5
LONGEST_TRAJECTORY = 16 * QUARTER_TURN  # at 8 steps to a quarter turn, this takes the most steps allowed
MOST_LENGTHENING = 3  # in one stage, since a short jump tells little of how much longer is needed
FEWEST_POINTS = 4  # of each chain, to estimate a jump from
LEAST_ACCEPTANCE = 0.1  # that a jump is corrected for


class CurvatureWarmup(TemperingWarmup):
    """A warm-up that has these stages too. With a `whitening`, its chains move in that one's coordinates."""

    def __init__(self, setup: Setup, tuning: Tuning | None = None, whitening: Whitening | None = None) -> None:
        super().__init__(setup, tuning)
        self.whitening = whitening

    def whiten(self, whitening: Whitening, v: np.ndarray) -> None:
        """Move in these coordinates from now on, with the chains at `v`."""
        self.whitening = whitening
        self.ensemble.aim_at(WhitenedTarget(self.setup.target, whitening))
        self.ensemble.place(whitening.whitened(v))
        self.tuning = replace(self.tuning, metric=Metric.of_prior(v.shape[1]))

    def refit(self) -> None:
        """Replace lost chains, and fit the metric to the Hessian averaged over the others."""
        window = self._run(self.window, REFITTING_GAIN)
        if self.tuning.jumps:  # the metric is then the basins' average
            return
        is_lost = self._replace_lost(window)
        now = self.ensemble.cold().v
        points = np.concatenate([now, window.v[~is_lost, window.v.shape[1] // 2]])
        if self.whitening:
            v = self.whitening.centre + points @ self.whitening.root
            self.whiten(Whitener(self.setup.target).about(v), v[: len(now)])
            return
        hessian = self.setup.target.hessian(points, self.tuning.metric)
        self.tuning = replace(
            self.tuning, metric=fit_metric(hessian, self.tuning.metric, self.ensemble.next_generator())
        )

    def lengthen(self) -> None:
        """Stretch the trajectory until the slowest direction also turns by a quarter."""
        window = self._run(2 * self.window, LENGTHENING_GAIN)
        chains, points, _ = window.v.shape
        if points < FEWEST_POINTS:
            return
        coordinates = np.concatenate([window.v, window.along(self.tuning.metric)], axis=2)
        # A turn by θ gives a mean squared jump of (1 − cos θ) times twice the variance.
        jumps = (np.diff(coordinates, axis=1) ** 2).mean((0, 1)) / (2 * coordinates.var((0, 1), ddof=1) + 1e-300)
        # The smallest of many noisy figures is low by chance: allow for that.
        chance = math.sqrt(4 * math.log(len(jumps) + 1) / (chains * points))
        accepted_jump = (jumps.min() + chance) / max(window.acceptance.mean(), LEAST_ACCEPTANCE)
        turned = math.acos(1 - min(1, accepted_jump))
        length = self.tuning.trajectory_length * min(QUARTER_TURN / turned, MOST_LENGTHENING)
        self.tuning = replace(self.tuning, trajectory_length=min(length, LONGEST_TRAJECTORY))

    def _replace_lost(self, window: lost.Window) -> np.ndarray:
        """Which chains were replaced by copies of the others."""
        is_lost = np.zeros(len(window.v), bool)
        if self.setup.target.model.convex or (self.whitening and not self.setup.starts_differ):
            is_lost = lost.stuck(window)
        elif not self.whitening and not self.setup.starts_differ:
            is_lost = lost.negligible(window, self.tuning.metric)
        self._replace(is_lost)
        return is_lost

    @override
    def attrs(self) -> dict[str, float]:
        metric = self.whitening.metric if self.whitening else self.tuning.metric
        return {**super().attrs(), "rank": len(metric.curvatures)}

    @override
    def snapshot(self) -> Snapshot:
        return {**super().snapshot(), **join_sections({"whitening": vars(self.whitening) if self.whitening else {}})}

    @override
    def restore(self, saved: Snapshot) -> None:
        super().restore(saved)
        parts = section("whitening", saved)
        if parts:
            self.whitening = Whitening(**parts)
            self.ensemble.aim_at(WhitenedTarget(self.setup.target, self.whitening))
