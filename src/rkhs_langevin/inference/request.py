"""What `sample` hands to a sampler, and what it gets back."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import xarray as xr

from rkhs_langevin.backends.arrays import Array
from rkhs_langevin.backends.base import Backend
from rkhs_langevin.bayesian.solves import Solves
from rkhs_langevin.inference.callback import Callback
from rkhs_langevin.inference.convergence import Thresholds, Verdict
from rkhs_langevin.models.problem import Problem


@dataclass(frozen=True)
class Request:
    """The arguments of `sample`, each checked alone. A sampler refuses the combinations that it cannot run."""

    problem: Problem
    backend: Backend
    beta: float
    seed: int
    chains: range
    scheme: str | Callable[..., Array]
    step_size: float | None
    batch_size: int | None
    svrg_period: int | None
    warmup: int | None
    draws: int | None
    thin: int
    temper: bool | None
    trace: bool
    thresholds: Thresholds
    max_steps: int
    solves: Solves | None  # of an inverse problem's forward map

    def settings(self) -> dict[str, object]:
        """The numbers and switches that a result records."""
        return {
            "beta": self.beta,
            "seed": self.seed,
            "step_size": self.step_size,
            "warmup": self.warmup,
            "draws": self.draws,
            "thin": self.thin,
            "chains": len(self.chains),
            "first_chain": self.chains.start,
            "lam": self.problem.lam,
            "lam0": self.problem.lam0,
            "batch_size": self.batch_size,
            "svrg_period": self.svrg_period,
            "dtype": self.backend.dtype.name,
            "temper": self.temper,
            "trace": self.trace,
        }


@dataclass
class Outcome:
    """A sampler's result, before it is labelled."""

    draws: np.ndarray  # (chains, draws, modes)
    attrs: dict[str, float]
    verdict: Verdict
    remedy: str = "Raise draws or thin."  # for a run that is too short
    groups: dict[str, xr.Dataset] = field(default_factory=dict)  # besides the posterior
    warnings: list[str] = field(default_factory=list)  # besides the verdict's; each becomes a ConvergenceWarning


class Sampler(ABC):
    """An algorithm behind `sample`. Its constructor refuses what it cannot run, and does no work."""

    unit: str  # of its progress
    goal: int | None  # the most units that it takes, if that is known
    expected_steps: int  # of one chain, which tells a backend whether compiling pays
    stored_points: int  # that it is sure to keep for each chain

    @abstractmethod
    def run(self, start: np.ndarray, callback: Callback) -> Outcome:
        """Run the chains from `start` (chains, modes)."""
