"""Galerkin error and time averages.

Doubling the modes, with the same noise in each, changes E‖x‖² by the order of the Galerkin error; η is small enough
to resolve every mode. The bias of a time average from ‖x₀‖ = 1 is measured against a stationary chain on the same
noise.
"""

import numpy as np
from scipy import special

from rkhs_langevin.studies.findings import Findings, exponent, guide, log_slope, measured
from rkhs_langevin.studies.lab import LOSSES, Lab, kernel_problem, sequence_problem, squared_norm, stationary_variances

MODES = 2 ** np.arange(3, 8)
ETA = 2.0**-17
HORIZONS = 2.0 ** np.arange(2, 7)


def run(lab: Lab) -> Findings:
    found, truncation, averages, left_out = Findings(), [], [], (MODES[:-1] + 1.0) ** -2
    for name, loss in LOSSES.items():
        problems = [sequence_problem(modes, loss, gamma=0, first_target=1.0) for modes in MODES]
        added = np.diff(
            [squared_norm(lab.run(problem, 1.0, ETA, lab.chains(24), 0.03, 0.2)) for problem in problems], axis=0
        ).T
        exact = (
            log_slope(left_out, np.diff([stationary_variances(p, 1, ETA).sum() for p in problems]))
            if name == "squared"
            else np.nan
        )
        found.rate(
            f"Galerkin error of E‖x‖² against μ_(N+1) ({name} loss)",
            "Prop. 11",
            0.5,
            exponent(left_out, added),
            exact=exact,
        )
        truncation.append(measured(f"{name} loss", left_out, added))
        bias = _time_average_bias(lab, name)
        found.rate(
            f"Bias of the time average of φ against ηn ({name} loss)",
            "Lemma 14",
            -1,
            exponent(HORIZONS, bias),
            better=-1,
        )
        averages.append(measured(f"{name} loss", HORIZONS, bias))
    truncation.append(guide("slope ½", left_out, 0.5, 0.7 * added[:, 0].mean()))
    caption = "The error goes as √μ_(N+1), which is 1/N here, and not 1/N² as the text after Theorem 5 says."
    found.chart("galerkin", "Galerkin error", caption, "μ_(N+1)", "change in E‖x‖² on doubling N", truncation, "xy")
    averages.append(guide("slope −1", HORIZONS, -1, 0.7 * bias[:, 0].mean()))
    found.chart(
        "time_averages",
        "Time averages",
        "The start's share of an average fades as 1/ηn.",
        "time ηn",
        "bias of φ",
        averages,
        "xy",
    )
    return found


def _time_average_bias(lab: Lab, name: str) -> np.ndarray:
    problem, eta, chains = kernel_problem(32, LOSSES[name]), 0.05, lab.chains(32)
    steps = np.round(HORIZONS / eta).astype(int)
    settled = lab.run(problem, 10.0, eta, chains, 10, eta, stream=1).draws[:, 0]
    paths = [
        lab.run(problem, 10.0, eta, chains, 0, HORIZONS[-1], steps[-1], start=start).draws
        for start in (-np.eye(32)[0], settled)
    ]
    phi = special.expit([problem.loss(path) for path in paths])
    return np.cumsum(phi[0] - phi[1], axis=1)[:, steps - 1] / steps
