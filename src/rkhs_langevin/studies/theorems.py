"""Theorems 4 and 5 whole.

The error of a short, truncated SGLD run is split into the terms of Eq. 12 and Theorem 5. Each term is measured by
runs of its own, with the exact sampler for π, so their sum is a real check. The tail of L − L* and the schedule
β = λ^(−3/2) are measured on long runs.
"""

from typing import Any

import numpy as np

from rkhs_langevin.charts.chart import Series
from rkhs_langevin.inference.sample import sample
from rkhs_langevin.studies.findings import Findings, estimate, exponent, guide, measured
from rkhs_langevin.studies.lab import LOSSES, Lab, kernel_problem, minimiser, sequence_problem
from rkhs_langevin.theory.minimisers import follow_to_no_ridge

BETA, ETA, STEPS = 30.0, 0.2, 8
TERMS = ["minibatch", "Galerkin", "mixing", "step size", "temperature", "regularisation"]
LAMBDAS = 4.0 ** -np.arange(3, 7)


def run(lab: Lab) -> Findings:
    found, splits, tails, schedules = Findings(), [], [], []
    for number, (name, loss) in enumerate(LOSSES.items()):
        terms, total = _split(lab, loss)
        ratio = estimate(lambda mean: mean[:-1].sum() / mean[-1], np.column_stack([terms, total]))
        found.equality(f"Sum of the measured terms ÷ the measured error ({name} loss)", "Eq. 12; Theorem 5", 1, ratio)
        mean, error = terms.mean(0), 2 * terms.std(0) / np.sqrt(len(terms))
        splits.append(
            Series(f"{name} loss", mean, np.arange(len(TERMS)) + 0.15 * number, "dots", mean - error, mean + error)
        )
        levels, tail = _tail(lab, loss)
        found.rate(
            f"Tail P(L − L* > δ) against δ, from the median on ({name} loss)",
            "Theorem 4",
            -1,
            exponent(levels, tail),
            better=-1,
        )
        tails.append(measured(f"{name} loss", levels, tail))
        errors = np.column_stack([_scheduled_error(lab, loss, lam) for lam in LAMBDAS])
        found.rate(f"E[L] − L* against λ, with β = λ^(−3/2) ({name} loss)", "Theorem 4", 1, exponent(LAMBDAS, errors))
        schedules.append(measured(f"{name} loss", LAMBDAS, errors))
    caption = "The share of each term in E[L] − L*. A term can be negative: the bounds take its absolute value."
    found.chart(
        "split", "Where the error comes from", caption, "contribution to E[L] − L*", "", splits, categories=TERMS
    )
    caption = "The theorem's 1/δ comes from Markov's inequality. The real tail falls much faster."
    found.chart("tail", "The tail", caption, "δ", "P(L − L* > δ)", [*tails, guide("1/δ", levels, -1, 0.5)], "xy")
    schedules.append(guide("slope 1", LAMBDAS, 1, 0.6 * errors[:, 0].mean()))
    found.chart(
        "schedule",
        "The O(λ) schedule",
        "With β = λ^(−3/2), the error is proportional to λ.",
        "λ",
        "E[L] − L*",
        schedules,
        "xy",
    )
    return found


def _split(lab: Lab, loss: Any) -> tuple[np.ndarray, np.ndarray]:
    small, large = (kernel_problem(modes, loss, rows=256, gamma=0, lam=0.05) for modes in (3, 16))
    chains, best = lab.chains(6000), minimiser(large)
    least = follow_to_no_ridge(large, best).least_loss

    def level(problem: Any, stream: int, steps: int = STEPS, **options: Any) -> np.ndarray:
        return problem.loss(lab.run(problem, BETA, ETA, chains, 0, steps * ETA, stream=stream, **options).draws[:, 0])

    def under_pi(stream: int) -> np.ndarray:
        return sample(large, BETA, chains=chains, draws=4, seed=lab.key(stream), temper=False, init=best)[
            "sample_stats"
        ]["loss"].values.mean(1)

    terms = [
        level(small, 1, batch=2) - level(small, 1),
        level(small, 2) - level(large, 2),
        level(large, 3) - level(large, 3, 200),
        level(large, 4, 200) - under_pi(4),
        under_pi(5) - large.loss(best),
        np.full(chains, large.loss(best) - least),
    ]
    return np.column_stack(terms), level(small, 6, batch=2) - least


def _tail(lab: Lab, loss: Any) -> tuple[np.ndarray, np.ndarray]:
    problem = sequence_problem(16, loss, lam=0.1, first_target=0.5)  # L* = 0
    excess = problem.loss(lab.run(problem, BETA, ETA, lab.chains(32), 20, 4000, 4000).draws)
    levels = np.median(excess) * np.geomspace(1, 8, 7)
    return levels, (excess[..., None] > levels).mean(1)


def _scheduled_error(lab: Lab, loss: Any, lam: float) -> np.ndarray:
    problem = sequence_problem(1024, loss, gamma=0, lam=lam, first_target=0.5)
    return problem.loss(lab.run(problem, lam**-1.5, ETA, lab.chains(8), 20, 200, 100).draws).mean(1)
