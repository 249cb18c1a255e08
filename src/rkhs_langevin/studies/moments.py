"""Dissipativity and moment bounds.

Chains start at ‖x‖ = 5, under strict dissipativity (squared loss, λ = 2) and under bounded gradients (Welsch loss,
λ = 0.3). Moments of the stationary chains are then measured as modes are added, with eigenvalues 1/k² and with the
flat spectrum of Xu et al.
"""

import numpy as np

from rkhs_langevin.charts.chart import Chart, Series
from rkhs_langevin.charts.series import chain_means, dashed
from rkhs_langevin.inference.langevin.gradients import GradientEstimator
from rkhs_langevin.models.diagonal import DiagonalModel
from rkhs_langevin.models.problem import Problem
from rkhs_langevin.studies.findings import Findings
from rkhs_langevin.studies.intervals import Estimate, estimate, exponent, log_slope
from rkhs_langevin.studies.lab import FULL_GRADIENT, Lab, mean_squares
from rkhs_langevin.studies.problems import STUDY_LOSSES, kernel_problem, minimiser, sequence_problem
from rkhs_langevin.theory.dissipativity import Dissipativity, dissipativity
from rkhs_langevin.theory.minimisers import follow_to_no_ridge
from rkhs_langevin.theory.regularity import regularity

BETA = 8.0  # well above Lemma 38's threshold, so that exp‖X‖² has a variance too
ETA = 0.05
CHAINS = 32

# The way in from a far start.
LAM_BY_LOSS = {"squared": 2.0, "Welsch": 0.3}  # above M and under it, for the two cases of Assumption 5
PATH_MODES = 64
START_NORM = 5
PATH_STEPS = np.arange(1, 201)  # three times the relaxation time 1/λ of the slower case

# Stationary moments.
MODE_COUNTS = 4 ** np.arange(2, 6)
STATIONARY_CHAINS = 16
STATIONARY_WARMUP = 4  # relaxation times
STATIONARY_DURATION = 40
STATIONARY_DRAWS = 100
SGLD_GRADIENT = GradientEstimator(batch_size=4)  # a small batch is the harder test
FLAT_BETA = 4 * BETA  # colder, or a few draws would carry the whole mean of exp‖X‖²

# Lemma 38's threshold on β. Only the first mode is looked at.
STATED_THRESHOLD = 1 / (1 + ETA / 2)
THRESHOLD_MULTIPLES = {"the stated threshold": 1, "twice the stated threshold": 2}
PAST_THRESHOLD = 1.5  # so that the verdict does not hang on Monte Carlo error
THRESHOLD_MODES = 4
THRESHOLD_WARMUP = 10
THRESHOLD_DURATION = 400


def run(lab: Lab) -> Findings:
    """The way in from a far start, moments against the modes, and the threshold on β."""
    found = Findings()
    norms = []
    for colour, name in enumerate(LAM_BY_LOSS):
        problem, theory, paths = _paths_from_far(lab, name)
        _drift_is_dissipative(found, problem, theory, paths)
        norms += _norm_is_bounded(found, theory, paths, colour)
    moments = []
    for name, loss in STUDY_LOSSES.items():
        problems = [kernel_problem(modes, loss) for modes in MODE_COUNTS.tolist()]
        _fourth_moment_levels_off(lab, found, name, problems)
        moments.append(_exponential_moment_levels_off(lab, found, name, problems))
    moments.append(_exponential_moment_grows_if_flat(lab, found))
    _threshold_on_beta(lab, found)
    found.charts += [_norm_chart(norms), _moment_chart(moments)]
    return found


def _paths_from_far(lab: Lab, name: str) -> tuple[Problem, Dissipativity, np.ndarray]:
    problem = kernel_problem(PATH_MODES, STUDY_LOSSES[name], lam=LAM_BY_LOSS[name])
    minimiser_norm = follow_to_no_ridge(problem, minimiser(problem)).norm if name == "Welsch" else np.inf
    theory = dissipativity(problem, regularity(problem), beta=BETA, eta=ETA, minimiser_norm=minimiser_norm)
    paths = lab.run(
        problem,
        beta=BETA,
        eta=ETA,
        chains=lab.chains(CHAINS),
        duration=ETA * len(PATH_STEPS),
        draws=len(PATH_STEPS),
        start=START_NORM * np.eye(PATH_MODES)[0],
    ).draws
    return problem, theory, paths


def _drift_is_dissipative(found: Findings, problem: Problem, theory: Dissipativity, paths: np.ndarray) -> None:
    points = paths.reshape(-1, PATH_MODES)
    _, gradient = problem.value_and_grad(points)
    drift = theory.m * np.vecdot(points, points) - np.vecdot(gradient, points)
    found.bound(
        f"Greatest ⟨−∇F, x⟩ + m‖x‖² on a path, against c ({theory.case})",
        source="Prop. 2",
        predicted=theory.c,
        measured=estimate(float, drift.reshape(len(paths), -1).max(1)),
    )


