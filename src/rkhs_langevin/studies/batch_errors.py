"""Measurements of what batches change, which the studies of both papers take."""

from typing import NamedTuple

import numpy as np

from rkhs_langevin.inference.langevin.gradients import GradientEstimator
from rkhs_langevin.measure.exact import batch_factor
from rkhs_langevin.models.problem import Problem
from rkhs_langevin.studies.lab import FULL_GRADIENT, Lab
from rkhs_langevin.studies.problems import minimiser

BATCHED_ROWS = 64  # of every problem that is measured here
BATCH_SIZES = [1, 2, 4, 8]  # small, so that the batches' error stands out from that of Monte Carlo
BATCH_FACTORS = np.array([batch_factor(BATCHED_ROWS, size) for size in BATCH_SIZES])  # v, for each size
NOISE_BATCHES = 100  # at each point; the mean over chains averages further

# The weak error is a small difference, so its runs are long.
COUPLED_CHAINS = 32
COUPLED_WARMUP_STEPS = 400
COUPLED_STEPS = 40_000
COUPLED_DRAWS = 2000


class BatchErrors(NamedTuple):
    """Of a batched chain Y beside GLD's X, each as (chains, batch sizes)."""

    strong: np.ndarray  # E‖Y − X‖²
    weak: np.ndarray  # E[L(Y) − L(X)]


def errors_beside_gld(
    lab: Lab, problem: Problem, *, beta: float, eta: float, svrg_period: int, scheme: str = "semi_implicit"
) -> tuple[BatchErrors, BatchErrors]:
    """Of SGLD and of SVRG-LD, which start at x̃ with GLD and share its noise."""
    start = minimiser(problem)

    def draws_with(gradient: GradientEstimator) -> np.ndarray:
        return lab.run(
            problem,
            beta=beta,
            eta=eta,
            chains=lab.chains(COUPLED_CHAINS),
            warmup=COUPLED_WARMUP_STEPS * eta,
            duration=COUPLED_STEPS * eta,
            draws=COUPLED_DRAWS,
            scheme=scheme,
            gradient=gradient,
            start=start,
        ).draws

    full = draws_with(FULL_GRADIENT)
    full_loss = problem.loss(full)

    def errors_with(period: int | None) -> BatchErrors:
        strong = []
        weak = []
        for size in BATCH_SIZES:
            batched = draws_with(GradientEstimator(size, period))
            strong.append(np.vecdot(batched - full, batched - full).mean(1))
            weak.append((problem.loss(batched) - full_loss).mean(1))
        return BatchErrors(np.transpose(strong), np.transpose(weak))

    return errors_with(period=None), errors_with(period=svrg_period)


def gradient_noise(
    lab: Lab, problem: Problem, x: np.ndarray, *, batch_size: int, anchor: np.ndarray | None = None
) -> np.ndarray:
    """E‖g − ∇L‖² at each row of x, over the sampler's own batches; for SVRG-LD, given its anchor."""
    model = problem.model
    errors = []
    for rows in lab.batches(problem, chains=len(x), size=batch_size, count=NOISE_BATCHES):
        error = model.grad(x, rows) - model.grad(x)
        if anchor is not None:
            error = error - (model.grad(anchor, rows) - model.grad(anchor))
        errors.append(error)
    return np.vecdot(errors, errors).mean(0)
