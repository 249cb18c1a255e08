"""Dimension-free convergence.

Two chains share their noise and start apart in every mode, by 1/(k + 1). We count the steps until their distance
falls to 1%, and measure the autocorrelation time of L, on a kernel model with γ = 1.5 at η = 0.1. The explicit
scheme runs at its own stable step.
"""

import numpy as np

from rkhs_langevin.charts.chart import Chart, Series
from rkhs_langevin.charts.series import chain_means, dashed
from rkhs_langevin.models.problem import Problem
from rkhs_langevin.studies.findings import Findings
from rkhs_langevin.studies.intervals import estimate, exponent, first_passage
from rkhs_langevin.studies.lab import Lab
from rkhs_langevin.studies.problems import STUDY_LOSSES, kernel_problem

MODE_COUNTS = 4 ** np.arange(2, 8)
EXPLICIT_MODE_COUNTS = 2 ** np.arange(4, 9)  # fewer, since the explicit scheme's steps grow as their square
BETA = 10.0
ETA = 0.1
CHAINS = 6  # few, since the largest problem is dear
SPREAD_MARGIN = 0.25  # wider than usual, since noise can only raise the greatest ÷ the least

CLOSING_FACTOR = 100  # the distance falls to 1%
CHECKS = 32  # of the distance
CHECK_INTERVAL = 0.25  # in time, at most; all the checks span several times 1/λ

WARMUP = 5  # times 1/λ, the slowest mode's relaxation time
LAGS = 30  # steps, or three relaxation times
# The run for the autocorrelation comes in pieces, so that the draws of 16,384 modes fit in memory.
PIECES = 20
PIECE_STEPS = 30

OVER_THE_MODES = "from 16 to 16,384 modes, greatest ÷ least"


def run(lab: Lab) -> Findings:
    """The semi-implicit scheme under each loss, then the explicit one."""
    found = Findings()
    steps = []
    times = []
    for name, loss in STUDY_LOSSES.items():
        problems = [kernel_problem(modes, loss) for modes in MODE_COUNTS.tolist()]
        steps.append(_coupling_is_flat(lab, found, name, problems))
        times.append(_autocorrelation_is_flat(lab, found, name, problems))
    steps += _explicit_steps_grow(lab, found)
    found.charts += [_steps_chart(steps), _autocorrelation_chart(times)]
    return found


def _coupling_is_flat(lab: Lab, found: Findings, name: str, problems: list[Problem]) -> Series:
    steps = np.column_stack([_closing_steps(lab, problem, eta=ETA, scheme="semi_implicit") for problem in problems])
    found.bound(
        f"Steps to couple {OVER_THE_MODES} ({name} loss)",
        source="title; Remark 6",
        predicted=1,
        measured=estimate(_spread, steps),
        margin=SPREAD_MARGIN,
    )
    return chain_means(f"semi-implicit, {name} loss", MODE_COUNTS, steps)


def _autocorrelation_is_flat(lab: Lab, found: Findings, name: str, problems: list[Problem]) -> Series:
    covariances = np.stack([_loss_autocovariances(lab, problem) for problem in problems], axis=1)
    found.bound(
        f"Autocorrelation time of L {OVER_THE_MODES} ({name} loss)",
        source="title; Remark 6",
        predicted=1,
        measured=estimate(lambda mean: _spread(_autocorrelation_time(mean)), covariances),
        margin=SPREAD_MARGIN,
    )
    return Series(f"{name} loss", MODE_COUNTS, _autocorrelation_time(covariances.mean(0)), style="marked")


def _explicit_steps_grow(lab: Lab, found: Findings) -> list[Series]:
    columns = []
    for modes in EXPLICIT_MODE_COUNTS.tolist():
        problem = kernel_problem(modes, STUDY_LOSSES["Welsch"])
        stable_eta = 1 / (1 + problem.precision.max())
        columns.append(_closing_steps(lab, problem, eta=stable_eta, scheme="explicit"))
    steps = np.column_stack(columns)
    growth = exponent(EXPLICIT_MODE_COUNTS, steps)
    found.rate(
        "Steps of the explicit scheme grow as n_modes^p, p = 2",
        source="Remark 6",
        predicted=2,
        measured=growth,
        better="neither",
    )
    beyond = np.array([EXPLICIT_MODE_COUNTS[-1], MODE_COUNTS[-1]])
    extrapolated = steps[:, -1].mean() * (beyond / beyond[0]) ** growth.value
    colour = len(STUDY_LOSSES)  # the next after theirs
    return [
        chain_means("explicit, Welsch loss", EXPLICIT_MODE_COUNTS, steps, colour=colour),
        dashed("explicit, extrapolated", beyond, extrapolated, colour=colour),
    ]


def _closing_steps(lab: Lab, problem: Problem, *, eta: float, scheme: str) -> np.ndarray:
    """(chains,): the steps until a pair of coupled chains has closed."""
    thin = max(1, int(CHECK_INTERVAL / eta))

    def path_from(start: np.ndarray) -> np.ndarray:
        return lab.run(
            problem,
            beta=BETA,
            eta=eta,
            chains=lab.chains(CHAINS),
            duration=CHECKS * thin * eta,
            draws=CHECKS,
            scheme=scheme,
            start=start,
        ).draws

    apart = 1 / np.arange(1, problem.n_modes + 1)
    distance = np.linalg.norm(path_from(apart) - path_from(0 * apart), axis=2) / np.linalg.norm(apart)
    return first_passage(np.log(CLOSING_FACTOR), -np.log(distance), steps=thin * np.arange(1, CHECKS + 1))


def _loss_autocovariances(lab: Lab, problem: Problem) -> np.ndarray:
    """(chains, lags)."""
    chains = lab.chains(CHAINS)
    x = lab.settled(problem, beta=BETA, eta=ETA, chains=chains, warmup=WARMUP)
    pieces = []
    for stream in range(1, PIECES + 1):
        draws = lab.run(
            problem,
            beta=BETA,
            eta=ETA,
            chains=chains,
            duration=PIECE_STEPS * ETA,
            draws=PIECE_STEPS,
            start=x,
            stream=stream,
        ).draws
        x = draws[:, -1]
        pieces.append(problem.loss(draws))
    centred = np.hstack(pieces) - np.mean(pieces)
    length = centred.shape[1]
    return np.column_stack([(centred[:, lag:] * centred[:, : length - lag]).mean(1) for lag in range(LAGS)])


def _autocorrelation_time(covariances: np.ndarray) -> np.ndarray:
    return 2 * covariances.sum(-1) / covariances[..., 0] - 1


def _spread(values: np.ndarray) -> float:
    return float(values.max() / values.min())


def _steps_chart(series: list[Series]) -> Chart:
    return Chart(
        name="dimension_free",
        title="Steps to forget the start",
        caption="The semi-implicit curves are flat. The explicit scheme must shrink its step as modes are added.",
        x_label="modes",
        y_label="steps to close to 1%",
        series=series,
        log="xy",
    )


def _autocorrelation_chart(series: list[Series]) -> Chart:
    return Chart(
        name="autocorrelation",
        title="Autocorrelation time of L",
        caption="Adding modes does not slow the mixing of L.",
        x_label="modes",
        y_label="steps",
        series=[*series, dashed("independent draws", MODE_COUNTS, np.ones(len(MODE_COUNTS)))],
        log="x",
    )
