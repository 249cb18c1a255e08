"""Xu et al.: stochastic gradients and moments.

The explicit scheme runs on a ridge-regularised Welsch regression in 4 dimensions with 64 rows. As in Xu et al., each
row's function includes the ridge, and m, b, M and G are computed from the data.
"""

from typing import NamedTuple

import numpy as np

from rkhs_langevin.charts.chart import Chart, Series
from rkhs_langevin.charts.series import chain_means, dashed, slope_guide
from rkhs_langevin.inference.langevin.gradients import GradientEstimator
from rkhs_langevin.measure.exact import batch_factor
from rkhs_langevin.models.problem import Problem
from rkhs_langevin.studies.batch_errors import BATCH_FACTORS, BATCHED_ROWS, errors_beside_gld, gradient_noise
from rkhs_langevin.studies.findings import Findings
from rkhs_langevin.studies.intervals import estimate, exponent
from rkhs_langevin.studies.lab import FULL_GRADIENT, Lab
from rkhs_langevin.studies.problems import STUDY_LOSSES, kernel_problem, minimiser
from rkhs_langevin.theory.dissipativity import dissipativity
from rkhs_langevin.theory.regularity import regularity

DIMENSION = 4

# The gaps to GLD. A weak ridge, a long step and a long period make them large enough to measure.
GAP_LAM = 0.01
GAP_BETA = 50.0
GAP_ETA = 0.15
GAP_SVRG_PERIOD = 64

# The bounds.
LAM = 0.5  # strong, since m is half of it and the lemmas' step shrinks with m
BETA = 20.0
CHAINS = 64
BATCH_SIZE = 2  # a small batch is the harder test
SVRG_PERIOD = 16
TIMES = np.linspace(0.25, 10, 40)  # five times 1/2m, in which the bound forgets the start
FAR_START = np.full(DIMENSION, 2.0)
WARMUP = 10  # before the gradients' variance is measured


class _Premises(NamedTuple):
    """A problem with the constants of Xu et al., and a step that their lemmas allow."""

    problem: Problem
    m: float  # with b: ⟨∇F(x), x⟩ ≥ m‖x‖² − b
    b: float
    smoothness: float  # M, of each row's function
    g: float  # G: a row's gradient is at most M‖x‖ + G
    eta: float


def run(lab: Lab) -> Findings:
    """The gaps to GLD, then the bounds on moments and on the gradients' variance."""
    found = Findings()
    found.charts.append(_gaps_chart(_gaps_to_gld(lab, found)))
    premises = _premises(_ridge_problem(LAM))
    found.charts.append(_moment_chart(_second_moment_decays(lab, found, premises)))
    _second_moments_are_bounded(lab, found, premises)
    _gradient_variances_are_bounded(lab, found, premises)
    return found


def _gaps_to_gld(lab: Lab, found: Findings) -> list[Series]:
    sgld, svrg = errors_beside_gld(
        lab, _ridge_problem(GAP_LAM), beta=GAP_BETA, eta=GAP_ETA, svrg_period=GAP_SVRG_PERIOD, scheme="explicit"
    )
    series = []
    for name, source, gaps in (("SGLD", "Xu Lemma 4.4", sgld.weak), ("SVRG-LD", "Xu Lemma 4.5", svrg.weak)):
        found.rate(
            f"Gap of {name} to GLD against v = (n − B)/(B(n − 1))",
            source=source,
            predicted=0.25,
            measured=exponent(BATCH_FACTORS, gaps),
            better="higher",
        )
        series.append(chain_means(name, BATCH_FACTORS, gaps))
    return series


def _second_moment_decays(lab: Lab, found: Findings, premises: _Premises) -> list[Series]:
    moments = 1 + _squared_norms(lab, premises, start=FAR_START)
    decay = np.exp(-2 * premises.m * TIMES)
    limit = (premises.b + premises.m + DIMENSION / BETA) / premises.m
    ceiling = decay * (1 + FAR_START @ FAR_START) + limit * (1 - decay)
    found.bound(
        "Greatest E[1 + ‖X(t)‖²] ÷ its bound, from ‖x‖ = 4",
        source="Xu Lemma C.2",
        predicted=1,
        measured=estimate(np.max, moments / ceiling),
    )
    return [chain_means("GLD", TIMES, moments, style="line"), dashed("Lemma C.2", TIMES, ceiling)]


