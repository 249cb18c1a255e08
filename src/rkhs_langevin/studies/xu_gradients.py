"""Xu et al.: stochastic gradients and moments.

The explicit scheme runs on a ridge-regularised Welsch regression in 4 dimensions with 64 rows. As in Xu et al., each
row's function includes the ridge, and m, b, M and G are computed from the data.
"""

from typing import Any

import numpy as np

from rkhs_langevin.charts.chart import Series
from rkhs_langevin.models.problem import Problem
from rkhs_langevin.studies.findings import Findings, estimate, exponent, guide, measured
from rkhs_langevin.studies.lab import LOSSES, Lab, kernel_problem, minimiser
from rkhs_langevin.studies.minibatch import FACTORS, ROWS, SIZES, beside_gld, gradient_noise
from rkhs_langevin.theory.constants import dissipativity, regularity

DIMENSION, BETA, PERIOD = 4, 20.0, 16
ALGORITHMS: dict[str, Any] = {"GLD": {}, "SGLD": {"batch": 2}, "SVRG-LD": {"batch": 2, "period": PERIOD}}


def _problem(ridge: float) -> Problem:
    return Problem(kernel_problem(DIMENSION, LOSSES["Welsch"], rows=ROWS, gamma=0).model, np.ones(DIMENSION), ridge)


def run(lab: Lab) -> Findings:
    found, series = Findings(), []
    gaps = beside_gld(lab, _problem(0.01), 50.0, [None, 4 * PERIOD], 0.15, scheme="explicit")
    for (_, weak), name, source in zip(gaps, ("SGLD", "SVRG-LD"), ("Xu Lemma 4.4", "Xu Lemma 4.5"), strict=True):
        found.rate(f"Gap of {name} to GLD against v = (n − B)/(B(n − 1))", source, 0.25, exponent(FACTORS, weak))
        series.append(measured(name, FACTORS, weak))
    caption = "Both gaps fall as v, far faster than the fourth root that the lemmas promise."
    found.chart(
        "xu_gaps",
        "Gaps to GLD",
        caption,
        "v",
        "gap in E[L]",
        [*series, guide("slope ¼", FACTORS, 0.25, series[0].y[0])],
        "xy",
    )
    _bounds(lab, found)
    return found


def _bounds(lab: Lab, found: Findings) -> None:
    problem, chains = _problem(0.5), lab.chains(64)
    known, best = regularity(problem), minimiser(problem)
    theory, smoothness = dissipativity(problem, BETA, 0, known, np.inf), known.row_smoothness + problem.lam
    m, b = theory.m, theory.c
    at_best = problem.model.grad(np.tile(best, (ROWS, 1)), np.arange(ROWS)[:, None]) + problem.precision * best
    g = np.linalg.norm(at_best, axis=1).max() + smoothness * np.sqrt(b / m)  # √(b/m), where Lemma D.1 has b/m
    eta, times = m / (2 * smoothness**2), np.linspace(0.25, 10, 40)
    eta = times[0] / np.ceil(times[0] / eta)

    def squares(**options: Any) -> np.ndarray:
        x = lab.run(problem, BETA, eta, chains, 0, times[-1], len(times), scheme="explicit", **options).draws
        return np.vecdot(x, x)

    decay, far = np.exp(-2 * m * times), squares(start=np.full(DIMENSION, 2.0))
    ceiling = decay * 17 + (b + m + DIMENSION / BETA) / m * (1 - decay)
    found.bound(
        "Greatest E[1 + ‖X(t)‖²] ÷ its bound, from ‖x‖ = 4", "Xu Lemma C.2", 1, estimate(np.max, (1 + far) / ceiling)
    )
    series = [measured("GLD", times, 1 + far, "line"), Series("Lemma C.2", times, ceiling, "dashed", colour=-1)]
    found.chart("xu_moments", "Second moment", "The moment stays under its bound.", "time", "E[1 + ‖X‖²]", series)
    for name, options in ALGORITHMS.items():
        limit = 2 * (1 + 1 / m) * (b + 2 * g**2 + DIMENSION / BETA)
        found.bound(f"Greatest E‖X‖² of {name}, against Γ", "Xu Lemma C.6", limit, estimate(np.max, squares(**options)))
    anchor, x = lab.run(problem, BETA, eta, chains, 10, 2 * PERIOD * eta, 2, scheme="explicit").draws.transpose(1, 0, 2)
    plain = gradient_noise(lab, problem, x, SIZES[1]) / (
        4 * FACTORS[1] * (smoothness * np.linalg.norm(x, axis=1) + g) ** 2
    )
    found.bound("Variance of the SGLD gradient ÷ its bound", "Xu Lemma C.5", 1, estimate(float, plain))
    reduced = gradient_noise(lab, problem, x, SIZES[1], anchor) / (
        FACTORS[1] * smoothness**2 * np.vecdot(x - anchor, x - anchor)
    )
    found.bound("Variance of the SVRG-LD gradient ÷ its bound", "Xu Lemma C.10", 1, estimate(float, reduced))
