"""Theorems 4 and 5 whole.

The error of a short, truncated SGLD run is split into the terms of Eq. 12 and Theorem 5. Each term is measured by
runs of its own, with the exact sampler for π, so their sum is a real check. The tail of L − L* and the schedule
β = λ^(−3/2) are measured on long runs.
"""

import numpy as np

from rkhs_langevin.charts.chart import Chart, Series
from rkhs_langevin.charts.series import BAR_ERRORS, chain_means, slope_guide
from rkhs_langevin.errors import ignoring_verdicts
from rkhs_langevin.inference.langevin.gradients import GradientEstimator
from rkhs_langevin.inference.sample import sample
from rkhs_langevin.models.problem import Problem
from rkhs_langevin.studies.findings import Findings
from rkhs_langevin.studies.intervals import estimate, exponent
from rkhs_langevin.studies.lab import FULL_GRADIENT, Lab
from rkhs_langevin.studies.problems import STUDY_LOSSES, kernel_problem, minimiser, sequence_problem
from rkhs_langevin.theory.minimisers import follow_to_no_ridge

BETA = 30.0
ETA = 0.2

# The split. The run is poor in every way, so that each term shows.
TERM_NAMES = ["minibatch", "Galerkin", "mixing", "step size", "temperature", "regularisation"]
TRUNCATED_MODES = 3
FULL_MODES = 16
SHORT_RUN_STEPS = 8
LONG_RUN_STEPS = 200  # stands for the scheme's own law
SPLIT_GRADIENT = GradientEstimator(batch_size=2)
SPLIT_ROWS = 256
SPLIT_LAM = 0.05
SPLIT_CHAINS = 6000  # many, since a chain gives only its last point
EXACT_DRAWS = 4  # from each chain of the exact sampler
LOSS_OFFSET = 0.15  # on the chart, between the two losses' dots for a term

# The long runs, on sequence problems. Those fit their targets exactly, so L* = 0.
FIRST_TARGET = 0.5
LONG_WARMUP = 20
TAIL_MODES = 16
TAIL_LAM = 0.1
TAIL_CHAINS = 32
TAIL_DRAWS = 4000  # one in each unit of time
TAIL_LEVELS = np.geomspace(1, 8, 7)  # times the median; further out, too few draws are left
LAMBDAS = 4.0 ** -np.arange(3, 7)
SCHEDULE_MODES = 1024  # far more than the 1/√λ that the data see
SCHEDULE_CHAINS = 8
SCHEDULE_DURATION = 200
SCHEDULE_DRAWS = 100
SCHEDULE_GUIDE_HEIGHT = 0.6  # of the data's, to clear both curves


def run(lab: Lab) -> Findings:
    """The split, the tail and the schedule, under each loss."""
    found = Findings()
    terms = {}
    tails = []
    errors = {}
    for name in STUDY_LOSSES:
        terms[name] = _terms_add_up(lab, found, name)
        tails.append(_tail_falls(lab, found, name))
        errors[name] = _schedule_gives_order_lambda(lab, found, name)
    found.charts += [_split_chart(terms), _tail_chart(tails), _schedule_chart(errors)]
    return found


def _terms_add_up(lab: Lab, found: Findings, name: str) -> np.ndarray:
    terms, total = _split_error(lab, name)
    found.equality(
        f"Sum of the measured terms ÷ the measured error ({name} loss)",
        source="Eq. 12; Theorem 5",
        predicted=1,
        measured=estimate(lambda mean: mean[:-1].sum() / mean[-1], np.column_stack([terms, total])),
    )
    return terms


def _split_error(lab: Lab, name: str) -> tuple[np.ndarray, np.ndarray]:
    """The terms (chains, terms) and the whole error (chains,), each from a stream of its own."""
    truncated = kernel_problem(TRUNCATED_MODES, STUDY_LOSSES[name], rows=SPLIT_ROWS, gamma=0, lam=SPLIT_LAM)
    full = kernel_problem(FULL_MODES, STUDY_LOSSES[name], rows=SPLIT_ROWS, gamma=0, lam=SPLIT_LAM)
    chains = lab.chains(SPLIT_CHAINS)
    best = minimiser(full)
    least = follow_to_no_ridge(full, best).least_loss

    def final_loss(
        problem: Problem, stream: int, steps: int = SHORT_RUN_STEPS, gradient: GradientEstimator = FULL_GRADIENT
    ) -> np.ndarray:
        run = lab.run(
            problem, beta=BETA, eta=ETA, chains=chains, duration=steps * ETA, gradient=gradient, stream=stream
        )
        return problem.loss(run.draws[:, 0])

    def loss_under_pi(stream: int) -> np.ndarray:
        with ignoring_verdicts():  # the error comes from the spread between many short chains
            run = sample(
                full, BETA, chains=chains, draws=EXACT_DRAWS, seed=lab.stream_seed(stream), temper=False, init=best
            )
        return run["sample_stats"].to_dataset()["loss"].values.mean(1)

    terms = {
        "minibatch": final_loss(truncated, stream=1, gradient=SPLIT_GRADIENT) - final_loss(truncated, stream=1),
        "Galerkin": final_loss(truncated, stream=2) - final_loss(full, stream=2),
        "mixing": final_loss(full, stream=3) - final_loss(full, stream=3, steps=LONG_RUN_STEPS),
        "step size": final_loss(full, stream=4, steps=LONG_RUN_STEPS) - loss_under_pi(stream=4),
        "temperature": loss_under_pi(stream=5) - full.loss(best),
        "regularisation": np.full(chains, full.loss(best) - least),
    }
    total = final_loss(truncated, stream=6, gradient=SPLIT_GRADIENT) - least
    return np.column_stack([terms[term] for term in TERM_NAMES]), total


