"""The constants of Propositions 2, 7 and 8. The paper's λ/μ₀ is `ridge` here, and includes λ₀, as in App. A.1."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from rkhs_langevin.models.problem import Problem
from rkhs_langevin.theory.regularity import Regularity


@dataclass(frozen=True, kw_only=True)
class Dissipativity:
    """⟨−∇F(x), x⟩ ≤ c − m‖x‖², and E‖Xₙ‖ ≤ ρⁿ‖x₀‖ + b. NaN means not known."""

    case: Literal["strict", "bounded gradients", "neither"]
    m: float = math.nan
    c: float = math.nan
    rho: float = math.nan
    b: float = math.nan
    gap: float = math.nan  # Λ*_η; under bounded gradients it has an unknown constant
    gap_at_zero: float = math.nan  # Λ*₀


def dissipativity(
    problem: Problem, known: Regularity, *, beta: float, eta: float, minimiser_norm: float = math.inf
) -> Dissipativity:
    """The case of Assumption 5 that holds, with its constants. `minimiser_norm` is ‖x*‖, if there is an x*."""
    ridge = float(problem.precision.min())
    if ridge > known.smoothness:
        return _strict(problem, known.smoothness, beta, eta, minimiser_norm)
    if ridge > 0 and math.isfinite(known.gradient_bound):
        return Dissipativity(
            case="bounded gradients",
            m=ridge / 2,
            c=known.gradient_bound**2 / (2 * ridge),
            rho=1 / (1 + eta * ridge),
            b=known.gradient_bound / ridge + _noise_radius(problem, beta, eta),
        )
    return Dissipativity(case="neither")


def _strict(problem: Problem, smoothness: float, beta: float, eta: float, minimiser_norm: float) -> Dissipativity:
    ridge = float(problem.precision.min())
    m = (ridge - smoothness) / 2
    radius = _noise_radius(problem, beta, eta)
    gradient_at_zero = float(np.linalg.norm(problem.model.grad(np.zeros((1, problem.n_modes)))))
    # The proof bounds ‖∇L(0)‖ by M‖x*‖. Without an x*, it stands for itself.
    bound_at_zero = smoothness * minimiser_norm if math.isfinite(minimiser_norm) else gradient_at_zero
    return Dissipativity(
        case="strict",
        m=m,
        c=gradient_at_zero**2 / (4 * m),
        rho=(1 + eta * smoothness) / (1 + eta * ridge),
        b=(bound_at_zero + smoothness * radius) / (ridge - smoothness) + radius,  # as App. D proves it, not as stated
        gap=2 * m / (1 + eta * ridge),
        gap_at_zero=2 * m,
    )


def _noise_radius(problem: Problem, beta: float, eta: float) -> float:
    """√E‖Z‖² for the chain with L = 0, which bounds the paper's k(1)."""
    d = problem.precision
    variances = 1 / (beta * d * (1 + eta * d / 2))
    return float(np.sqrt(variances.sum()))
