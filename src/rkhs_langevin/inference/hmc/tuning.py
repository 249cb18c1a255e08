"""What warm-up tunes, and the rule by which a step adapts."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from rkhs_langevin.backends.arrays import Array
from rkhs_langevin.backends.primitives import exp
from rkhs_langevin.inference.callback import Snapshot
from rkhs_langevin.inference.hmc.metric import Metric

QUARTER_TURN = math.pi / 2  # after which a draw from a Gaussian that fits the metric is independent of the last


@dataclass(frozen=True)
class Tuning:
    """Warm-up replaces it as it learns. Drawing only reads it."""

    metric: Metric
    ladder: np.ndarray  # the rungs' inverse temperatures, coldest first; only 1 without tempering
    angles: np.ndarray  # each rung's step
    trajectory_length: float = QUARTER_TURN  # the sum of a trajectory's angles

    @classmethod
    def untuned(cls, n_modes: int, angle: float) -> Self:
        """One rung, under the prior's metric."""
        return cls(Metric.of_prior(n_modes), ladder=np.ones(1), angles=np.full(1, angle))

    @classmethod
    def restored(cls, saved: Snapshot) -> Self:
        """The inverse of `snapshot`."""
        metric = Metric(saved["basis"], saved["curvatures"])
        return cls(metric, saved["ladder"], saved["angles"], saved["trajectory_length"])

    def snapshot(self) -> Snapshot:
        """What a checkpoint keeps."""
        return {
            "basis": self.metric.basis,
            "curvatures": self.metric.curvatures,
            "ladder": self.ladder,
            "angles": self.angles,
            "trajectory_length": self.trajectory_length,
        }


class AngleRule(NamedTuple):
    """Robbins–Monro adaptation of a step's logarithm, towards a `goal` for its acceptance."""

    goal: float
    smallest: float
    largest: float

    def adapted(self, angle: Array, acceptance: Array, gain: float = 1.0) -> Array:
        """The next angle, after one that had this acceptance."""
        return (angle * exp(gain * (acceptance - self.goal))).clip(self.smallest, self.largest)
