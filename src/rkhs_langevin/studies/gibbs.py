"""Concentration of the Gibbs measure.

The gap E[L] − L(x̃) is measured on a sequence model with p = 2 and γ = 0, where Prop. 10 is tight, and with γ = 1.5,
where the data see fewer modes than the bound allows for.
"""

from typing import NamedTuple

import numpy as np

from rkhs_langevin.charts.chart import Chart, Series
from rkhs_langevin.charts.series import chain_means, dashed
from rkhs_langevin.models.problem import Problem
from rkhs_langevin.studies.findings import Findings
from rkhs_langevin.studies.intervals import exponent, log_slope
from rkhs_langevin.studies.lab import Lab
from rkhs_langevin.studies.problems import (
    STUDY_GAMMA,
    STUDY_LOSSES,
    gibbs_variances,
    minimiser,
    sequence_curvatures,
    sequence_problem,
)


class _LambdaSweep(NamedTuple):
    """The problems and runs on which λ is varied."""

    gamma: float
    modes: int
    duration: float


BETAS = 4.0 ** np.arange(3, 7)  # cold, so that the Welsch loss is near its quadratic part
LAMBDAS = 4.0 ** -np.arange(3, 7)  # small, so that the data see several modes
FIRST_TARGET = 0.5  # so that x̃ is not zero
ETA = 0.1
CHAINS = 8  # the gap is a sum over modes, so few give it well
DRAWS = 200
WARMUP_DIVISOR = 10  # of the duration; chains start at x̃, and need only spread

BETA_SWEEP_MODES = 128  # far more than the 1/√λ that the data see
BETA_SWEEP_DURATION = 200
LAMBDA_SWEEP_BETA = BETAS[1]
LAMBDA_SWEEPS = [
    _LambdaSweep(gamma=0, modes=1024, duration=200),  # the data see many modes, which relax fast
    _LambdaSweep(gamma=STUDY_GAMMA, modes=64, duration=8000),  # they see few, which relax slowly
]


def run(lab: Lab) -> Findings:
    """The gap against β and against λ, under each loss."""
    found = Findings()
    by_beta = []
    by_lambda = []
    for name in STUDY_LOSSES:
        by_beta += _gap_against_beta(lab, found, name)
        by_lambda += [_gap_against_lambda(lab, found, name, sweep) for sweep in LAMBDA_SWEEPS]
    found.charts += [_beta_chart(by_beta), _lambda_chart(by_lambda)]
    return found


def _gap_against_beta(lab: Lab, found: Findings, name: str) -> list[Series]:
    problem = sequence_problem(BETA_SWEEP_MODES, STUDY_LOSSES[name], gamma=0, lam=LAMBDAS[0], first_target=FIRST_TARGET)
    gaps = np.column_stack([_gap(lab, problem, beta=beta, duration=BETA_SWEEP_DURATION) for beta in BETAS])
    series = [chain_means(f"{name} loss", BETAS, gaps)]
    exact = np.nan
    if name == "squared":
        law = [_exact_gap(problem, beta) for beta in BETAS]
        exact = log_slope(BETAS, law)
        series.append(dashed("π, exact", BETAS, law))
    found.rate(
        f"Gibbs gap against β ({name} loss)",
        source="Prop. 10",
        predicted=-1,
        measured=exponent(BETAS, gaps),
        better="lower",
        exact=exact,
    )
    return series


def _gap_against_lambda(lab: Lab, found: Findings, name: str, sweep: _LambdaSweep) -> Series:
    problems = [
        sequence_problem(sweep.modes, STUDY_LOSSES[name], gamma=sweep.gamma, lam=lam, first_target=FIRST_TARGET)
        for lam in LAMBDAS
    ]
    gaps = np.column_stack(
        [_gap(lab, problem, beta=LAMBDA_SWEEP_BETA, duration=sweep.duration) for problem in problems]
    )
    exact = np.nan
    if name == "squared":
        exact = log_slope(LAMBDAS, [_exact_gap(problem, LAMBDA_SWEEP_BETA) for problem in problems])
    found.rate(
        f"Gibbs gap against λ, γ = {sweep.gamma:g} ({name} loss)",
        source="Prop. 10",
        predicted=-0.5,
        measured=exponent(LAMBDAS, gaps),
        better="higher",
        exact=exact,
    )
    return chain_means(f"γ = {sweep.gamma:g}, {name} loss", LAMBDAS, gaps)


def _gap(lab: Lab, problem: Problem, *, beta: float, duration: float) -> np.ndarray:
    """(chains,): E[L] − L(x̃)."""
    best = minimiser(problem)
    draws = lab.run(
        problem,
        beta=beta,
        eta=ETA,
        chains=lab.chains(CHAINS),
        warmup=duration / WARMUP_DIVISOR,
        duration=duration,
        draws=DRAWS,
        start=best,
    ).draws
    return problem.loss(draws).mean(1) - problem.loss(best)


def _exact_gap(problem: Problem, beta: float) -> float:
    return float(sequence_curvatures(problem) @ gibbs_variances(problem, beta=beta) / 2)


def _beta_chart(series: list[Series]) -> Chart:
    return Chart(
        name="gibbs_beta",
        title="Gap against β",
        caption="The gap falls as 1/β. The chains sit a little under π, since the scheme narrows the high modes.",
        x_label="β",
        y_label="E[L] − L(x̃)",
        series=series,
        log="xy",
    )


def _lambda_chart(series: list[Series]) -> Chart:
    return Chart(
        name="gibbs_lambda",
        title="Gap against λ",
        caption="A smaller λ frees more modes. The gap grows as 1/√λ at γ = 0, and more slowly at γ = 1.5.",
        x_label="λ",
        y_label="E[L] − L(x̃)",
        series=series,
        log="xy",
    )
