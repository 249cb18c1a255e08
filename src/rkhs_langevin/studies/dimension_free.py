"""Dimension-free convergence.

Two chains share their noise and start apart in every mode, by 1/(k + 1). We count the steps until their distance
falls to 1%, and measure the autocorrelation time of L, on a kernel model with γ = 1.5 at η = 0.1. The explicit
scheme runs at its own stable step.
"""

import numpy as np

from rkhs_langevin.charts.chart import Series
from rkhs_langevin.models.problem import Problem
from rkhs_langevin.studies.findings import Findings, estimate, exponent, measured
from rkhs_langevin.studies.lab import LOSSES, Lab, kernel_problem

MODES = 4 ** np.arange(2, 8)
EXPLICIT_MODES = 2 ** np.arange(4, 9)
BETA, ETA, LAGS = 10.0, 0.1, 30


def closing_steps(lab: Lab, problem: Problem, eta: float, scheme: str, chains: int) -> np.ndarray:
    apart, thin = 1 / np.arange(1, problem.n_modes + 1), max(1, int(0.25 / eta))
    paths = [
        lab.run(problem, BETA, eta, chains, 0, 32 * thin * eta, 32, scheme=scheme, start=s).draws
        for s in (apart, 0 * apart)
    ]
    closed = -np.log(np.linalg.norm(paths[0] - paths[1], axis=2) / np.linalg.norm(apart))
    return np.array(
        [np.interp(np.log(100), np.maximum.accumulate(row), thin * np.arange(1, 33), right=np.nan) for row in closed]
    )


def loss_autocovariances(lab: Lab, problem: Problem, chains: int) -> np.ndarray:
    """(chains, lags). The run comes in pieces, so that the draws of 16,384 modes fit in memory."""
    x, pieces = lab.run(problem, BETA, ETA, chains, 5, ETA).draws[:, 0], []
    for piece in range(1, 21):
        draws = lab.run(problem, BETA, ETA, chains, 0, 30 * ETA, 30, start=x, stream=piece).draws
        x = draws[:, -1]
        pieces.append(problem.loss(draws))
    centred = np.hstack(pieces) - np.mean(pieces)
    return np.column_stack([(centred[:, lag:] * centred[:, : centred.shape[1] - lag]).mean(1) for lag in range(LAGS)])


def autocorrelation_time(covariances: np.ndarray) -> np.ndarray:
    return 2 * covariances.sum(-1) / covariances[..., 0] - 1


def run(lab: Lab) -> Findings:
    found, steps_series, time_series, chains = Findings(), [], [], lab.chains(6)
    for name, loss in LOSSES.items():
        problems = [kernel_problem(modes, loss) for modes in MODES]
        steps = np.column_stack([closing_steps(lab, problem, ETA, "semi_implicit", chains) for problem in problems])
        covariances = np.stack([loss_autocovariances(lab, problem, chains) for problem in problems], 1)
        span = f"from 16 to 16,384 modes, greatest ÷ least ({name} loss)"
        found.bound(f"Steps to couple {span}", "title; Remark 6", 1, estimate(_spread, steps), share=0.25)
        ratio = estimate(lambda mean: _spread(autocorrelation_time(mean)), covariances)
        found.bound(f"Autocorrelation time of L {span}", "title; Remark 6", 1, ratio, share=0.25)
        steps_series.append(measured(f"semi-implicit, {name} loss", MODES, steps))
        time_series.append(Series(f"{name} loss", MODES, autocorrelation_time(covariances.mean(0)), "marked"))
    problems = [kernel_problem(modes, LOSSES["Welsch"]) for modes in EXPLICIT_MODES]
    steps = np.column_stack([closing_steps(lab, p, 1 / (1 + p.precision.max()), "explicit", chains) for p in problems])
    growth = exponent(EXPLICIT_MODES, steps)
    found.rate("Steps of the explicit scheme grow as n_modes^p, p = 2", "Remark 6", 2, growth, better=0)
    beyond = np.array([EXPLICIT_MODES[-1], MODES[-1]])
    extrapolated = steps[:, -1].mean() * (beyond / beyond[0]) ** growth.value
    steps_series += [
        measured("explicit, Welsch loss", EXPLICIT_MODES, steps, colour=2),
        Series("explicit, extrapolated", beyond, extrapolated, "dashed", colour=2),
    ]
    caption = "The semi-implicit curves are flat. The explicit scheme must shrink its step as modes are added."
    found.chart(
        "dimension_free", "Steps to forget the start", caption, "modes", "steps to close to 1%", steps_series, "xy"
    )
    caption = "Adding modes does not slow the mixing of L."
    time_series.append(Series("independent draws", MODES, 1 + 0 * MODES, "dashed", colour=-1))
    found.chart("autocorrelation", "Autocorrelation time of L", caption, "modes", "steps", time_series, "x")
    return found


def _spread(values: np.ndarray) -> float:
    return float(values.max() / values.min())
