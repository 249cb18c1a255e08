"""What warm-up tunes, and the rule by which a step adapts."""

import math
from dataclasses import dataclass, fields
from typing import NamedTuple, Self

import numpy as np

from rkhs_langevin.backends.arrays import Array
from rkhs_langevin.backends.primitives import exp
from rkhs_langevin.inference.callback import Snapshot
from rkhs_langevin.inference.hmc.basins.mixture import Basins
from rkhs_langevin.inference.hmc.metric import Metric
from rkhs_langevin.storage.checkpoints import join_sections, section

QUARTER_TURN = math.pi / 2  # after which a draw from a Gaussian that fits the metric is independent of the last


@dataclass(frozen=True)
class Tuning:
    """Warm-up replaces it as it learns. Drawing only reads it."""

    metric: Metric
    ladder: np.ndarray  # the rungs' inverse temperatures, coldest first; only 1 without tempering
    angles: np.ndarray  # each rung's step
    trajectory_length: float = QUARTER_TURN  # the sum of a trajectory's angles
    transitions: int = 1  # in a move; more where each must be short
    halvings: int = 0  # of its step, that a trajectory with a large energy error may be tried again with
    basins: Basins | None = None  # those that the search found
    jumps: bool = False  # whether each move ends with jumps between them

    @classmethod
    def untuned(cls, n_modes: int, angle: float) -> Self:
        """One rung, under the prior's metric."""
        return cls(Metric.of_prior(n_modes), ladder=np.ones(1), angles=np.full(1, angle))

    @classmethod
    def restored(cls, saved: Snapshot) -> Self:
        """The inverse of `snapshot`."""
        numbers = {field.name: saved[field.name] for field in fields(cls) if field.name not in ("metric", "basins")}
        basins = section("basins", saved)
        return cls(Metric(**section("metric", saved)), basins=Basins(**basins) if basins else None, **numbers)

    def snapshot(self) -> Snapshot:
        """What a checkpoint keeps."""
        numbers = {name: value for name, value in vars(self).items() if name not in ("metric", "basins")}
        parts = {"metric": vars(self.metric), "basins": vars(self.basins) if self.basins else {}}
        return {**numbers, **join_sections(parts)}


class AngleRule(NamedTuple):
    """Robbins–Monro adaptation of a step's logarithm, towards a `goal` for its acceptance."""

    goal: float
    smallest: float
    largest: float

    def adapted(self, angle: Array, acceptance: Array, gain: float = 1.0) -> Array:
        """The next angle, after one that had this acceptance."""
        return (angle * exp(gain * (acceptance - self.goal))).clip(self.smallest, self.largest)
