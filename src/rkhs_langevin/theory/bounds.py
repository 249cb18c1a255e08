"""The terms of Theorems 4 and 5, with every unknown constant set to 1 and κ to 0. Their sum is no guarantee."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rkhs_langevin.measure.exact import batch_factor
from rkhs_langevin.models.problem import Problem
from rkhs_langevin.theory.assumptions import alpha_constant, check_assumptions, kernel_constant
from rkhs_langevin.theory.constants import Dissipativity, dissipativity, regularity


@dataclass(frozen=True)
class Minimisers:
    regularised: np.ndarray  # x̃
    least_loss: float  # L(x*), or the least L found where x* does not exist
    norm: float  # ‖x*‖; infinite where it does not exist


class BoundTerm(NamedTuple):
    value: float
    formula: str
    unknown: str
    remedy: str


def log_q(eta: float, ridge: float, smoothness: float, factor: float) -> float:
    """log q of Theorem 5; q itself overflows once M is several hundred times λ/μ₀."""
    if factor == 0:
        return -math.inf
    ratio = smoothness / ridge
    return 0.5 * math.log(eta * factor / ridge) + float(
        np.logaddexp(0, math.log(ratio) + ratio) if ratio > 0 else ratio
    )


def analyse(problem: Problem, settings: dict[str, Any], gamma: float, minimisers: Minimisers) -> dict[str, Any]:
    """Assumptions, constants and terms for a run with these `settings`, as plain data."""
    beta, eta, steps = settings["beta"], settings["step_size"], settings["steps"]
    known = regularity(problem)
    dissipation = dissipativity(problem, beta, eta, known, minimisers.norm)
    rkhs_norm = math.sqrt((minimisers.regularised**2 / problem.eigenvalues).sum())
    regularised_loss = float(problem.loss(minimisers.regularised))
    alpha, alpha_bound = alpha_constant(problem, known, gamma)
    constants = {
        "C_K": kernel_constant(problem),
        "M": known.smoothness,
        "G·R_γ (Eq. 9's bound on M)": known.loss_curvature * known.feature_norm,
        "M_row": known.row_smoothness,
        "sup ‖∇L‖": known.gradient_bound,
        "G": known.loss_curvature,
        "R_γ": known.feature_norm,
        "α": alpha,
        "C_α,2": alpha_bound,
        **{
            name: getattr(dissipation, key)
            for name, key in (("m", "m"), ("c", "c"), ("ρ", "rho"), ("b", "b"), ("Λ*_η", "gap"))
        },
        "‖x̃‖": float(np.linalg.norm(minimisers.regularised)),
        "‖x̃‖ in the RKHS": rkhs_norm,
        "L(x̃)": regularised_loss,
        "‖x*‖": minimisers.norm,
        "L(x*)": minimisers.least_loss,
    }
    terms = _dynamic_terms(problem, beta, eta, steps, dissipation)
    spread = math.sqrt(2 * known.smoothness / problem.lam) if problem.lam else math.nan
    terms |= {
        "temperature": BoundTerm((spread + 1) / beta, "(√(2M/λ) + 1)/β", "C", "raise beta"),
        "concentration": BoundTerm(
            problem.lam * (rkhs_norm / math.sqrt(beta) + rkhs_norm**2), "λ(‖x̃‖/√β + ‖x̃‖²)", "C", "lower lam"
        ),
        "regularisation": BoundTerm(
            max(regularised_loss - minimisers.least_loss, 0), "L(x̃) − L(x*)", "none", "lower lam"
        ),
    }
    if (batch_size := settings.get("batch_size")) and not settings.get("svrg_period"):
        factor = batch_factor(problem.model.n_rows, batch_size)
        per_step = beta * eta * factor
        horizon = (max(-math.log(per_step), 0) / (eta * dissipation.gap) if per_step else 0) + 1 / eta
        r, log = (
            per_step * float(np.fmin(horizon, steps)),
            log_q(eta, problem.precision.min(), known.row_smoothness, factor),
        )
        constants |= {"T*": horizon, "r at min(T*, steps)": r, "log₁₀ q": log / math.log(10)}
        value = float(np.fmin(r**0.5 + r**0.25, np.exp(np.minimum(log, 700))))
        terms["minibatch"] = BoundTerm(value, "min(√r + ⁴√r, q)", "C", "raise batch_size")
    evaluated = {name: term.value for name, term in terms.items() if math.isfinite(term.value)}
    return {
        "assumptions": check_assumptions(problem, known, dissipation, gamma),
        "case": dissipation.case,
        "constants": constants,
        "terms": terms,
        "dominant": max(evaluated, key=evaluated.__getitem__),
    }


def _dynamic_terms(
    problem: Problem, beta: float, eta: float, steps: int, dissipation: Dissipativity
) -> dict[str, BoundTerm]:
    gap, gap_at_zero, scale, unknown = dissipation.gap, dissipation.gap_at_zero, 1.0, "C"
    if dissipation.case == "bounded gradients":
        # Prop. 8 (ii) gives the gap only as δ times this, for an unknown δ that can be as small as exp(−O(β)).
        gap = gap_at_zero = min(problem.precision.min(), 1) / 8
        scale, unknown = math.sqrt(beta), "C, and the gap Λ*: its most hopeful value is used"
    smallest = float(problem.eigenvalues.min())
    return {
        "mixing": BoundTerm(
            math.exp(min(-gap * (eta * steps - 1), 700)), "exp(−Λ*_η(ηn − 1))", unknown, "run more steps"
        ),
        "step size": BoundTerm(
            scale / gap_at_zero * math.sqrt(eta),
            "ĉ_β √η / Λ*₀",
            unknown,
            "lower step_size, or use scheme: postprocessed",
        ),
        "Galerkin": BoundTerm(scale / gap_at_zero * math.sqrt(smallest), "ĉ_β √μ_N / Λ*₀", unknown, "raise n_modes"),
    }
