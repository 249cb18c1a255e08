"""Second order from the postprocessed scheme.

The bias in E‖x‖² is measured under the squared loss with γ = 1.5 and 256 modes. The control is the postprocessed
chain with L = 0, which is exact at any η. It shares the noise, and its prior makes each mode decay as fast as the
measured chain's. Each mode is regressed on its control.
"""

import numpy as np

from rkhs_langevin.charts.chart import Series
from rkhs_langevin.models.diagonal import DiagonalModel
from rkhs_langevin.models.problem import Problem
from rkhs_langevin.studies.findings import Findings, estimate, exponent, log_slope, measured
from rkhs_langevin.studies.lab import LOSSES, Lab, sequence_problem, stationary_variances

ETAS = {"postprocessed": 2.0 ** -np.arange(1, 8), "semi_implicit": 2.0 ** -np.arange(2, 15, 2)}
FITTED = slice(3, None)
MODES, GOAL = 256, 0.01


def run(lab: Lab) -> Findings:
    found, problem, series, biases = Findings(), sequence_problem(MODES, LOSSES["squared"]), [], {}
    variances = stationary_variances(problem, 1, 0)
    start = np.random.default_rng(lab.key(1)).standard_normal((lab.chains(16), MODES)) * np.sqrt(variances)
    for colour, (scheme, etas) in enumerate(ETAS.items()):
        columns = []
        for eta in etas:
            matched = variances * (1 - eta * problem.eigenvalues**1.5)
            control = Problem(DiagonalModel(np.zeros(MODES), np.zeros(MODES)), matched, lam=1.0)
            span = (len(start), min(4, 4000 * eta), min(1000, (128_000 if scheme == "postprocessed" else 8000) * eta))
            pair = [
                lab.run(p, 1.0, eta, *span, scheme=s, start=start)
                for p, s in ((problem, scheme), (control, "postprocessed"))
            ]
            sampled, exact = (chain.mean**2 + chain.variance for chain in pair)
            share = np.vecdot(sampled.T, (exact - exact.mean(0)).T) / (len(exact) * exact.var(0))
            columns.append((sampled - share * (exact - matched)).sum(1) / variances.sum() - 1)
        biases[scheme] = np.column_stack(columns)
        law = np.array([stationary_variances(problem, 1, eta, scheme).sum() / variances.sum() - 1 for eta in etas])
        series += [
            measured(scheme, 1 / etas, biases[scheme], "dots", colour),
            Series(f"{scheme}, exact", 1 / etas, np.abs(law), "dashed", colour=colour),
        ]
        if scheme == "postprocessed":
            order = exponent(etas[FITTED], biases[scheme][:, FITTED])
            found.rate(
                "Bias of postprocessed in E‖x‖² against η, γ = 1.5",
                "Bréhier and Vilmart 2016",
                2,
                order,
                exact=log_slope(etas[FITTED], law[FITTED]),
            )
    saving = estimate(
        lambda mean: _step_for_goal("postprocessed", mean[0]) / _step_for_goal("semi_implicit", mean[1]),
        np.stack(list(biases.values()), 1),
    )
    found.bound("Gradients for 1% bias in E‖x‖²: semi_implicit ÷ postprocessed", "this project", 10, saving, better=1)
    caption = (
        "Both schemes take one gradient a step. The postprocessed one reaches any accuracy with a far longer step."
    )
    found.chart(
        "second_order",
        "Bias against cost",
        caption,
        "gradients per unit time, 1/η",
        "relative bias of E‖x‖²",
        series,
        "xy",
    )
    return found


def _step_for_goal(scheme: str, biases: np.ndarray) -> float:
    return float(np.exp(np.interp(-np.log(GOAL), np.maximum.accumulate(-np.log(np.abs(biases))), np.log(ETAS[scheme]))))
