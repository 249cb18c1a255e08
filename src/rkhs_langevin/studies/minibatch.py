"""Minibatch error.

SGLD and SVRG-LD run beside GLD on the same noise, on a kernel model with 64 rows. Errors are plotted against
v = (n − B)/(B(n − 1)), the variance of a batch's mean as a share of one row's.
"""

from typing import Any

import numpy as np

from rkhs_langevin.likelihoods import losses
from rkhs_langevin.measure.exact import batch_factor
from rkhs_langevin.models.problem import Problem
from rkhs_langevin.studies.findings import Findings, estimate, exponent, guide, log_slope, measured
from rkhs_langevin.studies.lab import Lab, kernel_problem, minimiser

ROWS, SIZES = 64, [1, 2, 4, 8]
FACTORS = np.array([batch_factor(ROWS, size) for size in SIZES])
BETA, ETA = 2000.0, 0.1


def gradient_noise(
    lab: Lab, problem: Problem, x: np.ndarray, size: int, anchor: np.ndarray | None = None
) -> np.ndarray:
    """E‖g − ∇L‖² at each row of x, over the sampler's own batches; for SVRG-LD, given its anchor."""
    model = problem.model

    def error(point: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return model.grad(point, rows) - model.grad(point)

    errors = [
        error(x, rows) - (0 if anchor is None else error(anchor, rows))
        for rows in lab.batches(problem, len(x), size, 100)
    ]
    return np.vecdot(errors, errors).mean(0)


def beside_gld(
    lab: Lab, problem: Problem, beta: float, periods: list[int | None], eta: float = ETA, **options: Any
) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each period, with None for SGLD: E‖Y − X‖² and E[L(Y) − L(X)], each as (chains, batch sizes)."""
    best = minimiser(problem)

    def draws(**gradient: Any) -> np.ndarray:
        return lab.run(
            problem, beta, eta, lab.chains(32), 400 * eta, 40_000 * eta, 2000, start=best, **options, **gradient
        ).draws

    full, results = draws(), []
    level = problem.loss(full)
    for period in periods:
        strong, weak = [], []
        for size in SIZES:
            batched = draws(batch=size, period=period)
            strong.append(np.vecdot(batched - full, batched - full).mean(1))
            weak.append((problem.loss(batched) - level).mean(1))
        results.append((np.transpose(strong), np.transpose(weak)))
    return results


def run(lab: Lab) -> Findings:
    found, strong_series, weak_series = Findings(), [], []
    for name, loss in {"squared": losses.Squared(), "Savage": losses.Savage()}.items():
        problem = kernel_problem(16, loss, rows=ROWS, lam=0.03)
        x = lab.run(problem, BETA, ETA, lab.chains(32), 50, ETA).draws[:, 0]
        noise = np.column_stack([gradient_noise(lab, problem, x, size) for size in SIZES])
        found.rate(
            f"Variance of the batch gradient against v ({name} loss)", "Lemma 36", 1, exponent(FACTORS, noise), exact=1
        )
        (strong, weak), (reduced, _) = beside_gld(lab, problem, BETA, [None, 8])
        order = estimate(lambda mean: log_slope(FACTORS, mean) / 2, strong)
        found.rate(f"Strong error ‖X − Y‖ against v ({name} loss)", "proof of Lemma 40", 0.5, order)
        for source, promised in (("Lemma 40", 0.5), ("Prop. 12", 0.25)):
            found.rate(
                f"Weak error in L against v, promised {promised:g} ({name} loss)",
                source,
                promised,
                exponent(FACTORS, weak),
            )
        strong_series += [
            measured(f"{label}, {name} loss", FACTORS, np.sqrt(values))
            for label, values in (("SGLD", strong), ("SVRG-LD", reduced))
        ]
        weak_series.append(measured(f"{name} loss", FACTORS, weak))
    caption = "Paths part as √v. SVRG-LD, with period 8, stays far closer to GLD."
    found.chart(
        "strong",
        "Strong error",
        caption,
        "v",
        "‖X − Y‖",
        [*strong_series, guide("slope ½", FACTORS, 0.5, strong_series[0].y[0] * 1.4)],
        "xy",
    )
    caption = "Expectations are off by v, not √v: a batch's error has mean zero, which the bounds do not use."
    found.chart(
        "weak",
        "Weak error",
        caption,
        "v",
        "|E L(Y) − E L(X)|",
        [*weak_series, guide("slope ½", FACTORS, 0.5, weak_series[0].y[0] * 1.4)],
        "xy",
    )
    return found
