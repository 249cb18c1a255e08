"""The warm-up of pCN, for a model whose gradient is unknown or comes only from finite differences."""

from dataclasses import replace
from typing import Self

import numpy as np
from typing_extensions import override

from rkhs_langevin.inference.callback import Snapshot
from rkhs_langevin.inference.hmc.proposals import CrankNicolson, transitions_to_forget
from rkhs_langevin.inference.hmc.surrogate import SurrogateTarget
from rkhs_langevin.inference.hmc.tuning import QUARTER_TURN, Tuning
from rkhs_langevin.inference.hmc.warmups.base import FIRST_ANGLE, Setup, Warmup
from rkhs_langevin.inference.hmc.warmups.curvature import LENGTHENING_GAIN, REFITTING_GAIN
from rkhs_langevin.inference.hmc.warmups.settling import SettlingWarmup

TUNING_TRANSITIONS = 8  # in a move of warm-up; more would tell the acceptance no better
FEWEST_TRANSITIONS = 4  # in any move, so that most have a step of each kind
TYPICAL_STEPS = 5  # of a trajectory, on a target whose Gaussian fits too poorly for pCN
TRIAL_STEP = 0.01  # in sd: far longer than the finite differences, so that a solver's noise would show
SMOOTH = 0.1  # the relative error within which a gradient must predict the change over that step


class GradientFreeWarmup(SettlingWarmup):
    """The Gaussians are those of the basins; or the prior, if none were fitted. They are never refitted."""

    def __init__(self, setup: Setup, tuning: Tuning | None = None, is_rough: bool = False) -> None:
        super().__init__(setup, tuning, is_rough)
        self.ensemble.proposals = CrankNicolson()

    def placed(self, v: np.ndarray) -> Self:
        """With the chains at `v`, under the force of the basins' Gaussians."""
        self._follow_basins()
        self.ensemble.place(v)
        self.tuning = replace(self.tuning, angles=np.full(1, QUARTER_TURN))
        return self

    @override
    def begin(self) -> None:
        self.refit()
        if self.is_rough or self.setup.temper:
            self.cool_from_prior()

    @override
    def refit(self) -> None:
        self._count_transitions(REFITTING_GAIN)

    @override
    def lengthen(self) -> None:
        self._count_transitions(LENGTHENING_GAIN)

    @override
    def successor(self) -> Warmup | None:
        """Trajectories, if even a gradient by differences would be the cheaper."""
        setup = self.setup
        if not setup.by_differences or len(self.tuning.ladder) > 1:
            return None
        if self.tuning.transitions < TYPICAL_STEPS * (len(setup.target.prior_sd) + 1) or not self._is_smooth():
            return None
        v = self.ensemble.cold().v
        self.ensemble.aim_at(setup.target)
        self.ensemble.place(v)
        return SettlingWarmup(setup, replace(self.tuning, angles=np.full(1, FIRST_ANGLE), transitions=1))

    @override
    def escalation(self, is_slow: bool) -> None:
        return None

    def _count_transitions(self, gain: float) -> None:
        self.tuning = replace(self.tuning, transitions=min(self.tuning.transitions, TUNING_TRANSITIONS))
        window = self._run(self.window, gain)
        if self.window:
            transitions = transitions_to_forget(self.tuning.angles[0], window.acceptance.mean())
            self.tuning = replace(self.tuning, transitions=max(transitions, FEWEST_TRANSITIONS))

    def _is_smooth(self) -> bool:
        """Whether the data's part of the gradient predicts how their misfit changes."""
        target = self.setup.target
        v = self.ensemble.cold().v.astype(float)
        step = TRIAL_STEP * self.tuning.metric.power(self.ensemble.next_generator().standard_normal(v.shape), -0.5)
        by_prior = np.vecdot(v, step)
        predicted = np.vecdot(target.energy(v)[1], step) - by_prior
        measured = (target.value(v + step) - target.value(v - step)) / 2 - by_prior
        return bool(np.median(np.abs(measured - predicted)) < SMOOTH * np.median(np.abs(predicted)))

    def _follow_basins(self) -> None:
        if self.tuning.basins:
            self.ensemble.aim_at(SurrogateTarget(self.setup.target, self.tuning.basins))

    @override
    def restore(self, saved: Snapshot) -> None:
        super().restore(saved)
        self._follow_basins()
