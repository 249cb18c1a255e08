"""Bounds on a model's derivatives. NaN means not known; infinity means that no finite one exists."""

import math
from dataclasses import dataclass, replace

import numpy as np

from rkhs_langevin.likelihoods.losses import Squared
from rkhs_langevin.models.base import Model
from rkhs_langevin.models.diagonal import DiagonalModel
from rkhs_langevin.models.linear import LinearModel
from rkhs_langevin.models.network import NetworkModel
from rkhs_langevin.models.problem import Problem
from rkhs_langevin.models.tensor import TensorModel

SIGMOID_SLOPE = 1 / 4  # sup |sigmoid′|
SIGMOID_CURVATURE = 1 / (6 * math.sqrt(3))  # sup |sigmoid″|


@dataclass(frozen=True, kw_only=True)
class Regularity:
    """The paper's constants for L, and for the worst single row."""

    smoothness: float = math.nan  # M
    row_smoothness: float = math.nan
    gradient_bound: float = math.nan  # the paper's B
    row_gradient_bound: float = math.nan
    loss_curvature: float = math.nan  # G
    feature_norm: float = math.nan  # R_γ, on the training rows


def regularity(problem: Problem) -> Regularity:
    """Derived for the built-in models. Of any other, only the smoothness that it states is known."""
    model = problem.model
    if isinstance(model, LinearModel):
        return _of_linear(model)
    if isinstance(model, NetworkModel):
        return _of_network(model)
    if isinstance(model, TensorModel):
        return _of_tensor(model)
    if isinstance(model, DiagonalModel):
        return _of_diagonal(model)
    return _as_stated(model)


def _as_stated(model: Model) -> Regularity:
    stated = model.smoothness()
    if not stated:
        return Regularity()
    full, row = stated
    return Regularity(smoothness=full, row_smoothness=row)


def _of_linear(model: LinearModel) -> Regularity:
    slope, curvature = model.loss.bounds
    squared_norms = model.row_norms()
    top_eigenvalue = model.top_eigenvalue()
    weighted_norms = model.weights * np.sqrt(squared_norms)
    by_triangle_inequality = float(weighted_norms.mean())
    by_cauchy_schwarz = math.sqrt(top_eigenvalue * model.weights.mean())
    return Regularity(
        smoothness=curvature * top_eigenvalue,
        row_smoothness=curvature * float((model.weights * squared_norms).max()),
        gradient_bound=slope * min(by_triangle_inequality, by_cauchy_schwarz),
        row_gradient_bound=slope * float(weighted_norms.max()),
        loss_curvature=curvature,
        feature_norm=float(squared_norms.max()),
    )


def _of_network(model: NetworkModel) -> Regularity:
    slope, curvature = model.loss.bounds
    output_sizes = np.abs(model.output_weights)
    if type(model.loss) is Squared:  # the outputs are bounded, so the residuals are
        slope = float(output_sizes.sum() + np.abs(model.y).max())
    # For an input of norm 1: bounds on the gradient of the network's output, and on the Hessian of the row's loss.
    output_gradient = float(np.linalg.norm(output_sizes)) * SIGMOID_SLOPE
    unit_smoothness = curvature * output_gradient**2 + slope * float(output_sizes.max()) * SIGMOID_CURVATURE
    squared_norms = np.vecdot(model.inputs, model.inputs)
    top_eigenvalue = np.linalg.norm(model.inputs * np.sqrt(model.weights)[:, None], 2) ** 2 / model.n_rows
    row_gradients = slope * output_gradient * model.weights * np.sqrt(squared_norms)
    return Regularity(
        smoothness=unit_smoothness * top_eigenvalue,
        row_smoothness=unit_smoothness * (model.weights * squared_norms).max(),
        gradient_bound=row_gradients.mean(),
        row_gradient_bound=row_gradients.max(),
        loss_curvature=curvature,
    )


def _of_tensor(model: TensorModel) -> Regularity:
    """Its output is a product of factors, so no derivative is bounded."""
    _, curvature = model.loss.bounds
    return Regularity(
        smoothness=math.inf,
        row_smoothness=math.inf,
        gradient_bound=math.inf,
        row_gradient_bound=math.inf,
        loss_curvature=curvature,
    )


def _of_diagonal(model: DiagonalModel) -> Regularity:
    slope, curvature = model.loss.bounds
    gain_norm = float(np.linalg.norm(model.weights * model.gains) / model.n_modes)
    return replace(_as_stated(model), gradient_bound=slope * gain_norm, loss_curvature=curvature)
