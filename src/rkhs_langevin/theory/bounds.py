"""The terms of Theorems 4 and 5, with every unknown constant set to 1 and κ to 0. Their sum is no guarantee."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rkhs_langevin.measure.exact import batch_factor
from rkhs_langevin.models.problem import Problem
from rkhs_langevin.theory.assumptions import alpha_constant, check_assumptions, kernel_constant
from rkhs_langevin.theory.dissipativity import Dissipativity, dissipativity
from rkhs_langevin.theory.regularity import Regularity, regularity

LARGEST_EXPONENT = 700  # whose exponential is still a finite float


@dataclass(frozen=True)
class Minimisers:
    """x̃, which minimises F, and what is known of x*, which minimises L."""

    regularised: np.ndarray  # x̃
    least_loss: float  # L(x*), or the least L found where x* does not exist
    norm: float  # ‖x*‖; infinite where it does not exist


class BoundTerm(NamedTuple):
    """One source of error. Files store the fields in this order."""

    value: float
    formula: str
    unknown: str  # the constants that the value lacks
    remedy: str


class _Chain(NamedTuple):
    """What the bounds need to know of a run."""

    beta: float
    eta: float
    steps: int


def analyse(problem: Problem, settings: Mapping[str, Any], gamma: float, minimisers: Minimisers) -> dict[str, object]:
    """Assumptions, constants and terms for a run with these stored `settings`, as a measure file's `theory`."""
    chain = _Chain(beta=settings["beta"], eta=settings["step_size"], steps=settings["steps"])
    known = regularity(problem)
    dissipation = dissipativity(problem, known, beta=chain.beta, eta=chain.eta, minimiser_norm=minimisers.norm)
    constants = _problem_constants(problem, known, dissipation, gamma) | _minimiser_constants(problem, minimisers)
    terms = _sampling_terms(problem, chain, dissipation) | _gibbs_terms(problem, chain.beta, known, minimisers)
    if settings.get("batch_size") and not settings.get("svrg_period"):
        term, batch_constants = _minibatch_term(problem, chain, settings["batch_size"], known, dissipation)
        terms["minibatch"] = term
        constants |= batch_constants
    finite = [name for name, term in terms.items() if math.isfinite(term.value)]
    return {
        "assumptions": check_assumptions(problem, known, dissipation, gamma),
        "case": dissipation.case,
        "constants": constants,
        "terms": terms,
        "dominant": max(finite, key=lambda name: terms[name].value),
    }


def log_q(eta: float, ridge: float, smoothness: float, factor: float) -> float:
    """The logarithm of Theorem 5's q, which itself overflows once M is several hundred times λ/μ₀."""
    if factor == 0:
        return -math.inf
    ratio = smoothness / ridge
    log_growth = np.logaddexp(0, math.log(ratio) + ratio) if ratio > 0 else ratio  # log(1 + ratio × exp(ratio))
    return 0.5 * math.log(eta * factor / ridge) + float(log_growth)


def _problem_constants(
    problem: Problem, known: Regularity, dissipation: Dissipativity, gamma: float
) -> dict[str, float]:
    alpha, alpha_bound = alpha_constant(problem, known, gamma)
    return {
        "C_K": kernel_constant(problem),
        "M": known.smoothness,
        "G·R_γ (Eq. 9's bound on M)": known.loss_curvature * known.feature_norm,
        "M_row": known.row_smoothness,
        "sup ‖∇L‖": known.gradient_bound,
        "G": known.loss_curvature,
        "R_γ": known.feature_norm,
        "α": alpha,
        "C_α,2": alpha_bound,
        "m": dissipation.m,
        "c": dissipation.c,
        "ρ": dissipation.rho,
        "b": dissipation.b,
        "Λ*_η": dissipation.gap,
    }


def _minimiser_constants(problem: Problem, minimisers: Minimisers) -> dict[str, float]:
    return {
        "‖x̃‖": float(np.linalg.norm(minimisers.regularised)),
        "‖x̃‖ in the RKHS": _rkhs_norm(problem, minimisers.regularised),
        "L(x̃)": float(problem.loss(minimisers.regularised)),
        "‖x*‖": minimisers.norm,
        "L(x*)": minimisers.least_loss,
    }


