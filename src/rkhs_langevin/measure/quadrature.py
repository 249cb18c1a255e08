"""Exact laws in one or two modes under any loss, on a grid. `axes` holds each mode's evenly spaced nodes."""

from typing import NamedTuple

import numpy as np
from scipy.sparse.linalg import LinearOperator, eigs

from rkhs_langevin.inference.langevin.schemes import Scheme, unchanged
from rkhs_langevin.measure.laws import Cloud
from rkhs_langevin.models.problem import Problem

COVERED_ENERGY = 25.0  # the grid covers the points where βF is within this of its least value
# On each axis. A transition kernel holds this many numbers for each point of the grid.
NODES_IN_ONE_MODE = 1500
NODES_IN_TWO_MODES = 140
FIRST_REACH = 9  # in sd; a Gaussian's energy there is well past COVERED_ENERGY
SD_INFLATION = 3  # where a mode has no prior, its sd is guessed from the points, which may have explored little
ZOOMS = 6  # each can narrow the range by nearly the number of nodes
GUIDING_POINTS = 200  # join the grid while it zooms, so that a well narrower than a cell is not lost
MARGIN_CELLS = 2  # since the mass may reach past the last node that showed it
LEAST_NOISE_CELLS = 0.7  # a Gaussian with a smaller sd loses its variance on the grid
LEAST_LOG_KERNEL = -200  # keeps the kernel and its products clear of subnormal numbers, which are slow
ARNOLDI_VECTORS = 40  # twice SciPy's default, since a short step crowds the eigenvalues near 1
ARNOLDI_TOLERANCE = 1e-9  # far under the grid's own error


class GridLaw(NamedTuple):
    """A scheme's stationary law, and its spectral gap per unit time."""

    law: Cloud
    gap: float


def covering_axes(problem: Problem, beta: float, near: np.ndarray) -> list[np.ndarray]:
    """Axes that hold π's mass: from the prior's range around the points `near`, zoomed in on that mass."""
    nodes = NODES_IN_ONE_MODE if problem.n_modes == 1 else NODES_IN_TWO_MODES
    prior_sd = (beta * problem.precision + 1e-300) ** -0.5
    reach = FIRST_REACH * np.where(problem.precision > 0, prior_sd, SD_INFLATION * near.std(0))
    low = np.minimum(near.min(0), 0) - reach
    high = np.maximum(near.max(0), 0) + reach
    for _ in range(ZOOMS):
        points = np.vstack([_grid_points(_axes(low, high, nodes)), near[:GUIDING_POINTS]])
        inside = points[_excess_energy(problem, beta, points) < COVERED_ENERGY]
        cell = (high - low) / (nodes - 1)
        low = inside.min(0) - MARGIN_CELLS * cell
        high = inside.max(0) + MARGIN_CELLS * cell
    return _axes(low, high, nodes)


def gibbs_on_grid(problem: Problem, beta: float, axes: list[np.ndarray]) -> Cloud:
    """π ∝ exp(−βF)."""
    points = _grid_points(axes)
    weights = np.exp(-_excess_energy(problem, beta, points))
    return Cloud(points, weights / weights.sum())


def scheme_on_grid(problem: Problem, beta: float, scheme: Scheme, eta: float, axes: list[np.ndarray]) -> GridLaw | None:
    """The law of full-gradient steps, from their kernel; None if a step is not Gaussian, or is finer than the grid."""
    d = problem.precision
    step_sd = scheme.update(np.zeros_like(d), np.zeros_like(d), np.sqrt(2 * eta / beta), eta, d)
    cell = np.array([axis[1] - axis[0] for axis in axes])
    if scheme.probe is not unchanged or (step_sd < LEAST_NOISE_CELLS * cell).any():
        return None
    points = _grid_points(axes)
    step_mean = scheme(points, problem.model.grad, 0 * points, eta, d)
    kernels = [_mode_kernel(step_mean[:, mode], step_sd[mode], axis) for mode, axis in enumerate(axes)]

    def advance(mass: np.ndarray) -> np.ndarray:
        if len(kernels) == 1:
            return (mass @ kernels[0]).ravel()
        return (kernels[0].T * mass @ kernels[1]).ravel()  # the modes' noises are independent

    transition = LinearOperator((len(points), len(points)), advance, dtype=float)
    # Tilted, since a symmetric start would have no part in an antisymmetric second eigenvector.
    start = gibbs_on_grid(problem, beta, axes).weights * np.linspace(1, 2, len(points))
    values, vectors = eigs(transition, k=2, v0=start, ncv=ARNOLDI_VECTORS, tol=ARNOLDI_TOLERANCE)
    weights = np.abs(vectors[:, np.abs(values).argmax()])
    gap = float(-np.log(np.abs(values).min()) / eta)
    return GridLaw(Cloud(points, weights / weights.sum()), gap)


def _mode_kernel(means: np.ndarray, sd: float, axis: np.ndarray) -> np.ndarray:
    """(points, nodes): the chance that a step from each point puts this mode at each node."""
    exponent = -(((axis - means[:, None]) / sd) ** 2) / 2
    kernel = np.exp(np.maximum(exponent - exponent.max(1, keepdims=True), LEAST_LOG_KERNEL))
    return kernel / kernel.sum(1, keepdims=True)


def _axes(low: np.ndarray, high: np.ndarray, nodes: int) -> list[np.ndarray]:
    return list(np.linspace(low, high, nodes).T)


def _grid_points(axes: list[np.ndarray]) -> np.ndarray:
    return np.stack(np.meshgrid(*axes, indexing="ij"), -1).reshape(-1, len(axes))


def _excess_energy(problem: Problem, beta: float, points: np.ndarray) -> np.ndarray:
    """βF less its least value; infinite where F is not finite."""
    with np.errstate(all="ignore"):
        energy = beta * problem.value(points)
    return np.where(np.isfinite(energy), energy - np.nanmin(energy), np.inf)
