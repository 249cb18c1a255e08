"""The settings of a fixed-step run."""

import math
from dataclasses import dataclass

from rkhs_langevin.inference.langevin.gradients import GradientEstimator
from rkhs_langevin.inference.langevin.schemes import StepFunction


@dataclass(frozen=True, kw_only=True)
class LangevinSettings:
    """Runs with the same seed share their noise, mode by mode."""

    scheme: StepFunction
    gradient: GradientEstimator
    beta: float
    step_size: float
    seed: int
    chains: range
    warmup: int
    draws: int
    thin: int
    substeps: int = 1  # a step's noise is the sum of that of this many finer steps

    @property
    def steps(self) -> int:
        """In all."""
        return self.warmup + self.draws * self.thin

    @property
    def sigma(self) -> float:
        """σ = √(2η/β), the noise's standard deviation."""
        return math.sqrt(2 * self.step_size / self.beta)

    def drawn_after(self, step: int) -> int:
        """The draws that `step` steps have made."""
        return max(step - self.warmup, 0) // self.thin
