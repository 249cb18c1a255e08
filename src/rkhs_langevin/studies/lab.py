"""The samplers as the studies use them. Runs with the same seed and stream share their noise."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rkhs_langevin.backends.cpu.backend import NumpyBackend
from rkhs_langevin.backends.cpu.noise import Batches
from rkhs_langevin.inference.langevin.chains import FixedStepRun, run_fixed_step
from rkhs_langevin.inference.langevin.gradients import GradientEstimator
from rkhs_langevin.inference.langevin.schemes import SCHEMES, StepFunction
from rkhs_langevin.inference.langevin.settings import LangevinSettings
from rkhs_langevin.models.problem import Problem

FEWEST_STUDY_CHAINS = 4  # intervals come from the spread between chains
FULL_GRADIENT = GradientEstimator()


@dataclass(frozen=True)
class Lab:
    """Runs a study's chains. `effort` scales their number, and so the width of every interval."""

    effort: float = 1.0
    seed: int = 0

    def chains(self, usual: int) -> int:
        """How many to run, of a measurement that takes `usual` at an effort of 1."""
        return max(FEWEST_STUDY_CHAINS, math.ceil(usual * self.effort))

    def stream_seed(self, stream: int) -> int:
        """A seed of 63 bits, independent of every other stream's."""
        state = np.random.SeedSequence([self.seed, stream]).generate_state(1, np.uint64)
        return int(state[0] >> 1)

    def run(
        self,
        problem: Problem,
        *,
        beta: float,
        eta: float,
        chains: int,
        duration: float,
        warmup: float = 0,
        draws: int = 1,
        scheme: str | StepFunction = "semi_implicit",
        gradient: GradientEstimator = FULL_GRADIENT,
        start: np.ndarray | None = None,
        substeps: int = 1,
        stream: int = 0,
        kept_modes: int | None = None,
    ) -> FixedStepRun:
        """Run fixed-step chains.

        Args:
            problem: F.
            beta: The inverse temperature.
            eta: The step size.
            chains: How many; usually from `Lab.chains`.
            duration: The time, η × steps, after warm-up.
            warmup: The time before that.
            draws: Evenly spaced over the duration, with the last at its end.
            scheme: A built-in scheme's name, or a step function.
            gradient: By default that of GLD.
            start: (modes,) or (chains, modes); by default zero.
            substeps: A step's noise is the sum of that of this many finer steps.
            stream: Runs on different streams are independent.
            kept_modes: The leading modes that draws hold; by default all.
        """
        settings = LangevinSettings(
            scheme=SCHEMES[scheme] if isinstance(scheme, str) else scheme,
            gradient=gradient,
            beta=beta,
            step_size=eta,
            seed=self.stream_seed(stream),
            chains=range(chains),
            warmup=round(warmup / eta),
            draws=draws,
            thin=max(1, round(duration / eta / draws)),
            substeps=substeps,
        )
        return run_fixed_step(problem, settings, NumpyBackend(), problem.start(start, chains), kept_modes=kept_modes)

    def settled(
        self, problem: Problem, *, beta: float, eta: float, chains: int, warmup: float, stream: int = 0
    ) -> np.ndarray:
        """(chains, modes): where chains from zero are, one step after their warm-up."""
        run = self.run(problem, beta=beta, eta=eta, chains=chains, warmup=warmup, duration=eta, stream=stream)
        return run.draws[:, 0]

    def batches(self, problem: Problem, *, chains: int, size: int, count: int) -> np.ndarray:
        """The rows that the sampler would draw: (count, chains, size)."""
        return Batches(self.stream_seed(0), range(chains), size, problem.model.n_rows).at(0, count)


def halving_changes(observe: Callable[[float, int], np.ndarray], etas: np.ndarray) -> np.ndarray:
    """(chains, etas): what halving each step changes in `observe(eta, substeps)`, on the same Brownian path.

    An error of order ηᵃ makes this of order ηᵃ too, so no reference is needed.
    """
    return np.array([observe(eta, 2) - observe(eta / 2, 1) for eta in etas]).T


def mean_squares(run: FixedStepRun) -> np.ndarray:
    """(chains, modes): the average of xₖ² over all steps after warm-up."""
    return run.mean**2 + run.variance


def mean_squared_norm(run: FixedStepRun) -> np.ndarray:
    """(chains,): the average of ‖x‖² over all steps after warm-up."""
    return mean_squares(run).sum(1)
