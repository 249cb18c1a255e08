"""Schemes side by side.

The configured schemes run on the configured problem, from the same settled start and on the same Brownian path,
over a range of steps. The reference is the postprocessed scheme at a quarter of the smallest step.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rkhs_langevin.errors import DivergenceError
from rkhs_langevin.inference.langevin.gradients import GradientEstimator
from rkhs_langevin.inference.langevin.schemes import SCHEMES, StepFunction, name_of
from rkhs_langevin.inference.langevin.settings import LangevinSettings
from rkhs_langevin.inference.langevin.step_size import stable_step
from rkhs_langevin.models.problem import Problem
from rkhs_langevin.studies.findings import Findings, estimate, measured
from rkhs_langevin.studies.lab import LOSSES, Lab, kernel_problem

HALVINGS, STEPS, DRAWS = 3, 1024, 32
USUAL = SCHEMES["semi_implicit"], SCHEMES["postprocessed"]


def gradients_per_step(scheme: StepFunction) -> int:
    calls: list[None] = []

    def counting(x: np.ndarray) -> np.ndarray:
        calls.append(None)
        return x

    scheme(np.ones((1, 1)), counting, np.ones((1, 1)), 0.1, np.ones(1))
    return len(calls)


def run(
    lab: Lab, schemes: Sequence[StepFunction] = USUAL, problem: Problem | None = None, beta: float = 10.0
) -> Findings:
    problem, found, chains = problem or kernel_problem(16, LOSSES["Welsch"]), Findings(), lab.chains(32)
    plan = LangevinSettings(
        scheme=USUAL[0],
        gradient=GradientEstimator(),
        beta=beta,
        step_size=0.0,
        seed=lab.seed,
        chains=range(chains),
        warmup=0,
        draws=1,
        thin=1,
    )
    largest = min(stable_step(problem, replace(plan, scheme=scheme), problem.start(None, chains)) for scheme in schemes)
    etas, finest = largest / 2.0 ** np.arange(HALVINGS + 1), 2 ** (HALVINGS + 2)
    start = lab.run(problem, beta, largest, chains, 4 * STEPS * largest, largest, stream=1).draws[:, 0]
    span = chains, STEPS * largest / 8, STEPS * largest, DRAWS
    resolved = problem.precision <= max(0.1 / etas[-1], problem.precision.min())

    def chain(scheme: StepFunction, substeps: int) -> tuple[np.ndarray, np.ndarray]:
        eta = largest * substeps / finest
        try:
            result = lab.run(problem, beta, eta, *span, scheme=scheme, substeps=substeps, start=start)
        except DivergenceError:
            return np.full((chains, DRAWS, 1), np.nan), np.full(start.shape, np.nan)
        return result.draws, result.mean**2 + result.variance

    path, level = chain(SCHEMES["postprocessed"], 1)
    strong, weak = [], []
    for scheme in schemes:
        name, results = name_of(scheme), [chain(scheme, finest >> halving) for halving in range(HALVINGS + 1)]
        distances = np.column_stack([np.linalg.norm(draws - path, axis=2).mean(1) for draws, _ in results])
        biases = np.column_stack([(squares - level).sum(1) / level.sum(1).mean() for _, squares in results])
        sums = np.column_stack([squares[:, resolved].sum(1) for squares in (results[-1][1], level)])
        claim = f"E‖x‖² of {name} ÷ the reference, in the modes that the smallest step resolves"
        found.equality(claim, "consistency", 1, estimate(lambda mean: mean[0] / mean[1], sums))
        strong.append(measured(name, etas, distances))
        weak.append(measured(name, gradients_per_step(scheme) / etas, biases))
    caption = "How far each path strays from the reference. The postprocessed draws carry extra noise by design."
    found.chart("schemes_strong", "Paths against the step", caption, "η", "distance to the reference", strong, "xy")
    caption = (
        "The lowest curve gives the least bias for the work. Long bars mean that the bias is under the Monte "
        "Carlo error."
    )
    found.chart(
        "schemes_weak", "Bias against cost", caption, "gradients per unit time", "relative bias of E‖x‖²", weak, "xy"
    )
    return found
