"""Assumptions 1 to 6: whether each holds, fails or cannot be checked, and why.

Any finite truncation meets most of them. They are judged as the paper means them, uniformly in n_modes.
"""

import math
from typing import NamedTuple

import numpy as np

from rkhs_langevin.models.linear import LinearModel
from rkhs_langevin.models.network import NetworkModel
from rkhs_langevin.models.problem import Problem
from rkhs_langevin.models.tensor import TensorModel
from rkhs_langevin.spectra.spectrum import decay_exponent
from rkhs_langevin.theory.constants import Dissipativity, Regularity

HOLDS, FAILS, UNKNOWN = "holds", "fails", "cannot be checked"
SLACK = 0.1  # in a fitted exponent


class Finding(NamedTuple):
    status: str
    reason: str


def kernel_constant(problem: Problem) -> float:
    """C_K, over the modes kept."""
    return float((np.sort(problem.eigenvalues)[::-1] * np.arange(1, problem.n_modes + 1) ** 2).max())


def alpha_constant(problem: Problem, known: Regularity, gamma: float) -> tuple[float, float]:
    """An α of Assumption 3, midway in the range that Eq. 9 allows, and C_α,2."""
    ceiling = (gamma - 1 / decay_exponent(problem.eigenvalues)) / 2
    if not ceiling > 0.25:
        return math.nan, math.nan
    alpha = (0.25 + min(ceiling, 1)) / 2
    return alpha, known.loss_curvature * math.sqrt(
        known.feature_norm * (problem.eigenvalues ** (gamma - 2 * alpha)).sum()
    )


def check_assumptions(
    problem: Problem, known: Regularity, dissipation: Dissipativity, gamma: float
) -> dict[str, Finding]:
    decay = decay_exponent(problem.eigenvalues)
    grows = isinstance(problem.model, LinearModel) and gamma * decay <= 1
    smooth = _bounded(known.smoothness, "M", "the gradient is not globally Lipschitz")
    if grows and smooth.status == HOLDS:
        smooth = Finding(HOLDS, f"{smooth.reason}; but as γ ≤ 1/p, M grows once the modes outnumber the rows")
    second, third = _second(problem, known, smooth, gamma), _third(problem, smooth, grows)
    return {
        "1. Eigenvalues decay like 1/k²": _decay(problem, decay),
        "2. L is M-smooth": smooth,
        "3. Second derivative in the α-norm": second,
        "4. Bounded third derivative": third,
        "5. Strict dissipativity or bounded gradients": _dissipative(problem, known, dissipation),
        "6. Each row meets 2 to 4 and 5 (ii)": _rows(problem, known, [smooth, second, third], grows),
    }


def _bounded(value: float, name: str, otherwise: str) -> Finding:
    if math.isnan(value):
        return Finding(UNKNOWN, f"the model states no bound on {name}")
    return Finding(HOLDS, f"{name} ≤ {value:.3g}") if math.isfinite(value) else Finding(FAILS, otherwise)


def _decay(problem: Problem, decay: float) -> Finding:
    if math.isnan(decay):
        return Finding(HOLDS, f"with so few modes, C_K = {kernel_constant(problem):.3g} serves")
    if isinstance(problem.model, NetworkModel | TensorModel):  # their eigenvalues come in equal blocks
        decay = np.fmax(decay, decay_exponent(np.unique(problem.eigenvalues)))
    if decay >= 2 - SLACK:
        return Finding(HOLDS, f"the fitted decay is p = {decay:.2f}, and C_K = {kernel_constant(problem):.3g}")
    return Finding(FAILS, f"the fitted decay is p = {decay:.2f}, so C_K grows with the modes; `rescale: 2` mends that")


def _second(problem: Problem, known: Regularity, smooth: Finding, gamma: float) -> Finding:
    if smooth.status != HOLDS:
        return Finding(smooth.status, "it needs Assumption 2")
    if not isinstance(problem.model, LinearModel) or problem.n_modes < 3:
        return Finding(UNKNOWN, "Eq. 9 bounds it only for kernel models with a decay to fit")
    alpha, constant = alpha_constant(problem, known, gamma)
    if math.isnan(alpha):
        return Finding(FAILS, f"Σ μ^(γ − 2α) diverges for every α > ¼ at γ = {gamma:g}; it needs γ > ½ + 1/p")
    return Finding(HOLDS, f"α = {alpha:.2f} gives C_α,2 = {constant:.3g}")


def _third(problem: Problem, smooth: Finding, grows: bool) -> Finding:
    differentiable = getattr(getattr(problem.model, "loss", None), "thrice_differentiable", None)
    if differentiable is False:
        return Finding(FAILS, "the loss's third derivative jumps")
    if smooth.status == FAILS:
        return Finding(FAILS, "the derivatives are unbounded")
    if differentiable is None:
        return Finding(UNKNOWN, "nothing is known of the third derivative")
    if grows and type(getattr(problem.model, "loss", None)).__name__ != "Squared":
        return Finding(FAILS, "its bound involves R_γ, which grows with the modes unless γ > 1/p")
    return Finding(HOLDS, "the loss has a bounded third derivative")


def _dissipative(problem: Problem, known: Regularity, dissipation: Dissipativity) -> Finding:
    ridge = problem.precision.min()
    if dissipation.case == "strict":
        return Finding(HOLDS, f"(i): λ/μ₀ + λ₀ = {ridge:.3g} exceeds M = {known.smoothness:.3g}")
    if dissipation.case == "bounded gradients":
        return Finding(HOLDS, f"(ii): ‖∇L‖ ≤ {known.gradient_bound:.3g}")
    if ridge > 0 and math.isnan(known.gradient_bound):
        return Finding(UNKNOWN, "the model states no bound on its gradient")
    return Finding(
        FAILS, f"λ/μ₀ + λ₀ = {ridge:.3g} does not exceed M" + (", and the gradient is unbounded" if ridge else "")
    )


def _rows(problem: Problem, known: Regularity, earlier: list[Finding], grows: bool) -> Finding:
    if not problem.model.n_rows:
        return Finding(UNKNOWN, "the objective is no mean over rows")
    bounded = _bounded(known.row_gradient_bound, "a row's gradient", "a row's gradient is unbounded")
    if grows and bounded.status == HOLDS:
        return Finding(FAILS, "a row's constants grow with the modes unless γ > 1/p")
    for status in (FAILS, UNKNOWN):
        for number, finding in zip((5, 2, 3, 4), (bounded, *earlier), strict=True):
            if finding.status == status:
                return finding if number == 5 else Finding(status, f"as for Assumption {number}")
    return Finding(HOLDS, f"{bounded.reason}, and M_row ≤ {known.row_smoothness:.3g}")
