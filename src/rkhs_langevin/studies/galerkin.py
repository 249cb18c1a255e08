"""Galerkin error and time averages.

Doubling the modes, with the same noise in each, changes E‖x‖² by the order of the Galerkin error; η is small enough
to resolve every mode. The bias of a time average from ‖x₀‖ = 1 is measured against a stationary chain on the same
noise.
"""

import numpy as np
from scipy import special

from rkhs_langevin.charts.chart import Chart
from rkhs_langevin.charts.series import BELOW_DATA, chain_means, slope_guide
from rkhs_langevin.studies.findings import Findings
from rkhs_langevin.studies.intervals import exponent, log_slope
from rkhs_langevin.studies.lab import Lab, mean_squared_norm
from rkhs_langevin.studies.problems import (
    STUDY_DECAY,
    STUDY_LOSSES,
    kernel_problem,
    sequence_problem,
    stationary_variances,
)

# The Galerkin error. Only the added modes count, and those settle fast, so the runs are short.
MODE_COUNTS = 2 ** np.arange(3, 8)
FIRST_LEFT_OUT = (MODE_COUNTS[:-1] + 1.0) ** -STUDY_DECAY  # μ_(N+1), before each doubling
TRUNCATION_BETA = 1.0
TRUNCATION_ETA = 2.0**-17  # η·λ/μ is ⅛ in the last mode
TRUNCATION_CHAINS = 24
TRUNCATION_WARMUP = 0.03
TRUNCATION_DURATION = 0.2

# Time averages.
HORIZONS = 2.0 ** np.arange(2, 7)  # past the relaxation time 1/λ, so that the start's whole effect is in each
AVERAGE_MODES = 32
AVERAGE_BETA = 10.0
AVERAGE_ETA = 0.05
AVERAGE_CHAINS = 32
AVERAGE_WARMUP = 10  # relaxation times, for the stationary chain


def run(lab: Lab) -> Findings:
    """Both claims under each loss."""
    found = Findings()
    changes = {}
    biases = {}
    for name in STUDY_LOSSES:
        changes[name] = _galerkin_error(lab, found, name)
        biases[name] = _time_average_bias(lab, found, name)
    found.charts += [_galerkin_chart(changes), _time_average_chart(biases)]
    return found


def _galerkin_error(lab: Lab, found: Findings, name: str) -> np.ndarray:
    problems = [
        sequence_problem(modes, STUDY_LOSSES[name], gamma=0, first_target=1.0) for modes in MODE_COUNTS.tolist()
    ]
    norms = []
    for problem in problems:
        chains = lab.run(
            problem,
            beta=TRUNCATION_BETA,
            eta=TRUNCATION_ETA,
            chains=lab.chains(TRUNCATION_CHAINS),
            warmup=TRUNCATION_WARMUP,
            duration=TRUNCATION_DURATION,
        )
        norms.append(mean_squared_norm(chains))
    changes = np.diff(norms, axis=0).T
    exact = np.nan
    if name == "squared":
        law = [stationary_variances(problem, beta=TRUNCATION_BETA, eta=TRUNCATION_ETA).sum() for problem in problems]
        exact = log_slope(FIRST_LEFT_OUT, np.diff(law))
    found.rate(
        f"Galerkin error of E‖x‖² against μ_(N+1) ({name} loss)",
        source="Prop. 11",
        predicted=0.5,
        measured=exponent(FIRST_LEFT_OUT, changes),
        better="higher",
        exact=exact,
    )
    return changes


def _time_average_bias(lab: Lab, found: Findings, name: str) -> np.ndarray:
    problem = kernel_problem(AVERAGE_MODES, STUDY_LOSSES[name])
    chains = lab.chains(AVERAGE_CHAINS)
    steps = np.round(HORIZONS / AVERAGE_ETA).astype(int)

    def phi_from(start: np.ndarray) -> np.ndarray:
        path = lab.run(
            problem,
            beta=AVERAGE_BETA,
            eta=AVERAGE_ETA,
            chains=chains,
            duration=HORIZONS[-1],
            draws=steps[-1],
            start=start,
        ).draws
        return special.expit(problem.loss(path))

    settled = lab.settled(problem, beta=AVERAGE_BETA, eta=AVERAGE_ETA, chains=chains, warmup=AVERAGE_WARMUP, stream=1)
    excess = phi_from(-np.eye(AVERAGE_MODES)[0]) - phi_from(settled)
    bias = np.cumsum(excess, axis=1)[:, steps - 1] / steps
    found.rate(
        f"Bias of the time average of φ against ηn ({name} loss)",
        source="Lemma 14",
        predicted=-1,
        measured=exponent(HORIZONS, bias),
        better="lower",
    )
    return bias


def _galerkin_chart(changes: dict[str, np.ndarray]) -> Chart:
    series = [chain_means(f"{name} loss", FIRST_LEFT_OUT, change) for name, change in changes.items()]
    guide = slope_guide("slope ½", FIRST_LEFT_OUT, slope=0.5, height=BELOW_DATA * changes["Welsch"][:, 0].mean())
    return Chart(
        name="galerkin",
        title="Galerkin error",
        caption="The error goes as √μ_(N+1), which is 1/N here, and not 1/N² as the text after Theorem 5 says.",
        x_label="μ_(N+1)",
        y_label="change in E‖x‖² on doubling N",
        series=[*series, guide],
        log="xy",
    )


def _time_average_chart(biases: dict[str, np.ndarray]) -> Chart:
    series = [chain_means(f"{name} loss", HORIZONS, bias) for name, bias in biases.items()]
    guide = slope_guide("slope −1", HORIZONS, slope=-1, height=BELOW_DATA * biases["Welsch"][:, 0].mean())
    return Chart(
        name="time_averages",
        title="Time averages",
        caption="The start's share of an average fades as 1/ηn.",
        x_label="time ηn",
        y_label="bias of φ",
        series=[*series, guide],
        log="xy",
    )