def _second_moments_are_bounded(lab: Lab, found: Findings, premises: _Premises) -> None:
    limit = 2 * (1 + 1 / premises.m) * (premises.b + 2 * premises.g**2 + DIMENSION / BETA)
    for gradient in (FULL_GRADIENT, GradientEstimator(BATCH_SIZE), GradientEstimator(BATCH_SIZE, SVRG_PERIOD)):
        found.bound(
            f"Greatest E‖X‖² of {gradient.name}, against Γ",
            source="Xu Lemma C.6",
            predicted=limit,
            measured=estimate(np.max, _squared_norms(lab, premises, gradient=gradient)),
        )


def _gradient_variances_are_bounded(lab: Lab, found: Findings, premises: _Premises) -> None:
    problem = premises.problem
    period_apart = lab.run(
        problem,
        beta=BETA,
        eta=premises.eta,
        chains=lab.chains(CHAINS),
        warmup=WARMUP,
        duration=2 * SVRG_PERIOD * premises.eta,
        draws=2,
        scheme="explicit",
    ).draws
    anchor = period_apart[:, 0]
    x = period_apart[:, 1]
    factor = batch_factor(BATCHED_ROWS, BATCH_SIZE)

    noise = gradient_noise(lab, problem, x, batch_size=BATCH_SIZE)
    ceiling = 4 * factor * (premises.smoothness * np.linalg.norm(x, axis=1) + premises.g) ** 2
    found.bound(
        "Variance of the SGLD gradient ÷ its bound",
        source="Xu Lemma C.5",
        predicted=1,
        measured=estimate(float, noise / ceiling),
    )

    noise = gradient_noise(lab, problem, x, batch_size=BATCH_SIZE, anchor=anchor)
    ceiling = factor * premises.smoothness**2 * np.vecdot(x - anchor, x - anchor)
    found.bound(
        "Variance of the SVRG-LD gradient ÷ its bound",
        source="Xu Lemma C.10",
        predicted=1,
        measured=estimate(float, noise / ceiling),
    )


def _ridge_problem(lam: float) -> Problem:
    model = kernel_problem(DIMENSION, STUDY_LOSSES["Welsch"], rows=BATCHED_ROWS, gamma=0).model
    return Problem(model, eigenvalues=np.ones(DIMENSION), lam=lam)


def _premises(problem: Problem) -> _Premises:
    known = regularity(problem)
    theory = dissipativity(problem, known, beta=BETA, eta=0)
    smoothness = known.row_smoothness + problem.lam
    best = minimiser(problem)
    single_rows = np.arange(BATCHED_ROWS)[:, None]
    row_gradients = problem.model.grad(np.tile(best, (BATCHED_ROWS, 1)), single_rows) + problem.precision * best
    minimiser_bound = np.sqrt(theory.c / theory.m)  # √(b/m), where Lemma D.1 has b/m
    g = np.linalg.norm(row_gradients, axis=1).max() + smoothness * minimiser_bound
    longest_eta = theory.m / (2 * smoothness**2)
    eta = TIMES[0] / np.ceil(TIMES[0] / longest_eta)  # so that whole steps lie between the times
    return _Premises(problem, m=theory.m, b=theory.c, smoothness=smoothness, g=g, eta=eta)


def _squared_norms(
    lab: Lab, premises: _Premises, *, gradient: GradientEstimator = FULL_GRADIENT, start: np.ndarray | None = None
) -> np.ndarray:
    """(chains, times)."""
    x = lab.run(
        premises.problem,
        beta=BETA,
        eta=premises.eta,
        chains=lab.chains(CHAINS),
        duration=TIMES[-1],
        draws=len(TIMES),
        scheme="explicit",
        gradient=gradient,
        start=start,
    ).draws
    return np.vecdot(x, x)


def _gaps_chart(series: list[Series]) -> Chart:
    guide = slope_guide("slope ¼", BATCH_FACTORS, slope=0.25, height=np.asarray(series[0].y)[0])
    return Chart(
        name="xu_gaps",
        title="Gaps to GLD",
        caption="Both gaps fall as v, far faster than the fourth root that the lemmas promise.",
        x_label="v",
        y_label="gap in E[L]",
        series=[*series, guide],
        log="xy",
    )


def _moment_chart(series: list[Series]) -> Chart:
    return Chart(
        name="xu_moments",
        title="Second moment",
        caption="The moment stays under its bound.",
        x_label="time",
        y_label="E[1 + ‖X‖²]",
        series=series,
    )
