"""Order in the step size.

Each point is the change in an expectation when η is halved, between chains whose noise increments add up. That
change has the order of the bias. The test function ‖x‖² feels the high modes and shows (p − 1)/p; L with γ = 1.5
does not, and shows order 1.
"""

import numpy as np

from rkhs_langevin.charts.chart import Series
from rkhs_langevin.studies.findings import Findings, exponent, guide, log_slope, measured
from rkhs_langevin.studies.lab import LOSSES, Lab, sequence_problem, squared_norm, stationary_variances

MODES = {1.5: 2048, 2.0: 512, 3.0: 128}  # enough that η·λ/μ is large in the last mode at every step size
LARGEST_STEPS = {1.5: 2.0**-6, 2.0: 2.0**-7, 3.0: 2.0**-9}  # small enough for the limiting slope to show
SMOOTH_ETAS = 2.0 ** -np.arange(5, 9)


def run(lab: Lab) -> Findings:
    found, series = Findings(), []
    for colour, (decay, modes) in enumerate(MODES.items()):
        etas = LARGEST_STEPS[decay] / 2 ** np.arange(5)
        for name, loss in LOSSES.items():
            problem, exact = sequence_problem(modes, loss, decay=decay), np.nan
            changes = lab.step_differences(problem, 1.0, etas, squared_norm, lab.chains(round(3 * decay**2)), 1.5, 3)
            if name == "squared":
                law = [
                    (stationary_variances(problem, 1, eta) - stationary_variances(problem, 1, eta / 2)).sum()
                    for eta in etas
                ]
                exact = log_slope(etas, law)
                series += [
                    measured(f"p = {decay:g}", etas, changes, "dots", colour),
                    Series(f"p = {decay:g}, exact law", etas, np.abs(law), "dashed", colour=colour),
                ]
            claim = f"Bias of E‖x‖² against η, p = {decay:g} ({name} loss)"
            found.rate(claim, "Prop. 9; Remark 6", (decay - 1) / decay, exponent(etas, changes), exact=exact)
    caption = "Faster decay gives a steeper line: the slope is (p − 1)/p. Shown for the squared loss."
    found.chart("order", "Order for ‖x‖²", caption, "η", "change in E‖x‖² on halving η", series, "xy")
    _smooth(lab, found)
    return found


def _smooth(lab: Lab, found: Findings) -> None:
    series = []
    for name, loss in LOSSES.items():
        problem, exact = sequence_problem(16, loss, lam=0.25), np.nan
        changes = lab.step_differences(
            problem, 8.0, SMOOTH_ETAS, lambda run, p=problem: p.loss(run.draws).mean(1), lab.chains(32), 4, 1600, 3200
        )
        if name == "squared":
            weights = problem.eigenvalues**1.5 / 2
            exact = log_slope(
                SMOOTH_ETAS,
                [
                    weights @ (stationary_variances(problem, 8, eta) - stationary_variances(problem, 8, eta / 2))
                    for eta in SMOOTH_ETAS
                ],
            )
        found.rate(
            f"Bias of E[L] against η, γ = 1.5 ({name} loss)", "Remark 6", 1, exponent(SMOOTH_ETAS, changes), exact=exact
        )
        series.append(measured(f"{name} loss", SMOOTH_ETAS, changes))
    series.append(guide("slope 1", SMOOTH_ETAS, 1, 0.7 * changes[:, 0].mean()))
    caption = "A test function that ignores the high modes sees the order 1 of finite dimensions."
    found.chart("smooth_order", "Order for L", caption, "η", "change in E[L] on halving η", series, "xy")
