"""Assumptions 1 to 6: whether each holds, fails or cannot be checked, and why.

Any finite truncation meets most of them. They are judged as the paper means them, uniformly in n_modes.
"""

import math
from typing import Final, Literal, NamedTuple

import numpy as np

from rkhs_langevin.likelihoods.losses import Squared
from rkhs_langevin.models.linear import LinearModel
from rkhs_langevin.models.network import NetworkModel
from rkhs_langevin.models.problem import Problem
from rkhs_langevin.models.tensor import TensorModel
from rkhs_langevin.spectra.spectrum import FEWEST_FOR_DECAY, decay_exponent
from rkhs_langevin.theory.dissipativity import Dissipativity
from rkhs_langevin.theory.regularity import Regularity

HOLDS: Final = "holds"
FAILS: Final = "fails"
UNCHECKED: Final = "cannot be checked"

DECAY_SLACK = 0.1  # an exponent that is fitted to finitely many modes may fall a little short of its limit
LEAST_ALPHA = 0.25  # Assumption 3 asks for an α between this and 1


class Assessment(NamedTuple):
    """Of one assumption."""

    status: Literal["holds", "fails", "cannot be checked"]
    reason: str


def check_assumptions(
    problem: Problem, known: Regularity, dissipation: Dissipativity, gamma: float
) -> dict[str, Assessment]:
    """Each assumption, by its number and title."""
    decay = decay_exponent(problem.eigenvalues)
    features_grow = isinstance(problem.model, LinearModel) and gamma * decay <= 1  # R_γ diverges as modes are added
    smooth = _smoothness(known, features_grow)
    second = _second_derivative(problem, known, smooth, gamma)
    third = _third_derivative(problem, smooth, features_grow)
    rows = _each_row(problem, known, {2: smooth, 3: second, 4: third}, features_grow)
    return {
        "1. Eigenvalues decay like 1/k²": _eigenvalue_decay(problem, decay),
        "2. L is M-smooth": smooth,
        "3. Second derivative in the α-norm": second,
        "4. Bounded third derivative": third,
        "5. Strict dissipativity or bounded gradients": _dissipative(problem, known, dissipation),
        "6. Each row meets 2 to 4 and 5 (ii)": rows,
    }


def kernel_constant(problem: Problem) -> float:
    """C_K, over the modes kept: the least with μₖ ≤ C_K/(k + 1)²."""
    descending = np.sort(problem.eigenvalues)[::-1]
    return float((descending * np.arange(1, problem.n_modes + 1) ** 2).max())


def alpha_constant(problem: Problem, known: Regularity, gamma: float) -> tuple[float, float]:
    """An α of Assumption 3, midway in the range that Eq. 9 allows, and C_α,2. Both are NaN if the range is empty."""
    ceiling = (gamma - 1 / decay_exponent(problem.eigenvalues)) / 2
    if not ceiling > LEAST_ALPHA:
        return math.nan, math.nan
    alpha = (LEAST_ALPHA + min(ceiling, 1)) / 2
    trace = (problem.eigenvalues ** (gamma - 2 * alpha)).sum()
    return alpha, known.loss_curvature * math.sqrt(known.feature_norm * trace)


def _eigenvalue_decay(problem: Problem, decay: float) -> Assessment:
    if math.isnan(decay):
        return Assessment(HOLDS, f"with so few modes, C_K = {kernel_constant(problem):.3g} serves")
    if isinstance(problem.model, NetworkModel | TensorModel):  # their eigenvalues come in equal blocks
        decay = np.fmax(decay, decay_exponent(np.unique(problem.eigenvalues)))
    fitted = f"the fitted decay is p = {decay:.2f}"
    if decay >= 2 - DECAY_SLACK:
        return Assessment(HOLDS, f"{fitted}, and C_K = {kernel_constant(problem):.3g}")
    return Assessment(FAILS, f"{fitted}, so C_K grows with the modes; `rescale: 2` mends that")


