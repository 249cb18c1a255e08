"""Second order from the postprocessed scheme.

The bias in E‖x‖² is measured under the squared loss with γ = 1.5 and 256 modes. The control is the postprocessed
chain with L = 0, which is exact at any η. It shares the noise, and its prior makes each mode decay as fast as the
measured chain's. Each mode is regressed on its control.
"""

import numpy as np

from rkhs_langevin.charts.chart import Chart
from rkhs_langevin.charts.series import chain_means, dashed
from rkhs_langevin.models.diagonal import DiagonalModel
from rkhs_langevin.models.problem import Problem
from rkhs_langevin.studies.findings import Findings
from rkhs_langevin.studies.intervals import estimate, exponent, log_slope
from rkhs_langevin.studies.lab import Lab, mean_squares
from rkhs_langevin.studies.problems import (
    STUDY_GAMMA,
    STUDY_LOSSES,
    gibbs_variances,
    sequence_problem,
    stationary_variances,
)

# Each range brackets its scheme's step for the goal. They are equally long, to be resampled together.
ETAS_BY_SCHEME = {"postprocessed": 2.0 ** -np.arange(1, 8), "semi_implicit": 2.0 ** -np.arange(2, 15, 2)}
SHORT_STEPS = slice(3, None)  # where the limiting order shows
BIAS_GOAL = 0.01
PROMISED_SAVING = 10
MODES = 256
BETA = 1.0
CHAINS = 16

# Chains start from π, and run for a time or for a number of steps, whichever is less.
LONGEST_WARMUP = 4
MOST_WARMUP_STEPS = 4000
LONGEST_DURATION = 1000
MOST_STEPS_BY_SCHEME = {"postprocessed": 128_000, "semi_implicit": 8000}  # a smaller bias takes longer to see


def run(lab: Lab) -> Findings:
    """The order of the postprocessed scheme, and what it saves."""
    problem = sequence_problem(MODES, STUDY_LOSSES["squared"])
    noise = np.random.default_rng(lab.stream_seed(1)).standard_normal((lab.chains(CHAINS), MODES))
    start = noise * np.sqrt(gibbs_variances(problem, beta=BETA))
    biases = {}
    exact = {}
    for scheme, etas in ETAS_BY_SCHEME.items():
        biases[scheme] = np.column_stack([_bias(lab, problem, scheme, eta, start) for eta in etas])
        exact[scheme] = np.array([_exact_bias(problem, scheme, eta) for eta in etas])
    found = Findings()
    _order_is_two(found, biases["postprocessed"], exact["postprocessed"])
    _saves_gradients(found, biases)
    found.charts.append(_bias_chart(biases, exact))
    return found


def _order_is_two(found: Findings, biases: np.ndarray, exact: np.ndarray) -> None:
    etas = ETAS_BY_SCHEME["postprocessed"][SHORT_STEPS]
    found.rate(
        "Bias of postprocessed in E‖x‖² against η, γ = 1.5",
        source="Bréhier and Vilmart 2016",
        predicted=2,
        measured=exponent(etas, biases[:, SHORT_STEPS]),
        better="higher",
        exact=log_slope(etas, exact[SHORT_STEPS]),
    )


def _saves_gradients(found: Findings, biases: dict[str, np.ndarray]) -> None:
    def saving(means: np.ndarray) -> float:
        return _eta_for_goal("postprocessed", means[0]) / _eta_for_goal("semi_implicit", means[1])

    found.bound(
        "Gradients for 1% bias in E‖x‖²: semi_implicit ÷ postprocessed",
        source="this project",
        predicted=PROMISED_SAVING,
        measured=estimate(saving, np.stack([biases["postprocessed"], biases["semi_implicit"]], axis=1)),
        better="higher",
    )


def _eta_for_goal(scheme: str, biases: np.ndarray) -> float:
    """Interpolated on logarithmic axes."""
    accuracy = np.maximum.accumulate(-np.log(np.abs(biases)))
    return float(np.exp(np.interp(-np.log(BIAS_GOAL), accuracy, np.log(ETAS_BY_SCHEME[scheme]))))


def _bias(lab: Lab, problem: Problem, scheme: str, eta: float, start: np.ndarray) -> np.ndarray:
    """(chains,): the relative bias of E‖x‖², less the Monte Carlo error that the control shares."""
    warmup = min(LONGEST_WARMUP, MOST_WARMUP_STEPS * eta)
    duration = min(LONGEST_DURATION, MOST_STEPS_BY_SCHEME[scheme] * eta)

    def squares_of(sampled_problem: Problem, step: str) -> np.ndarray:
        chains = lab.run(
            sampled_problem,
            beta=BETA,
            eta=eta,
            chains=len(start),
            warmup=warmup,
            duration=duration,
            scheme=step,
            start=start,
        )
        return mean_squares(chains)

    variances = gibbs_variances(problem, beta=BETA)
    control_variances = variances * (1 - eta * problem.eigenvalues**STUDY_GAMMA)
    no_loss = DiagonalModel(gains=np.zeros(MODES), y=np.zeros(MODES))
    sampled = squares_of(problem, scheme)
    control = squares_of(Problem(no_loss, eigenvalues=control_variances, lam=1.0), "postprocessed")
    regression = np.vecdot(sampled.T, (control - control.mean(0)).T) / (len(control) * control.var(0))
    corrected = sampled - regression * (control - control_variances)
    return corrected.sum(1) / variances.sum() - 1


def _exact_bias(problem: Problem, scheme: str, eta: float) -> float:
    under_scheme = stationary_variances(problem, beta=BETA, eta=eta, scheme=scheme).sum()
    return under_scheme / gibbs_variances(problem, beta=BETA).sum() - 1


def _bias_chart(biases: dict[str, np.ndarray], exact: dict[str, np.ndarray]) -> Chart:
    series = []
    for colour, (scheme, etas) in enumerate(ETAS_BY_SCHEME.items()):
        series.append(chain_means(scheme, 1 / etas, biases[scheme], style="dots", colour=colour))
        series.append(dashed(f"{scheme}, exact", 1 / etas, np.abs(exact[scheme]), colour=colour))
    return Chart(
        name="second_order",
        title="Bias against cost",
        caption=(
            "Both schemes take one gradient a step. The postprocessed one reaches any accuracy with a far longer step."
        ),
        x_label="gradients per unit time, 1/η",
        y_label="relative bias of E‖x‖²",
        series=series,
        log="xy",
    )
