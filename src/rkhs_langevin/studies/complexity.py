"""Gradient evaluations as the rows grow.

We count row gradients until E[F] − min F falls to ε = 0.1 of its first value, under the Welsch loss with η = ε.
SVRG-LD takes Xu's best batch √n·ε^(−3/2) and period √n·ε^(3/2); SGLD takes a batch of ε^(−2). The paper leaves the
RKHS case open, so it is judged by the same exponents.
"""

from typing import NamedTuple

import numpy as np

from rkhs_langevin.charts.chart import Chart
from rkhs_langevin.charts.series import chain_means
from rkhs_langevin.inference.langevin.gradients import GradientEstimator
from rkhs_langevin.models.problem import Problem
from rkhs_langevin.studies.findings import Findings
from rkhs_langevin.studies.intervals import exponent, first_passage
from rkhs_langevin.studies.lab import FULL_GRADIENT, Lab
from rkhs_langevin.studies.problems import STUDY_LOSSES, kernel_problem


class _Space(NamedTuple):
    """Where the chains run, and the scheme that its paper uses."""

    label: str
    chart_name: str
    modes: int
    scheme: str


SPACES = [
    _Space("4 dimensions", chart_name="complexity_finite", modes=4, scheme="explicit"),
    _Space("RKHS", chart_name="complexity_rkhs", modes=32, scheme="semi_implicit"),
]
COST_EXPONENTS = {"GLD": 1.0, "SGLD": 0.0, "SVRG-LD": 0.5}  # of n
ROW_COUNTS = 4 ** np.arange(6, 10)  # so large that SVRG-LD's batch is under n, and its period at least 2
EPSILON = 0.1
LAM = 0.05  # weak, so that the data drive the descent
BETA = 2000.0  # cold, so that the noise alone leaves an error under ε
CHAINS = 4  # cold chains differ little
CHECKED_STEPS = np.arange(4, 65, 4)  # not every step, since F costs a pass over all rows

# Without noise, GLD descends to min F.
NOISELESS_BETA = 1e12
DESCENT_ETA = 0.5
DESCENT_TIME = 50


def run(lab: Lab) -> Findings:
    """Three algorithms in each of two spaces."""
    found = Findings()
    for space in SPACES:
        costs = _cost_against_rows(lab, found, space)
        found.charts.append(_cost_chart(space, costs))
    return found


def _cost_against_rows(lab: Lab, found: Findings, space: _Space) -> dict[str, np.ndarray]:
    by_rows = []
    for rows in ROW_COUNTS.tolist():
        problem = kernel_problem(space.modes, STUDY_LOSSES["Welsch"], rows=rows, gamma=0, lam=LAM)
        by_rows.append(_costs(lab, problem, space.scheme))
    costs = {}
    for name, predicted in COST_EXPONENTS.items():
        costs[name] = np.transpose([by_name[name] for by_name in by_rows])
        found.rate(
            f"Row gradients of {name} against n ({space.label})",
            source="Xu App. B",
            predicted=predicted,
            measured=exponent(ROW_COUNTS, costs[name]),
            better="lower",
        )
    return costs


def _costs(lab: Lab, problem: Problem, scheme: str) -> dict[str, list[float]]:
    """For each algorithm, the row gradients that each chain took to reach the error."""
    rows = problem.model.n_rows
    first = problem.value(np.zeros(problem.n_modes))
    descent = lab.run(problem, beta=NOISELESS_BETA, eta=DESCENT_ETA, chains=1, duration=DESCENT_TIME, scheme=scheme)
    least = problem.value(descent.draws[0, 0])
    costs: dict[str, list[float]] = {}
    for gradient in _best_estimators(rows):
        x = lab.run(
            problem,
            beta=BETA,
            eta=EPSILON,
            chains=lab.chains(CHAINS),
            duration=CHECKED_STEPS[-1] * EPSILON,
            draws=len(CHECKED_STEPS),
            scheme=scheme,
            gradient=gradient,
        ).draws
        progress = (first - problem.value(x)) / (first - least)
        steps = first_passage(1 - EPSILON, progress, CHECKED_STEPS)
        costs[gradient.name] = [gradient.evaluations(count, rows) for count in steps]
    return costs


def _best_estimators(rows: int) -> list[GradientEstimator]:
    return [
        FULL_GRADIENT,
        GradientEstimator(batch_size=round(EPSILON**-2)),
        GradientEstimator(batch_size=round(rows**0.5 * EPSILON**-1.5), svrg_period=round(rows**0.5 * EPSILON**1.5)),
    ]


def _cost_chart(space: _Space, costs: dict[str, np.ndarray]) -> Chart:
    return Chart(
        name=space.chart_name,
        title=f"Cost to reach the error ({space.label})",
        caption=(
            "GLD's cost grows as n and SVRG-LD's as √n. SGLD's does not grow, but its batch sets a floor to the error."
        ),
        x_label="rows n",
        y_label="row gradients",
        series=[chain_means(name, ROW_COUNTS, cost) for name, cost in costs.items()],
        log="xy",
    )
