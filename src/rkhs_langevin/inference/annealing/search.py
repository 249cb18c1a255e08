"""What a search has found so far: each chain's best point, and the distinct minima."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from rkhs_langevin.inference.callback import Snapshot
from rkhs_langevin.inference.hmc.descent import Descent
from rkhs_langevin.inference.hmc.metric import Metric

FIRST_ANNEALING_ANGLE = 0.2  # cautious, since hot chains are far from where the metric was fitted
# Two minima of equal value are one if they lie within a share of their norm, or within what descent leaves open.
SAME_PLACE = 0.05
SAME_PLACE_IN_SD = 3


@dataclass
class Search:
    """Everything that a round passes to the next. Points are in prior-whitened coordinates."""

    v: np.ndarray  # each chain's best point
    value: np.ndarray  # F there
    angle: np.ndarray  # each chain's step
    metric: Metric
    minima: np.ndarray  # the distinct minima so far, lowest first
    minimum_values: np.ndarray
    reached: np.ndarray  # (minima, chains): who arrived there from elsewhere
    history: np.ndarray  # the best value after each round

    @classmethod
    def at(cls, v: np.ndarray, value: np.ndarray, metric: Metric) -> Self:
        """A search that has found nothing yet."""
        chains, modes = v.shape
        return cls(
            v=v,
            value=value,
            angle=np.full(chains, FIRST_ANNEALING_ANGLE),
            metric=metric,
            minima=np.empty((0, modes)),
            minimum_values=np.empty(0),
            reached=np.empty((0, chains), bool),
            history=np.empty(0),
        )

    @classmethod
    def restored(cls, saved: Snapshot) -> Self:
        """The inverse of `snapshot`."""
        arrays = {field.name: saved[field.name] for field in fields(cls) if field.name != "metric"}
        return cls(metric=Metric(saved["basis"], saved["curvatures"]), **arrays)

    def snapshot(self) -> Snapshot:
        """What a checkpoint keeps."""
        arrays = {name: array for name, array in vars(self).items() if name != "metric"}
        return {**arrays, **vars(self.metric)}

    @property
    def rounds(self) -> int:
        """Of annealing. The first descent, from the starts, is not one."""
        return len(self.history) - 1

    def record(self, found: Descent, began_at: np.ndarray, same: float) -> None:
        """End a round whose chains `began_at` these values. Values within `same` of each other count as equal."""
        improved = found.value < self.value
        self.v[improved] = found.x[improved]
        self.value[improved] = found.value[improved]
        for chain in np.argsort(found.value):
            if found.converged[chain] or found.value[chain] <= self.value.min():
                index = self._index_of(found.x[chain], found.value[chain], same)
                stayed = abs(found.value[chain] - began_at[chain]) <= same
                self.reached[index, chain] |= not stayed
        self.history = np.append(self.history, self.value.min())

    def _index_of(self, v: np.ndarray, value: float, same: float) -> int:
        """The index of this minimum, which is added if new."""
        near = SAME_PLACE * np.linalg.norm(v) + SAME_PLACE_IN_SD * np.sqrt(same)
        for known in np.flatnonzero(np.abs(self.minimum_values - value) <= same):
            if np.linalg.norm(self.minima[known] - v) <= near:
                if value < self.minimum_values[known]:
                    self.minima[known] = v
                    self.minimum_values[known] = value
                return int(known)
        index = int(np.searchsorted(self.minimum_values, value))
        self.minima = np.insert(self.minima, index, v, axis=0)
        self.minimum_values = np.insert(self.minimum_values, index, value)
        self.reached = np.insert(self.reached, index, False, axis=0)
        return index
