"""Order in the step size.

Each point is the change in an expectation when η is halved, between chains whose noise increments add up. That
change has the order of the bias. The test function ‖x‖² feels the high modes and shows (p − 1)/p; L with γ = 1.5
does not, and shows order 1.
"""

from typing import NamedTuple

import numpy as np

from rkhs_langevin.charts.chart import Chart, Series
from rkhs_langevin.charts.series import BELOW_DATA, chain_means, dashed, slope_guide
from rkhs_langevin.models.problem import Problem
from rkhs_langevin.studies.findings import Findings
from rkhs_langevin.studies.intervals import exponent, log_slope
from rkhs_langevin.studies.lab import Lab, halving_changes, mean_squared_norm
from rkhs_langevin.studies.problems import STUDY_GAMMA, STUDY_LOSSES, sequence_problem, stationary_variances


class _DecayCase(NamedTuple):
    """The runs for one decay of the eigenvalues."""

    decay: float  # p
    modes: int  # enough that η·λ/μ is large in the last mode at every step size
    etas: np.ndarray  # small enough for the limiting slope to show
    chains: int  # more where fewer modes share the bias


# The test function ‖x‖². Its bias lies in the high modes, which settle fast, so the runs are short.
DECAY_CASES = [
    _DecayCase(decay=1.5, modes=2048, etas=2.0 ** -np.arange(6, 11), chains=7),
    _DecayCase(decay=2.0, modes=512, etas=2.0 ** -np.arange(7, 12), chains=12),
    _DecayCase(decay=3.0, modes=128, etas=2.0 ** -np.arange(9, 14), chains=27),
]
NORM_BETA = 1.0
NORM_WARMUP = 1.5
NORM_DURATION = 3

# The test function L. Its bias lies in a few slow modes, so the runs are long.
SMOOTH_ETAS = 2.0 ** -np.arange(5, 9)
SMOOTH_MODES = 16
SMOOTH_LAM = 0.25
SMOOTH_BETA = 8.0
SMOOTH_CHAINS = 32
SMOOTH_WARMUP = 4
SMOOTH_DURATION = 1600
SMOOTH_DRAWS = 3200


def run(lab: Lab) -> Findings:
    """The order for ‖x‖² at each decay, and for L, under each loss."""
    found = Findings()
    series = []
    for colour, case in enumerate(DECAY_CASES):
        for name in STUDY_LOSSES:
            series += _order_for_norm(lab, found, name, case, colour)
    changes = {name: _order_for_loss(lab, found, name) for name in STUDY_LOSSES}
    found.charts += [_norm_chart(series), _loss_chart(changes)]
    return found


def _order_for_norm(lab: Lab, found: Findings, name: str, case: _DecayCase, colour: int) -> list[Series]:
    """Only the squared loss is charted, beside its exact law."""
    problem = sequence_problem(case.modes, STUDY_LOSSES[name], decay=case.decay)

    def mean_norm(eta: float, substeps: int) -> np.ndarray:
        chains = lab.run(
            problem,
            beta=NORM_BETA,
            eta=eta,
            chains=lab.chains(case.chains),
            warmup=NORM_WARMUP,
            duration=NORM_DURATION,
            substeps=substeps,
        )
        return mean_squared_norm(chains)

    changes = halving_changes(mean_norm, case.etas)
    series = []
    exact = np.nan
    if name == "squared":
        law = [_variance_changes(problem, NORM_BETA, eta).sum() for eta in case.etas]
        exact = log_slope(case.etas, law)
        series.append(chain_means(f"p = {case.decay:g}", case.etas, changes, style="dots", colour=colour))
        series.append(dashed(f"p = {case.decay:g}, exact law", case.etas, np.abs(law), colour=colour))
    found.rate(
        f"Bias of E‖x‖² against η, p = {case.decay:g} ({name} loss)",
        source="Prop. 9; Remark 6",
        predicted=(case.decay - 1) / case.decay,
        measured=exponent(case.etas, changes),
        better="higher",
        exact=exact,
    )
    return series


def _order_for_loss(lab: Lab, found: Findings, name: str) -> np.ndarray:
    problem = sequence_problem(SMOOTH_MODES, STUDY_LOSSES[name], lam=SMOOTH_LAM)

    def mean_loss(eta: float, substeps: int) -> np.ndarray:
        draws = lab.run(
            problem,
            beta=SMOOTH_BETA,
            eta=eta,
            chains=lab.chains(SMOOTH_CHAINS),
            warmup=SMOOTH_WARMUP,
            duration=SMOOTH_DURATION,
            draws=SMOOTH_DRAWS,
            substeps=substeps,
        ).draws
        return problem.loss(draws).mean(1)

    changes = halving_changes(mean_loss, SMOOTH_ETAS)
    exact = np.nan
    if name == "squared":
        loss_per_variance = problem.eigenvalues**STUDY_GAMMA / 2
        law = [loss_per_variance @ _variance_changes(problem, SMOOTH_BETA, eta) for eta in SMOOTH_ETAS]
        exact = log_slope(SMOOTH_ETAS, law)
    found.rate(
        f"Bias of E[L] against η, γ = 1.5 ({name} loss)",
        source="Remark 6",
        predicted=1,
        measured=exponent(SMOOTH_ETAS, changes),
        better="higher",
        exact=exact,
    )
    return changes


def _variance_changes(problem: Problem, beta: float, eta: float) -> np.ndarray:
    """What halving η changes in each mode's variance, under the exact law."""
    return stationary_variances(problem, beta=beta, eta=eta) - stationary_variances(problem, beta=beta, eta=eta / 2)


def _norm_chart(series: list[Series]) -> Chart:
    return Chart(
        name="order",
        title="Order for ‖x‖²",
        caption="Faster decay gives a steeper line: the slope is (p − 1)/p. Shown for the squared loss.",
        x_label="η",
        y_label="change in E‖x‖² on halving η",
        series=series,
        log="xy",
    )


def _loss_chart(changes: dict[str, np.ndarray]) -> Chart:
    series = [chain_means(f"{name} loss", SMOOTH_ETAS, change) for name, change in changes.items()]
    guide = slope_guide("slope 1", SMOOTH_ETAS, slope=1, height=BELOW_DATA * changes["Welsch"][:, 0].mean())
    return Chart(
        name="smooth_order",
        title="Order for L",
        caption="A test function that ignores the high modes sees the order 1 of finite dimensions.",
        x_label="η",
        y_label="change in E[L] on halving η",
        series=[*series, guide],
        log="xy",
    )
