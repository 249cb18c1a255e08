"""The settings and state of fixed-step chains, which both loops advance."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rkhs_langevin.backends.compiler import formula
from rkhs_langevin.backends.primitives import Array
from rkhs_langevin.dynamics.gradients import GradientEstimator
from rkhs_langevin.dynamics.schemes import StepFunction


@dataclass(frozen=True)
class Plan:
    scheme: StepFunction
    gradient: GradientEstimator
    beta: float
    step_size: float
    seed: int
    chains: range
    warmup: int
    draws: int
    thin: int
    substeps: int = 1

    @property
    def steps(self) -> int:
        return self.warmup + self.draws * self.thin

    @property
    def sigma(self) -> float:
        return math.sqrt(2 * self.step_size / self.beta)


class ChainState(NamedTuple):
    """All arrays have a row for each chain."""

    x: Array
    anchor: Array  # SVRG-LD's x̃ and ∇L(x̃); without columns otherwise
    at_anchor: Array
    mean: Array  # running statistics of the reported draws, over all steps after warm-up, in float64
    squares: Array
    diverged_at: Array  # the step, counted from 1, or 0

    @classmethod
    def at(cls, start: np.ndarray, dtype: np.dtype, with_anchor: bool) -> "ChainState":
        x = np.array(start, dtype, order="C")
        anchors = (np.zeros((len(x), x.shape[1] * with_anchor), dtype) for _ in range(2))
        statistics = (np.zeros(x.shape) for _ in range(2))
        return cls._make([x, *anchors, *statistics, np.zeros(len(x), np.int64)])


@formula
def welford(mean: Array, squares: Array, value: Array, share: Array) -> tuple[Array, Array]:
    """The running mean and sum of squared deviations, after one more value of weight `share` = 1/count."""
    deviation = value - mean
    mean = mean + deviation * share
    return mean, squares + deviation * (value - mean)
