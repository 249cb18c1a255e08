"""Dissipativity and moment bounds.

Chains start at ‖x‖ = 5, under strict dissipativity (squared loss, λ = 2) and under bounded gradients (Welsch loss,
λ = 0.3). Moments of the stationary chains are then measured as modes are added, with eigenvalues 1/k² and with the
flat spectrum of Xu et al.
"""

import numpy as np

from rkhs_langevin.charts.chart import Series
from rkhs_langevin.models.problem import Problem
from rkhs_langevin.studies.findings import Findings, estimate, exponent, log_slope, measured
from rkhs_langevin.studies.lab import LOSSES, Lab, kernel_problem, minimiser, sequence_problem
from rkhs_langevin.theory.constants import dissipativity, regularity
from rkhs_langevin.theory.minimisers import follow_to_no_ridge

BETA, ETA = 8.0, 0.05
MODES = 4 ** np.arange(2, 6)


def run(lab: Lab) -> Findings:
    found = Findings()
    _lyapunov(lab, found)
    _growth_with_modes(lab, found)
    _threshold(lab, found)
    return found


def _lyapunov(lab: Lab, found: Findings) -> None:
    series, steps = [], np.arange(1, 201)
    for colour, (name, lam) in enumerate({"squared": 2.0, "Welsch": 0.3}.items()):
        problem = kernel_problem(64, LOSSES[name], lam=lam)
        free = follow_to_no_ridge(problem, minimiser(problem)).norm if name == "Welsch" else np.inf
        theory = dissipativity(problem, BETA, ETA, regularity(problem), free)
        x = lab.run(problem, BETA, ETA, lab.chains(32), 0, ETA * len(steps), len(steps), start=5 * np.eye(64)[0]).draws
        points = x.reshape(-1, 64)
        drift = theory.m * np.vecdot(points, points) - np.vecdot(problem.value_and_grad(points)[1], points)
        worst = estimate(float, drift.reshape(len(x), -1).max(1))
        found.bound(f"Greatest ⟨−∇F, x⟩ + m‖x‖² on a path, against c ({theory.case})", "Prop. 2", theory.c, worst)
        norms, ceiling = np.linalg.norm(x, axis=2), 5 * theory.rho**steps + theory.b
        ratio = estimate(np.max, norms / ceiling)
        found.bound(f"Greatest E‖Xₙ‖ ÷ (ρⁿ‖x₀‖ + b) ({theory.case})", "Prop. 7", 1, ratio)
        series += [
            measured(theory.case, steps, norms, "line", colour),
            Series(f"{theory.case}: bound", steps, ceiling, "dashed", colour=colour),
        ]
    found.chart(
        "lyapunov", "The norm and its bound", "Each curve stays under the bound of its colour.", "step", "E‖X‖", series
    )


def _growth_with_modes(lab: Lab, found: Findings) -> None:
    def squares(problem: Problem, beta: float = BETA, **options: int) -> np.ndarray:
        x = lab.run(problem, beta, ETA, lab.chains(16), 4, 40, 100, **options).draws
        return np.vecdot(x, x)

    series = []
    for name, loss in LOSSES.items():
        problems = [kernel_problem(modes, loss) for modes in MODES]
        fourth = np.column_stack([(squares(problem, batch=4) ** 2).mean(1) for problem in problems])
        found.rate(f"E‖Y‖⁴ of SGLD against n_modes ({name} loss)", "Lemma 37", 0, exponent(MODES, fourth), better=-1)
        tilted = np.column_stack([np.exp(squares(problem)).mean(1) for problem in problems])
        growth = estimate(lambda mean: log_slope(MODES, np.log(mean)), tilted)
        found.rate(f"log E exp‖X‖² against n_modes ({name} loss)", "Lemma 38", 0, growth, better=-1)
        series.append(Series(f"μₖ = 1/k², {name} loss", MODES, np.log(tilted.mean(0)), "marked"))
    flat = [sequence_problem(modes, LOSSES["Welsch"], decay=0) for modes in MODES]
    tilted = np.column_stack([np.exp(squares(problem, 4 * BETA)).mean(1) for problem in flat])
    growth = estimate(lambda mean: log_slope(MODES, np.log(mean)), tilted)
    found.rate("log E exp‖X‖² against the dimension, flat spectrum", "Xu Lemma C.7", 1, growth, better=-1)
    series.append(Series("flat spectrum", MODES, np.log(tilted.mean(0)), "marked"))
    caption = "With decaying eigenvalues the moment levels off; without them it grows with the dimension."
    found.chart("exponential_moment", "Exponential moment", caption, "modes", "log E exp‖X‖²", series, "xy")


def _threshold(lab: Lab, found: Findings) -> None:
    """With L = 0 a mode is Gaussian, and E exp(x²) is finite only if twice its variance is under 1."""
    problem = sequence_problem(4, LOSSES["squared"], gamma=0)
    problem.model.weights[:] = 0  # type: ignore[attr-defined]
    stated = 1 / (1 + ETA / 2)
    for label, beta in (("the stated threshold", 1.5 * stated), ("twice the stated threshold", 3 * stated)):
        chains = lab.run(problem, beta, ETA, lab.chains(32), 10, 400)
        twice = estimate(float, 2 * (chains.variance + chains.mean**2)[:, 0])
        found.bound(f"2·Var(x₀), under 1 if E exp‖X‖² is finite, at β = 1.5 × {label}", "Lemma 38", 1, twice)
