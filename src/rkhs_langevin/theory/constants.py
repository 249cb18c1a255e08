"""The paper's constants. NaN means not known; infinity means that no finite one exists."""

import math
from dataclasses import dataclass, replace

import numpy as np

from rkhs_langevin.likelihoods.losses import Squared
from rkhs_langevin.models.diagonal import DiagonalModel
from rkhs_langevin.models.linear import LinearModel
from rkhs_langevin.models.network import NetworkModel
from rkhs_langevin.models.problem import Problem
from rkhs_langevin.models.tensor import TensorModel

SIGMOID_BEND = 1 / (6 * math.sqrt(3))  # sup |sigmoid″|


@dataclass(frozen=True)
class Regularity:
    smoothness: float = math.nan  # M
    row_smoothness: float = math.nan
    gradient_bound: float = math.nan  # the paper's B
    row_gradient_bound: float = math.nan
    loss_curvature: float = math.nan  # G
    feature_norm: float = math.nan  # R_γ, on the training rows


def regularity(problem: Problem) -> Regularity:
    model = problem.model
    if isinstance(model, TensorModel):
        return Regularity(math.inf, math.inf, math.inf, math.inf, model.loss.bounds[1])
    if isinstance(model, NetworkModel):
        return _network_regularity(model)
    known = Regularity(*(model.smoothness() or ()))
    if isinstance(model, DiagonalModel):
        pull = np.linalg.norm(model.weights * model.gains) / model.n_modes
        return replace(known, gradient_bound=model.loss.bounds[0] * float(pull), loss_curvature=model.loss.bounds[1])
    if not isinstance(model, LinearModel):
        return known
    (slope, bend), norms = model.loss.bounds, model.row_norms()
    top, pulls = model.top_eigenvalue(), model.weights * np.sqrt(norms)
    gradient = slope * min(float(pulls.mean()), math.sqrt(top * model.weights.mean()))
    worst_row = float((model.weights * norms).max())
    return Regularity(bend * top, bend * worst_row, gradient, slope * float(pulls.max()), bend, float(norms.max()))


def _network_regularity(model: NetworkModel) -> Regularity:
    (slope, bend), outputs = model.loss.bounds, np.abs(model.output_weights)
    if type(model.loss) is Squared:  # the outputs are bounded, so the residuals are
        slope = float(outputs.sum() + np.abs(model.y).max())
    squares, steepness = np.vecdot(model.inputs, model.inputs), float(np.linalg.norm(outputs)) / 4
    per_square = bend * steepness**2 + slope * float(outputs.max()) * SIGMOID_BEND
    top = np.linalg.norm(model.inputs * np.sqrt(model.weights)[:, None], 2) ** 2 / model.n_rows
    pulls = slope * steepness * model.weights * np.sqrt(squares)
    return Regularity(per_square * top, per_square * (model.weights * squares).max(), pulls.mean(), pulls.max(), bend)


@dataclass(frozen=True)
class Dissipativity:
    """Propositions 2, 7 and 8. `case` is "strict", "bounded gradients" or "neither"."""

    case: str
    m: float = math.nan
    c: float = math.nan
    rho: float = math.nan
    b: float = math.nan
    gap: float = math.nan  # Λ*_η; under bounded gradients it has an unknown constant
    gap_at_zero: float = math.nan


def noise_radius(problem: Problem, beta: float, eta: float) -> float:
    """√E‖Z‖² for the chain with L = 0, which bounds the paper's k(1)."""
    d = problem.precision
    return float(np.sqrt((1 / (beta * d * (1 + eta * d / 2))).sum()))


def dissipativity(problem: Problem, beta: float, eta: float, known: Regularity, minimiser_norm: float) -> Dissipativity:
    """`minimiser_norm` is ‖x*‖. The extra ridge λ₀ adds to λ/μ₀, as in App. A.1."""
    a, smoothness, bound = float(problem.precision.min()), known.smoothness, known.gradient_bound
    if a > smoothness:
        m, k1 = (a - smoothness) / 2, noise_radius(problem, beta, eta)
        at_zero = float(np.linalg.norm(problem.model.grad(np.zeros((1, problem.n_modes)))))
        # App. D's proof gives this b, not the one stated. Without an x*, ‖∇L(0)‖ takes the place of M‖x*‖.
        pull = smoothness * minimiser_norm if math.isfinite(minimiser_norm) else at_zero
        b = (pull + smoothness * k1) / (a - smoothness) + k1
        return Dissipativity(
            "strict", m, at_zero**2 / (4 * m), (1 + eta * smoothness) / (1 + eta * a), b, 2 * m / (1 + eta * a), 2 * m
        )
    if a > 0 and math.isfinite(bound):
        return Dissipativity(
            "bounded gradients",
            a / 2,
            bound**2 / (2 * a),
            1 / (1 + eta * a),
            bound / a + noise_radius(problem, beta, eta),
        )
    return Dissipativity("neither")
