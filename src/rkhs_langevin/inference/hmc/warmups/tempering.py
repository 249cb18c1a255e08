"""The stages that find a rough landscape's basins by cooling, and that set up parallel tempering."""

from dataclasses import replace
from functools import partial

import numpy as np
from typing_extensions import override

from rkhs_langevin.inference.callback import Snapshot
from rkhs_langevin.inference.hmc import tempering
from rkhs_langevin.inference.hmc.basins.lost import jumps_succeed, share_a_basin
from rkhs_langevin.inference.hmc.tuning import QUARTER_TURN, Tuning
from rkhs_langevin.inference.hmc.warmups.base import Setup, Stage, Warmup

COOLING_GAIN = 1.0  # the step adapts quickly, since the target changes with every move
COMPARING_GAIN = 0.1
COMPARING_WINDOWS = 5  # long enough for R-hat to tell basins from slow mixing
RESPACING_WINDOWS = (2, 4, 8, 8)  # longer as the ladder improves, and its refusal rates become worth knowing well
KEPT_START = 4  # one chain in this many is not cooled, so that the basins found so far stay represented
ASSUMED_CURVATURE = 10  # the least that cooling allows for, since the metric may have missed some


class TemperingWarmup(Warmup):
    """A warm-up that has these stages to call on."""

    def __init__(self, setup: Setup, tuning: Tuning | None = None) -> None:
        super().__init__(setup, tuning)
        self.cooled_through = np.zeros(0)  # the inverse temperatures that cooling passed through

    def respacing(self) -> list[Stage]:
        """The stages that follow `build_ladder`. They do nothing if it built none."""
        return [partial(self._respace, windows) for windows in RESPACING_WINDOWS]

    def cool_from_prior(self) -> None:
        """Take chains from the prior (t = 0) to π (t = 1) in stages, so that they find other basins.

        They then stand in for most of the run's chains, but never for one that has a start of the user's.
        """
        ensemble = self.ensemble
        settled = self.tuning
        begun = ensemble.cold().v
        from_prior = ensemble.next_generator().standard_normal(begun.shape)
        ensemble.place(np.where(np.isfinite(self.setup.target.value(from_prior))[:, None], from_prior, begun))
        stiffest = settled.metric.curvatures.max(initial=ASSUMED_CURVATURE)
        self.tuning = Tuning(settled.metric, settled.ladder, settled.angles, transitions=settled.transitions)
        passed = [0.0]
        while passed[-1] < 1:
            passed.append(tempering.next_inverse_temperature(passed[-1], ensemble.cold().loss, stiffest))
            self.tuning = replace(self.tuning, ladder=np.array(passed[-1:]))
            self._move(COOLING_GAIN)
        self.cooled_through = np.array(passed)
        self.tuning = replace(settled, angles=self.tuning.angles)
        kept = (np.arange(len(begun)) % KEPT_START == KEPT_START - 1) | self.setup.starts_differ
        ensemble.place(np.where(kept[:, None], begun, ensemble.cold().v))

    def chains_disagree(self) -> bool:
        """Whether they stay apart over a few windows."""
        window = self._run(COMPARING_WINDOWS * self.window, COMPARING_GAIN)
        if self.tuning.jumps and self.tuning.basins:
            return not jumps_succeed(window, self.tuning.basins)
        return not share_a_basin(window, self.tuning.metric)

    def build_ladder(self) -> None:
        """Copy each chain to every rung."""
        if not len(self.cooled_through):
            self.cool_from_prior()
        ladder = tempering.first_ladder(self.cooled_through)
        angles = np.repeat(self.tuning.angles, len(ladder))
        self.tuning = replace(self.tuning, ladder=ladder, angles=angles, trajectory_length=QUARTER_TURN, jumps=False)
        self.ensemble.reorder(np.tile(np.arange(len(self.ensemble.chains)), len(ladder)))

    def _respace(self, windows: int) -> None:
        """Move the rungs until neighbours exchange equally often."""
        if len(self.tuning.ladder) == 1 or not self.window:
            return
        refusals = []
        for _ in range(windows * self.window):
            self._move(gain=1 / windows)
            refusals += self.ensemble.backend.get(self.ensemble.refusals)
        settled = np.mean(refusals[len(refusals) // 2 :], axis=0)
        self.tuning = replace(self.tuning, ladder=tempering.equalised(self.tuning.ladder, settled))

    @override
    def snapshot(self) -> Snapshot:
        return {**super().snapshot(), "cooled_through": self.cooled_through}

    @override
    def restore(self, saved: Snapshot) -> None:
        super().restore(saved)
        self.cooled_through = saved["cooled_through"]
