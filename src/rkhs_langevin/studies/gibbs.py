"""Concentration of the Gibbs measure.

The gap E[L] − L(x̃) is measured on a sequence model with p = 2 and γ = 0, where Prop. 10 is tight, and with γ = 1.5,
where the data see fewer modes than the bound allows for.
"""

import numpy as np

from rkhs_langevin.charts.chart import Series
from rkhs_langevin.models.problem import Problem
from rkhs_langevin.studies.findings import Findings, exponent, log_slope, measured
from rkhs_langevin.studies.lab import LOSSES, Lab, minimiser, sequence_problem, stationary_variances

BETAS = 4.0 ** np.arange(3, 7)
LAMBDAS = 4.0 ** -np.arange(3, 7)
ETA, MODES = 0.1, 1024


def gap(lab: Lab, problem: Problem, beta: float, duration: float = 200) -> np.ndarray:
    best = minimiser(problem)
    draws = lab.run(problem, beta, ETA, lab.chains(8), duration / 10, duration, 200, start=best).draws
    return problem.loss(draws).mean(1) - problem.loss(best)


def exact_gap(problem: Problem, beta: float) -> float:
    return float(problem.model.gains**2 @ stationary_variances(problem, beta, 0) / 2)  # type: ignore[attr-defined]


def run(lab: Lab) -> Findings:
    found, by_beta, by_lambda = Findings(), [], []
    for name, loss in LOSSES.items():
        problem = sequence_problem(128, loss, gamma=0, lam=LAMBDAS[0], first_target=0.5)
        gaps = np.column_stack([gap(lab, problem, beta) for beta in BETAS])
        exact = [exact_gap(problem, beta) for beta in BETAS] if name == "squared" else []
        found.rate(
            f"Gibbs gap against β ({name} loss)",
            "Prop. 10",
            -1,
            exponent(BETAS, gaps),
            -1,
            log_slope(BETAS, exact) if exact else np.nan,
        )
        by_beta += [measured(f"{name} loss", BETAS, gaps)] + [
            Series("π, exact", BETAS, exact, "dashed", colour=-1)
        ] * bool(exact)
        for gamma, modes, duration in ((0, MODES, 200), (1.5, 64, 8000)):
            problems = [sequence_problem(modes, loss, gamma=gamma, lam=lam, first_target=0.5) for lam in LAMBDAS]
            gaps = np.column_stack([gap(lab, problem, BETAS[1], duration) for problem in problems])
            slope = (
                log_slope(LAMBDAS, [exact_gap(problem, BETAS[1]) for problem in problems])
                if name == "squared"
                else np.nan
            )
            found.rate(
                f"Gibbs gap against λ, γ = {gamma:g} ({name} loss)",
                "Prop. 10",
                -0.5,
                exponent(LAMBDAS, gaps),
                exact=slope,
            )
            by_lambda.append(measured(f"γ = {gamma:g}, {name} loss", LAMBDAS, gaps))
    caption = "The gap falls as 1/β. The chains sit a little under π, since the scheme narrows the high modes."
    found.chart("gibbs_beta", "Gap against β", caption, "β", "E[L] − L(x̃)", by_beta, "xy")
    caption = "A smaller λ frees more modes. The gap grows as 1/√λ at γ = 0, and more slowly at γ = 1.5."
    found.chart("gibbs_lambda", "Gap against λ", caption, "λ", "E[L] − L(x̃)", by_lambda, "xy")
    return found