def _tail_falls(lab: Lab, found: Findings, name: str) -> Series:
    problem = sequence_problem(TAIL_MODES, STUDY_LOSSES[name], lam=TAIL_LAM, first_target=FIRST_TARGET)
    draws = lab.run(
        problem,
        beta=BETA,
        eta=ETA,
        chains=lab.chains(TAIL_CHAINS),
        warmup=LONG_WARMUP,
        duration=TAIL_DRAWS,
        draws=TAIL_DRAWS,
    ).draws
    excess = problem.loss(draws)
    levels = np.median(excess) * TAIL_LEVELS
    tail = (excess[..., None] > levels).mean(1)
    found.rate(
        f"Tail P(L − L* > δ) against δ, from the median on ({name} loss)",
        source="Theorem 4",
        predicted=-1,
        measured=exponent(levels, tail),
        better="lower",
    )
    return chain_means(f"{name} loss", levels, tail)


def _schedule_gives_order_lambda(lab: Lab, found: Findings, name: str) -> np.ndarray:
    columns = []
    for lam in LAMBDAS:
        problem = sequence_problem(SCHEDULE_MODES, STUDY_LOSSES[name], gamma=0, lam=lam, first_target=FIRST_TARGET)
        draws = lab.run(
            problem,
            beta=lam**-1.5,
            eta=ETA,
            chains=lab.chains(SCHEDULE_CHAINS),
            warmup=LONG_WARMUP,
            duration=SCHEDULE_DURATION,
            draws=SCHEDULE_DRAWS,
        ).draws
        columns.append(problem.loss(draws).mean(1))
    errors = np.column_stack(columns)
    found.rate(
        f"E[L] − L* against λ, with β = λ^(−3/2) ({name} loss)",
        source="Theorem 4",
        predicted=1,
        measured=exponent(LAMBDAS, errors),
        better="higher",
    )
    return errors


def _split_chart(terms: dict[str, np.ndarray]) -> Chart:
    series = []
    for number, (name, by_chain) in enumerate(terms.items()):
        mean = by_chain.mean(0)
        error = BAR_ERRORS * by_chain.std(0) / np.sqrt(len(by_chain))
        places = np.arange(len(TERM_NAMES)) + LOSS_OFFSET * number
        series.append(Series(f"{name} loss", mean, places, style="dots", low=mean - error, high=mean + error))
    return Chart(
        name="split",
        title="Where the error comes from",
        caption="The share of each term in E[L] − L*. A term can be negative: the bounds take its absolute value.",
        x_label="contribution to E[L] − L*",
        y_label="",
        series=series,
        categories=TERM_NAMES,
    )


def _tail_chart(tails: list[Series]) -> Chart:
    guide = slope_guide("1/δ", np.asarray(tails[-1].x), slope=-1, height=0.5)  # the tail beyond the median
    return Chart(
        name="tail",
        title="The tail",
        caption="The theorem's 1/δ comes from Markov's inequality. The real tail falls much faster.",
        x_label="δ",
        y_label="P(L − L* > δ)",
        series=[*tails, guide],
        log="xy",
    )


def _schedule_chart(errors: dict[str, np.ndarray]) -> Chart:
    series = [chain_means(f"{name} loss", LAMBDAS, error) for name, error in errors.items()]
    guide = slope_guide("slope 1", LAMBDAS, slope=1, height=SCHEDULE_GUIDE_HEIGHT * errors["Welsch"][:, 0].mean())
    return Chart(
        name="schedule",
        title="The O(λ) schedule",
        caption="With β = λ^(−3/2), the error is proportional to λ.",
        x_label="λ",
        y_label="E[L] − L*",
        series=[*series, guide],
        log="xy",
    )
