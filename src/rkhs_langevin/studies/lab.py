"""The samplers and test problems as the studies use them. Runs with the same seed share their noise."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from rkhs_langevin.backends.cpu.backend import NumpyBackend
from rkhs_langevin.backends.cpu.noise import Batches
from rkhs_langevin.inference.langevin.chains import FixedStepRun, run_fixed_step
from rkhs_langevin.inference.langevin.gradients import GradientEstimator
from rkhs_langevin.inference.langevin.schemes import SCHEMES
from rkhs_langevin.inference.langevin.settings import LangevinSettings
from rkhs_langevin.inference.minimize import minimize
from rkhs_langevin.likelihoods import losses
from rkhs_langevin.models.diagonal import DiagonalModel
from rkhs_langevin.models.linear import LinearModel
from rkhs_langevin.models.problem import Problem
from rkhs_langevin.spectra.bases import PowerLaw

LOSSES = {"squared": losses.Squared(), "Welsch": losses.Welsch(1.0)}


@dataclass(frozen=True)
class Lab:
    effort: float = 1.0
    seed: int = 0

    def chains(self, usual: int) -> int:
        return max(4, math.ceil(usual * self.effort))

    def run(
        self,
        problem: Problem,
        beta: float,
        eta: float,
        chains: int,
        warmup: float,
        duration: float,
        draws: int = 1,
        *,
        scheme: Any = "semi_implicit",
        start: Any = None,
        batch: int | None = None,
        period: int | None = None,
        substeps: int = 1,
        stream: int = 0,
        kept_modes: int | None = None,
    ) -> FixedStepRun:
        """`warmup` and `duration` are times, η·steps. Runs with different `stream`s are independent."""
        plan = LangevinSettings(
            scheme=SCHEMES.get(scheme, scheme),
            gradient=GradientEstimator(batch, period),
            beta=beta,
            step_size=eta,
            seed=self.key(stream),
            chains=range(chains),
            warmup=round(warmup / eta),
            draws=draws,
            thin=max(1, round(duration / eta / draws)),
            substeps=substeps,
        )
        return run_fixed_step(problem, plan, NumpyBackend(), problem.start(start, chains), kept_modes=kept_modes)

    def key(self, stream: int) -> int:
        return int(np.random.SeedSequence([self.seed, stream]).generate_state(1, np.uint64)[0] >> 1)

    def batches(self, problem: Problem, chains: int, size: int, count: int) -> np.ndarray:
        """The rows that the sampler would draw: (count, chains, size)."""
        return Batches(self.key(0), range(chains), size, problem.model.n_rows).at(0, count)

    def step_differences(
        self, problem: Problem, beta: float, etas: np.ndarray, observe: Any, *span: Any, **options: Any
    ) -> np.ndarray:
        """(chains, etas): what halving each step changes in `observe(run)`, under summed noise.

        An error of order ηᵃ makes this of order ηᵃ too, so no reference is needed.
        """
        pairs = [
            [observe(self.run(problem, beta, eta / k, *span, substeps=2 // k, **options)) for k in (1, 2)]
            for eta in etas
        ]
        return np.array([coarse - fine for coarse, fine in pairs]).T


def squared_norm(run: FixedStepRun) -> np.ndarray:
    """Each chain's average of ‖x‖² over all its steps after warm-up."""
    return (run.mean**2 + run.variance).sum(1)


def minimiser(problem: Problem) -> np.ndarray:
    return minimize(problem, chains=8, patience=2).x


def sequence_problem(
    modes: Any,
    loss: losses.Loss,
    *,
    decay: float = 2.0,
    gamma: float = 1.5,
    lam: float = 1.0,
    first_target: float = 0.0,
) -> Problem:
    """L = Σₖ ℓ(μₖ^(γ/2) xₖ, yₖ) with μₖ = (k + 1)^(−p), where only y₀ may differ from zero."""
    eigenvalues, y = np.arange(1.0, modes + 1) ** -decay, np.zeros(modes)
    y[0] = first_target
    return Problem(DiagonalModel(eigenvalues ** (gamma / 2), y, loss), eigenvalues, lam)


def kernel_problem(modes: Any, loss: losses.Loss, *, rows: Any = 32, gamma: float = 1.5, lam: float = 1.0) -> Problem:
    """A kernel model on [0, 1] with p = 2, fitted to a noisy wave. The rows do not depend on `modes`."""
    rng, spectrum = np.random.default_rng(0), PowerLaw(2).spectrum(modes)
    z = (np.arange(rows) + rng.random(rows)) / rows
    y = 0.5 + np.cos(np.pi * z) + 0.5 * rng.standard_normal(rows)
    return Problem(
        spectrum.model(z, np.sign(y) if loss.target == "label" else y, loss, gamma), spectrum.eigenvalues, lam
    )


def double_well(modes: int, lam: float = 0.05) -> Problem:
    """Two rows at one input with opposite targets, under the Welsch loss: wells at ±x̃, and a saddle at 0."""
    spectrum = PowerLaw(2).spectrum(modes)
    features = spectrum.features([0.3, 0.3], gamma=1.5)
    return Problem(LinearModel(features, [-1.5, 1.5], losses.Welsch(0.75)), spectrum.eigenvalues, lam)


def stationary_variances(problem: Problem, beta: float, eta: float, scheme: str = "semi_implicit") -> np.ndarray:
    """Of a sequence problem under the squared loss, mode by mode; η = 0 gives those of π."""
    model: Any = problem.model
    step, d, h = SCHEMES[scheme], problem.precision, model.gains**2
    if eta == 0:
        return 1 / (beta * (d + h))
    carry, from_noise = (
        step(x + 0 * d, lambda point: h * point, noise + 0 * d, eta, d) for x, noise in ((1, 0), (0, 1))
    )
    return 2 * eta / beta * (from_noise**2 / (1 - carry**2) + step.report(0 * d, 1.0, eta, d) ** 2)