def _smoothness(known: Regularity, features_grow: bool) -> Assessment:
    smooth = _bounded(known.smoothness, name="M", if_infinite="the gradient is not globally Lipschitz")
    if features_grow and smooth.status == HOLDS:
        return Assessment(HOLDS, f"{smooth.reason}; but as γ ≤ 1/p, M grows once the modes outnumber the rows")
    return smooth


def _second_derivative(problem: Problem, known: Regularity, smooth: Assessment, gamma: float) -> Assessment:
    if smooth.status != HOLDS:
        return Assessment(smooth.status, "it needs Assumption 2")
    if not isinstance(problem.model, LinearModel) or problem.n_modes < FEWEST_FOR_DECAY:
        return Assessment(UNCHECKED, "Eq. 9 bounds it only for kernel models with a decay to fit")
    alpha, constant = alpha_constant(problem, known, gamma)
    if math.isnan(alpha):
        return Assessment(FAILS, f"Σ μ^(γ − 2α) diverges for every α > ¼ at γ = {gamma:g}; it needs γ > ½ + 1/p")
    return Assessment(HOLDS, f"α = {alpha:.2f} gives C_α,2 = {constant:.3g}")


def _third_derivative(problem: Problem, smooth: Assessment, features_grow: bool) -> Assessment:
    loss = getattr(problem.model, "loss", None)
    differentiable = getattr(loss, "thrice_differentiable", None)
    if differentiable is False:
        return Assessment(FAILS, "the loss's third derivative jumps")
    if smooth.status == FAILS:
        return Assessment(FAILS, "the derivatives are unbounded")
    if differentiable is None:
        return Assessment(UNCHECKED, "nothing is known of the third derivative")
    if features_grow and type(loss) is not Squared:  # whose third derivative is zero
        return Assessment(FAILS, "its bound involves R_γ, which grows with the modes unless γ > 1/p")
    return Assessment(HOLDS, "the loss has a bounded third derivative")


def _dissipative(problem: Problem, known: Regularity, dissipation: Dissipativity) -> Assessment:
    ridge = problem.precision.min()
    if dissipation.case == "strict":
        return Assessment(HOLDS, f"(i): λ/μ₀ + λ₀ = {ridge:.3g} exceeds M = {known.smoothness:.3g}")
    if dissipation.case == "bounded gradients":
        return Assessment(HOLDS, f"(ii): ‖∇L‖ ≤ {known.gradient_bound:.3g}")
    not_strict = f"λ/μ₀ + λ₀ = {ridge:.3g} does not exceed M"
    if ridge == 0:
        return Assessment(FAILS, not_strict)
    if math.isnan(known.gradient_bound):
        return Assessment(UNCHECKED, "the model states no bound on its gradient")
    return Assessment(FAILS, f"{not_strict}, and the gradient is unbounded")


def _each_row(problem: Problem, known: Regularity, earlier: dict[int, Assessment], features_grow: bool) -> Assessment:
    """`earlier` holds Assumptions 2 to 4 by number. A failure is reported before what cannot be checked."""
    if not problem.model.n_rows:
        return Assessment(UNCHECKED, "the objective is no mean over rows")
    bounded = _bounded(known.row_gradient_bound, name="a row's gradient", if_infinite="a row's gradient is unbounded")
    if features_grow and bounded.status == HOLDS:
        return Assessment(FAILS, "a row's constants grow with the modes unless γ > 1/p")
    for status in (FAILS, UNCHECKED):
        if bounded.status == status:
            return bounded
        for number, assessment in earlier.items():
            if assessment.status == status:
                return Assessment(assessment.status, f"as for Assumption {number}")
    return Assessment(HOLDS, f"{bounded.reason}, and M_row ≤ {known.row_smoothness:.3g}")


def _bounded(bound: float, name: str, if_infinite: str) -> Assessment:
    if math.isnan(bound):
        return Assessment(UNCHECKED, f"the model states no bound on {name}")
    if math.isinf(bound):
        return Assessment(FAILS, if_infinite)
    return Assessment(HOLDS, f"{name} ≤ {bound:.3g}")
