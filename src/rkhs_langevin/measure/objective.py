"""F at any array of points."""

import numpy as np

from rkhs_langevin.models.problem import Problem


def objective_at(problem: Problem, x: np.ndarray) -> np.ndarray:
    """F = L + ½ xᵀDx at each point of `x` (..., modes), without the cost of its gradient."""
    return problem.loss(x) + x**2 @ problem.precision / 2