def _norm_is_bounded(found: Findings, theory: Dissipativity, paths: np.ndarray, colour: int) -> list[Series]:
    norms = np.linalg.norm(paths, axis=2)
    ceiling = START_NORM * theory.rho**PATH_STEPS + theory.b
    found.bound(
        f"Greatest E‖Xₙ‖ ÷ (ρⁿ‖x₀‖ + b) ({theory.case})",
        source="Prop. 7",
        predicted=1,
        measured=estimate(np.max, norms / ceiling),
    )
    return [
        chain_means(theory.case, PATH_STEPS, norms, style="line", colour=colour),
        dashed(f"{theory.case}: bound", PATH_STEPS, ceiling, colour=colour),
    ]


def _fourth_moment_levels_off(lab: Lab, found: Findings, name: str, problems: list[Problem]) -> None:
    moments = [(_squared_norms(lab, problem, BETA, SGLD_GRADIENT) ** 2).mean(1) for problem in problems]
    found.rate(
        f"E‖Y‖⁴ of SGLD against n_modes ({name} loss)",
        source="Lemma 37",
        predicted=0,
        measured=exponent(MODE_COUNTS, np.column_stack(moments)),
        better="lower",
    )


def _exponential_moment_levels_off(lab: Lab, found: Findings, name: str, problems: list[Problem]) -> Series:
    log_moments, growth = _exponential_moments(lab, problems, BETA)
    found.rate(
        f"log E exp‖X‖² against n_modes ({name} loss)",
        source="Lemma 38",
        predicted=0,
        measured=growth,
        better="lower",
    )
    return Series(f"μₖ = 1/k², {name} loss", MODE_COUNTS, log_moments, style="marked")


def _exponential_moment_grows_if_flat(lab: Lab, found: Findings) -> Series:
    problems = [sequence_problem(modes, STUDY_LOSSES["Welsch"], decay=0) for modes in MODE_COUNTS.tolist()]
    log_moments, growth = _exponential_moments(lab, problems, FLAT_BETA)
    found.rate(
        "log E exp‖X‖² against the dimension, flat spectrum",
        source="Xu Lemma C.7",
        predicted=1,
        measured=growth,
        better="lower",
    )
    return Series("flat spectrum", MODE_COUNTS, log_moments, style="marked")


def _threshold_on_beta(lab: Lab, found: Findings) -> None:
    """With L = 0 a mode is Gaussian, and E exp(x²) is finite only if twice its variance is under 1."""
    problem = sequence_problem(THRESHOLD_MODES, STUDY_LOSSES["squared"], gamma=0)
    assert isinstance(problem.model, DiagonalModel)
    problem.model.weights[:] = 0
    for label, multiple in THRESHOLD_MULTIPLES.items():
        chains = lab.run(
            problem,
            beta=PAST_THRESHOLD * multiple * STATED_THRESHOLD,
            eta=ETA,
            chains=lab.chains(CHAINS),
            warmup=THRESHOLD_WARMUP,
            duration=THRESHOLD_DURATION,
        )
        found.bound(
            f"2·Var(x₀), under 1 if E exp‖X‖² is finite, at β = {PAST_THRESHOLD:g} × {label}",
            source="Lemma 38",
            predicted=1,
            measured=estimate(float, 2 * mean_squares(chains)[:, 0]),
        )


def _exponential_moments(lab: Lab, problems: list[Problem], beta: float) -> tuple[np.ndarray, Estimate]:
    """The value of log E exp‖X‖² for each problem, and the exponent of its growth with the modes."""
    moments = np.column_stack([np.exp(_squared_norms(lab, problem, beta)).mean(1) for problem in problems])
    growth = estimate(lambda mean: log_slope(MODE_COUNTS, np.log(mean)), moments)
    return np.log(moments.mean(0)), growth


def _squared_norms(lab: Lab, problem: Problem, beta: float, gradient: GradientEstimator = FULL_GRADIENT) -> np.ndarray:
    """(chains, draws), once the chains are stationary."""
    x = lab.run(
        problem,
        beta=beta,
        eta=ETA,
        chains=lab.chains(STATIONARY_CHAINS),
        warmup=STATIONARY_WARMUP,
        duration=STATIONARY_DURATION,
        draws=STATIONARY_DRAWS,
        gradient=gradient,
    ).draws
    return np.vecdot(x, x)


def _norm_chart(series: list[Series]) -> Chart:
    return Chart(
        name="lyapunov",
        title="The norm and its bound",
        caption="Each curve stays under the bound of its colour.",
        x_label="step",
        y_label="E‖X‖",
        series=series,
    )


def _moment_chart(series: list[Series]) -> Chart:
    return Chart(
        name="exponential_moment",
        title="Exponential moment",
        caption="With decaying eigenvalues the moment levels off; without them it grows with the dimension.",
        x_label="modes",
        y_label="log E exp‖X‖²",
        series=series,
        log="xy",
    )
