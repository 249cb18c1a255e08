"""Gradient evaluations as the rows grow.

We count row gradients until E[F] − min F falls to ε = 0.1 of its first value, under the Welsch loss with η = ε.
SVRG-LD takes Xu's best batch √n·ε^(−3/2) and period √n·ε^(3/2); SGLD takes a batch of ε^(−2). The paper leaves the
RKHS case open, so it is judged by the same exponents.
"""

from typing import Any

import numpy as np

from rkhs_langevin.inference.langevin.gradients import GradientEstimator
from rkhs_langevin.models.problem import Problem
from rkhs_langevin.studies.findings import Findings, exponent, measured
from rkhs_langevin.studies.lab import LOSSES, Lab, kernel_problem

ROWS = 4 ** np.arange(6, 10)
ERROR, BETA, STEPS = 0.1, 2000.0, 64
EXPONENTS = {"GLD": 1.0, "SGLD": 0.0, "SVRG-LD": 0.5}


def _estimator(name: str, rows: int) -> GradientEstimator:
    if name == "SVRG-LD":
        return GradientEstimator(round(rows**0.5 * ERROR**-1.5), round(rows**0.5 * ERROR**1.5))
    return GradientEstimator(round(ERROR**-2) if name == "SGLD" else None)


def _costs(lab: Lab, problem: Problem, scheme: str) -> list[np.ndarray]:
    rows, costs = problem.model.n_rows, []

    def objective(x: np.ndarray) -> np.ndarray:
        return problem.loss(x) + x**2 @ problem.precision / 2

    first = objective(np.zeros(problem.n_modes))
    least = objective(lab.run(problem, 1e12, 0.5, 1, 0, 50, scheme=scheme).draws[0, 0])  # without noise, GLD descends
    for name in EXPONENTS:
        gradient = _estimator(name, rows)
        options: dict[str, Any] = {"batch": gradient.batch_size, "period": gradient.svrg_period}
        x = lab.run(problem, BETA, ERROR, lab.chains(4), 0, STEPS * ERROR, STEPS // 4, scheme=scheme, **options).draws
        gained = np.maximum.accumulate((first - objective(x)) / (first - least), axis=1)
        steps = np.array([np.interp(1 - ERROR, row, np.arange(4, STEPS + 1, 4), right=np.nan) for row in gained])
        costs.append(gradient.evaluations(steps, rows))
    return costs


def run(lab: Lab) -> Findings:
    found = Findings()
    for space, key, scheme in (("4 dimensions", "finite", "explicit"), ("RKHS", "rkhs", "semi_implicit")):
        problems = [
            kernel_problem(32 if key == "rkhs" else 4, LOSSES["Welsch"], rows=rows, gamma=0, lam=0.05) for rows in ROWS
        ]
        costs, series = np.transpose([_costs(lab, problem, scheme) for problem in problems], (1, 2, 0)), []
        for (name, predicted), cost in zip(EXPONENTS.items(), costs, strict=True):
            found.rate(
                f"Row gradients of {name} against n ({space})", "Xu App. B", predicted, exponent(ROWS, cost), better=-1
            )
            series.append(measured(name, ROWS, cost))
        caption = (
            "GLD's cost grows as n and SVRG-LD's as √n. SGLD's does not grow, but its batch sets a floor to the error."
        )
        found.chart(
            f"complexity_{key}", f"Cost to reach the error ({space})", caption, "rows n", "row gradients", series, "xy"
        )
    return found
