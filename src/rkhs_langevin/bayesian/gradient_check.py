"""A user's gradient, checked against finite differences."""

import numpy as np

from rkhs_langevin.errors import InputError
from rkhs_langevin.models.base import Model

CHECK_DISTANCE = 0.1  # from the prior mean, in sd: off any symmetry there, and near enough for a solve to succeed
CHECK_DIRECTIONS = 3  # random ones; each costs two solves for each step
CHECK_STEPS = np.array([1e-2, 1e-4, 1e-6])  # in sd; several, since a solver's own tolerance swamps the shortest
CHECK_TOLERANCE = 1e-2  # relative; it allows for an inexact solver, and still shows a wrong factor or sign


def check_gradient(model: Model, prior_sd: np.ndarray) -> None:
    """Refuse a gradient that disagrees with central differences at every step length, near the prior mean."""
    draws = np.random.default_rng(0).standard_normal((1 + CHECK_DIRECTIONS, len(prior_sd))) * prior_sd
    point = CHECK_DISTANCE * draws[0]
    directions = draws[1:]
    value, gradient = model.value_and_grad(point[None])  # also without a gradient, to show a wrong shape at once
    if not model.has_gradient or not np.isfinite(value[0]):
        return
    claimed = directions @ gradient[0]
    measured = _central_differences(model, point, directions)
    errors = np.linalg.norm(measured - claimed, axis=1) / (np.linalg.norm(measured, axis=1) + 1e-12)
    if not (errors < CHECK_TOLERANCE).any():
        least = np.fmin.reduce(errors)
        raise InputError(f"the supplied gradient disagrees with finite differences of forward, by {least:.0%}")


def _central_differences(model: Model, point: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """The model's slopes at `point`, (steps, directions)."""
    offsets = np.concatenate([step * directions for step in CHECK_STEPS])
    changes = model.value(point + offsets) - model.value(point - offsets)
    return changes.reshape(len(CHECK_STEPS), len(directions)) / (2 * CHECK_STEPS[:, None])
