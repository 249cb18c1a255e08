"""A further warm-up for a target that cannot be reshaped: steps that adapt locally, and longer trajectories."""

from dataclasses import replace

from typing_extensions import override

from rkhs_langevin.inference.hmc.retries import MOST_HALVINGS
from rkhs_langevin.inference.hmc.warmups.base import Stage
from rkhs_langevin.inference.hmc.warmups.curvature import CurvatureWarmup


class PatientWarmup(CurvatureWarmup):
    """It goes on from where the chains are."""

    @override
    def stages(self) -> list[Stage]:
        return [self.allow_retries, self.lengthen, self.lengthen, self.temper_if_needed, *self.respacing()]

    def allow_retries(self) -> None:
        """From now on."""
        self.tuning = replace(self.tuning, halvings=MOST_HALVINGS)

    def temper_if_needed(self) -> None:
        """If the chains stay apart even now."""
        can_start = self.setup.temper is None and len(self.tuning.ladder) == 1 and not self.whitening
        if can_start and self.chains_disagree():
            self.build_ladder()
