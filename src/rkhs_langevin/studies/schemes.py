"""Schemes side by side.

The configured schemes run on the configured problem, from the same settled start and on the same Brownian path,
over a range of steps. The reference is the postprocessed scheme at a quarter of the smallest step.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rkhs_langevin.charts.chart import Chart, Series
from rkhs_langevin.charts.series import chain_means
from rkhs_langevin.errors import DivergenceError
from rkhs_langevin.inference.langevin.schemes import SCHEMES, StepFunction, name_of
from rkhs_langevin.inference.langevin.settings import LangevinSettings
from rkhs_langevin.inference.langevin.step_size import stable_step
from rkhs_langevin.models.problem import Problem
from rkhs_langevin.studies.findings import Findings
from rkhs_langevin.studies.intervals import ratio_of_means
from rkhs_langevin.studies.lab import FULL_GRADIENT, Lab, mean_squares
from rkhs_langevin.studies.problems import STUDY_LOSSES, kernel_problem

# What is compared if the config names nothing.
USUAL_SCHEMES = (SCHEMES["semi_implicit"], SCHEMES["postprocessed"])
USUAL_MODES = 16
USUAL_BETA = 10.0

SUBSTEPS = (32, 16, 8, 4)  # each step size, in steps of the reference
CHAINS = 32
DRAWS = 32  # at which paths are compared
# In the largest steps.
SETTLING_STEPS = 4096  # long, since nothing is known of the user's problem, and all runs share it
WARMUP_STEPS = 128  # in which a scheme moves from the shared start to its own law
MEASURED_STEPS = 1024
RESOLVED_STEP = 0.1  # η × precision, up to which a first-order scheme's variance is within about 5%


class _Path(NamedTuple):
    """What one run gave; NaN if it diverged."""

    draws: np.ndarray
    squares: np.ndarray  # (chains, modes): the mean of xₖ²


@dataclass(frozen=True, kw_only=True)
class _CoupledRuns:
    """What all runs share."""

    lab: Lab
    problem: Problem
    beta: float
    largest_eta: float
    start: np.ndarray

    def eta(self, substeps: int) -> float:
        return self.largest_eta * substeps / SUBSTEPS[0]

    def path(self, scheme: StepFunction, substeps: int) -> _Path:
        chains = len(self.start)
        try:
            result = self.lab.run(
                self.problem,
                beta=self.beta,
                eta=self.eta(substeps),
                chains=chains,
                warmup=WARMUP_STEPS * self.largest_eta,
                duration=MEASURED_STEPS * self.largest_eta,
                draws=DRAWS,
                scheme=scheme,
                substeps=substeps,
                start=self.start,
            )
        except DivergenceError:
            return _Path(np.full((chains, DRAWS, 1), np.nan), np.full(self.start.shape, np.nan))
        return _Path(result.draws, mean_squares(result))


def run(
    lab: Lab,
    schemes: Sequence[StepFunction] = USUAL_SCHEMES,
    problem: Problem | None = None,
    beta: float = USUAL_BETA,
) -> Findings:
    """Each scheme at each step size, against the reference."""
    problem = problem or kernel_problem(USUAL_MODES, STUDY_LOSSES["Welsch"])
    largest = min(_stable_eta(lab, problem, beta, scheme) for scheme in schemes)
    start = lab.settled(
        problem, beta=beta, eta=largest, chains=lab.chains(CHAINS), warmup=SETTLING_STEPS * largest, stream=1
    )
    runs = _CoupledRuns(lab=lab, problem=problem, beta=beta, largest_eta=largest, start=start)
    reference = runs.path(SCHEMES["postprocessed"], substeps=1)
    etas = np.array([runs.eta(substeps) for substeps in SUBSTEPS])
    resolved = problem.precision <= max(RESOLVED_STEP / etas[-1], problem.precision.min())  # never none

    found = Findings()
    strong = []
    weak = []
    for scheme in schemes:
        name = name_of(scheme)
        paths = [runs.path(scheme, substeps) for substeps in SUBSTEPS]
        _is_consistent(found, name, paths[-1], reference, resolved)
        strong.append(chain_means(name, etas, _distances(paths, reference)))
        weak.append(chain_means(name, _gradients_per_step(scheme) / etas, _biases(paths, reference)))
    found.charts += [_strong_chart(strong), _weak_chart(weak)]
    return found


def _is_consistent(found: Findings, name: str, finest: _Path, reference: _Path, resolved: np.ndarray) -> None:
    found.equality(
        f"E‖x‖² of {name} ÷ the reference, in the modes that the smallest step resolves",
        source="consistency",
        predicted=1,
        measured=ratio_of_means(finest.squares[:, resolved].sum(1), reference.squares[:, resolved].sum(1)),
    )


def _distances(paths: list[_Path], reference: _Path) -> np.ndarray:
    return np.column_stack([np.linalg.norm(path.draws - reference.draws, axis=2).mean(1) for path in paths])


def _biases(paths: list[_Path], reference: _Path) -> np.ndarray:
    squared_norm = reference.squares.sum(1).mean()
    return np.column_stack([(path.squares - reference.squares).sum(1) / squared_norm for path in paths])


def _stable_eta(lab: Lab, problem: Problem, beta: float, scheme: StepFunction) -> float:
    chains = lab.chains(CHAINS)
    settings = LangevinSettings(
        scheme=scheme,
        gradient=FULL_GRADIENT,
        beta=beta,
        step_size=0.0,  # still to be found
        seed=lab.seed,
        chains=range(chains),
        warmup=0,
        draws=1,
        thin=1,
    )
    return stable_step(problem, settings, problem.start(None, chains))


def _gradients_per_step(scheme: StepFunction) -> int:
    """Counted over one step of a toy problem."""
    calls = 0

    def counting_gradient(x: np.ndarray) -> np.ndarray:
        nonlocal calls
        calls += 1
        return x

    scheme(np.ones((1, 1)), counting_gradient, np.ones((1, 1)), 0.1, np.ones(1))
    return calls


def _strong_chart(series: list[Series]) -> Chart:
    return Chart(
        name="schemes_strong",
        title="Paths against the step",
        caption="How far each path strays from the reference. The postprocessed draws carry extra noise by design.",
        x_label="η",
        y_label="distance to the reference",
        series=series,
        log="xy",
    )


def _weak_chart(series: list[Series]) -> Chart:
    return Chart(
        name="schemes_weak",
        title="Bias against cost",
        caption=(
            "The lowest curve gives the least bias for the work. Long bars mean that the bias is under the Monte "
            "Carlo error."
        ),
        x_label="gradients per unit time",
        y_label="relative bias of E‖x‖²",
        series=series,
        log="xy",
    )