def _sampling_terms(problem: Problem, chain: _Chain, dissipation: Dissipativity) -> dict[str, BoundTerm]:
    """What parts the chain's law from π."""
    if dissipation.case == "bounded gradients":
        # Prop. 8 (ii) gives the gap only as δ times this, for an unknown δ that can be as small as exp(−O(β)).
        gap = min(problem.precision.min(), 1) / 8
        bias_scale = math.sqrt(chain.beta) / gap
        unknown = "C, and the gap Λ*: its most hopeful value is used"
    else:
        gap = dissipation.gap
        bias_scale = 1 / dissipation.gap_at_zero
        unknown = "C"
    return {
        "mixing": BoundTerm(
            value=math.exp(min(-gap * (chain.eta * chain.steps - 1), LARGEST_EXPONENT)),
            formula="exp(−Λ*_η(ηn − 1))",
            unknown=unknown,
            remedy="run more steps",
        ),
        "step size": BoundTerm(
            value=bias_scale * math.sqrt(chain.eta),
            formula="ĉ_β √η / Λ*₀",
            unknown=unknown,
            remedy="lower step_size, or use scheme: postprocessed",
        ),
        "Galerkin": BoundTerm(
            value=bias_scale * math.sqrt(problem.eigenvalues.min()),
            formula="ĉ_β √μ_N / Λ*₀",
            unknown=unknown,
            remedy="raise n_modes",
        ),
    }


def _gibbs_terms(problem: Problem, beta: float, known: Regularity, minimisers: Minimisers) -> dict[str, BoundTerm]:
    """What parts E[L] under π from L(x*)."""
    stiffness = math.sqrt(2 * known.smoothness / problem.lam) if problem.lam else math.nan
    rkhs_norm = _rkhs_norm(problem, minimisers.regularised)
    return {
        "temperature": BoundTerm(
            value=(stiffness + 1) / beta,
            formula="(√(2M/λ) + 1)/β",
            unknown="C",
            remedy="raise beta",
        ),
        "concentration": BoundTerm(
            value=problem.lam * (rkhs_norm / math.sqrt(beta) + rkhs_norm**2),
            formula="λ(‖x̃‖/√β + ‖x̃‖²)",
            unknown="C",
            remedy="lower lam",
        ),
        "regularisation": BoundTerm(
            value=max(float(problem.loss(minimisers.regularised)) - minimisers.least_loss, 0),
            formula="L(x̃) − L(x*)",
            unknown="none",
            remedy="lower lam",
        ),
    }


def _minibatch_term(
    problem: Problem, chain: _Chain, batch_size: int, known: Regularity, dissipation: Dissipativity
) -> tuple[BoundTerm, dict[str, float]]:
    """What parts SGLD from GLD, and the constants of that term."""
    factor = batch_factor(problem.model.n_rows, batch_size)
    r_per_step = chain.beta * chain.eta * factor
    mixing_steps = max(-math.log(r_per_step), 0) / (chain.eta * dissipation.gap) if r_per_step else 0
    horizon = mixing_steps + 1 / chain.eta
    r = r_per_step * float(np.fmin(horizon, chain.steps))
    log_of_q = log_q(chain.eta, problem.precision.min(), known.row_smoothness, factor)
    q = np.exp(np.minimum(log_of_q, LARGEST_EXPONENT))
    term = BoundTerm(
        value=float(np.fmin(r**0.5 + r**0.25, q)),
        formula="min(√r + ⁴√r, q)",
        unknown="C",
        remedy="raise batch_size",
    )
    return term, {"T*": horizon, "r at min(T*, steps)": r, "log₁₀ q": log_of_q / math.log(10)}


def _rkhs_norm(problem: Problem, x: np.ndarray) -> float:
    return math.sqrt((x**2 / problem.eigenvalues).sum())
