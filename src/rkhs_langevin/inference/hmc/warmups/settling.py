"""The warm-up of the cheap move: plain trajectories under a metric from the Hessian."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from typing_extensions import override

from rkhs_langevin.inference.callback import Snapshot
from rkhs_langevin.inference.hmc.basins import lost
from rkhs_langevin.inference.hmc.metric import DENSE_MODES
from rkhs_langevin.inference.hmc.proposals import Trajectories
from rkhs_langevin.inference.hmc.tuning import QUARTER_TURN, Tuning
from rkhs_langevin.inference.hmc.warmups.base import Setup, Stage, Warmup
from rkhs_langevin.inference.hmc.warmups.curvature import CurvatureWarmup
from rkhs_langevin.inference.hmc.warmups.patient import PatientWarmup
from rkhs_langevin.inference.hmc.warmups.reshaping import ReshapingWarmup


class Stride(NamedTuple):
    """A trajectory, and the least acceptance of two steps to a quarter turn at which it is the best."""

    least_acceptance: float
    steps: int
    length: float


# From kernel posteriors on public tables. The less Gaussian one is, the wider its widest direction beside the metric's.
STRIDES = (
    Stride(0.985, steps=1, length=QUARTER_TURN),
    Stride(0.89, steps=2, length=QUARTER_TURN),
    Stride(0.68, steps=3, length=1.72),
    Stride(0.4, steps=4, length=1.85),
    Stride(0.0, steps=5, length=1.85),
)
CONFIRMING_ACCEPTANCE = 0.8  # of the chosen stride; under it, a better metric is worth fitting
MOST_PLAIN_STEPS = 24  # to a trajectory; a target that needs more is not one for this warm-up
SOLE_BASIN = 0.999  # a weight beside which other basins need not be kept


class SettlingWarmup(CurvatureWarmup):
    """A landscape `is_rough` if the search did not exhaust its basins."""

    def __init__(self, setup: Setup, tuning: Tuning | None = None, is_rough: bool = False) -> None:
        super().__init__(setup, tuning)
        self.ensemble.proposals = Trajectories()
        self.is_rough = is_rough
        self.fits_well = False  # whether the first metric is good enough

    @override
    def stages(self) -> list[Stage]:
        tune = [
            partial(self._unless_it_fits, stage) for stage in (self.refit, self.refit, self.lengthen, self.lengthen)
        ]
        return [self.begin, *tune, self.temper_if_needed, *self.respacing()]

    def begin(self) -> None:
        """Cool on a rough landscape; and in a lone basin, see whether there is anything to tune."""
        if self.is_rough or self.setup.temper:
            self.cool_from_prior()
        elif self.window and not self.tuning.jumps and not self.setup.starts_differ:
            self._choose_stride()

    def temper_if_needed(self) -> None:
        """If it was asked for, or the chains stay in different basins."""
        setup = self.setup
        if setup.temper is False or not (setup.temper or self.is_rough or self.tuning.jumps):
            return
        # The user's starts were not cooled, so their agreement would say nothing of the basins that the search left.
        if setup.temper or (self.is_rough and setup.starts_differ) or self.chains_disagree():
            self.build_ladder()

    @override
    def successor(self) -> Warmup | None:
        steps = self.tuning.trajectory_length / self.tuning.angles[0]
        return self._reshaping() if steps > MOST_PLAIN_STEPS and self._can_reshape() else None

    @override
    def escalation(self, is_slow: bool) -> Warmup | None:
        # A built-in model that mixes well lacks only shorter steps, and reshaping would leave its compiled code.
        if self._can_reshape() and (is_slow or not self.setup.target.traceable):
            return self._reshaping()
        return PatientWarmup(self.setup, self.tuning, self.whitening)

    def _reshaping(self) -> ReshapingWarmup:
        basins = self.tuning.basins
        return ReshapingWarmup(self.setup, basins.centres[basins.weights.argmax()] if basins else None)

    def _can_reshape(self) -> bool:
        """It needs one basin and many gradients. A large built-in model's exact Hessian serves it better."""
        target = self.setup.target
        if self.is_rough or len(self.tuning.ladder) > 1 or self.setup.by_differences:
            return False
        if target.traceable and len(target.prior_sd) > DENSE_MODES:
            return False
        return self.tuning.basins is None or self.tuning.basins.weights.max() > SOLE_BASIN

    def _choose_stride(self) -> None:
        window = self._try(QUARTER_TURN, steps=2)
        stride = next(stride for stride in STRIDES if window.acceptance.mean() >= stride.least_acceptance)
        if stride.steps != 2:
            window = self._try(stride.length, stride.steps)
        self.fits_well = window.acceptance.mean() > CONFIRMING_ACCEPTANCE and not lost.stuck(window).any()

    def _try(self, length: float, steps: int) -> lost.Window:
        self.tuning = replace(self.tuning, angles=np.full(1, length / steps), trajectory_length=length)
        return self._run(self.window, gain=0.0)

    def _unless_it_fits(self, stage: Stage) -> None:
        if not self.fits_well:
            stage()

    @override
    def snapshot(self) -> Snapshot:
        return {**super().snapshot(), "is_rough": self.is_rough, "fits_well": self.fits_well}

    @override
    def restore(self, saved: Snapshot) -> None:
        super().restore(saved)
        self.is_rough = saved["is_rough"]
        self.fits_well = saved["fits_well"]
