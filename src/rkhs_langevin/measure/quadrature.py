"""Exact laws in one or two modes under any loss, on a grid."""

import numpy as np
from scipy.sparse.linalg import LinearOperator, eigs

from rkhs_langevin.inference.langevin.schemes import Scheme, unchanged
from rkhs_langevin.measure.laws import Cloud
from rkhs_langevin.models.problem import Problem

DEPTH = 25.0  # the grid covers the points where βF is within this of its least value


def _points(axes: list[np.ndarray]) -> np.ndarray:
    return np.stack(np.meshgrid(*axes, indexing="ij"), -1).reshape(-1, len(axes))


def _energy(problem: Problem, beta: float, points: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        energy = beta * (problem.loss(points) + points**2 @ problem.precision / 2)
    return np.where(np.isfinite(energy), energy - np.nanmin(energy), np.inf)


def covering_axes(problem: Problem, beta: float, near: np.ndarray) -> list[np.ndarray]:
    """Axes that hold π's mass: from the prior's range around the points `near`, zoomed in on that mass."""
    count = 1500 if problem.n_modes == 1 else 140
    reach = 9 * np.where(problem.precision > 0, (beta * problem.precision + 1e-300) ** -0.5, 3 * near.std(0))
    low, high = np.minimum(near.min(0), 0) - reach, np.maximum(near.max(0), 0) + reach
    for _ in range(6):
        points = np.vstack([_points(list(np.linspace(low, high, count).T)), near[:200]])
        inside, cell = points[_energy(problem, beta, points) < DEPTH], (high - low) / (count - 1)
        low, high = inside.min(0) - 2 * cell, inside.max(0) + 2 * cell
    return list(np.linspace(low, high, count).T)


def gibbs_on_grid(problem: Problem, beta: float, axes: list[np.ndarray]) -> Cloud:
    points = _points(axes)
    weights = np.exp(-_energy(problem, beta, points))
    return Cloud(points, weights / weights.sum())


def scheme_on_grid(
    problem: Problem, beta: float, scheme: Scheme, eta: float, axes: list[np.ndarray]
) -> tuple[Cloud, float] | None:
    """The stationary law of full-gradient steps, and their spectral gap per unit time, from the transition kernel.

    None if a step is not Gaussian, or its noise is finer than the grid.
    """
    points, d = _points(axes), problem.precision
    centres = scheme(points, problem.model.grad, 0 * points, eta, d)
    widths = scheme.update(0 * d, 0 * d, np.sqrt(2 * eta / beta), eta, d)
    if scheme.probe is not unchanged or any(
        width < 0.7 * (axis[1] - axis[0]) for width, axis in zip(widths, axes, strict=True)
    ):
        return None
    factors = []
    for centre, width, axis in zip(centres.T, widths, axes, strict=True):
        exponent = -(((axis - centre[:, None]) / width) ** 2) / 2
        kernel = np.exp(np.maximum(exponent - exponent.max(1, keepdims=True), -200))
        factors.append(kernel / kernel.sum(1, keepdims=True))

    def advance(mass: np.ndarray) -> np.ndarray:
        return (mass @ factors[0] if len(factors) == 1 else factors[0].T * mass @ factors[1]).ravel()

    start = gibbs_on_grid(problem, beta, axes).weights * np.linspace(1, 2, len(points))
    values, vectors = eigs(LinearOperator((len(points),) * 2, advance, dtype=float), 2, v0=start, ncv=40, tol=1e-9)
    weights = np.abs(vectors[:, np.abs(values).argmax()])
    return Cloud(points, weights / weights.sum()), float(-np.log(np.abs(values).min()) / eta)
