"""Preconditioned L-BFGS from many starts at once, so that they share each product."""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rkhs_langevin.models.base import Operator

MEMORY = 8


class Descent(NamedTuple):
    x: np.ndarray
    value: np.ndarray
    converged: np.ndarray


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.vecdot(a, b)[:, None]


def descend(
    evaluate: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]],
    start: np.ndarray,
    precondition: Operator,
    tolerance: float,
    iterations: int,
) -> Descent:
    """Each row stops once the decrease it predicts is under `tolerance`, or rounding stops its progress."""
    x = start.astype(float)
    value, gradient = evaluate(x)
    result = Descent(x.copy(), value.copy(), np.zeros(len(x), bool))
    active, natural = np.arange(len(x)), precondition(gradient)
    length, scale = np.ones((len(x), 1)), np.ones((len(x), 1))
    history: deque[tuple[np.ndarray, ...]] = deque(maxlen=MEMORY)
    for _ in range(iterations):
        direction = _two_loops(gradient, natural, history, scale)
        slope = _dot(direction, gradient)
        done = (np.maximum(slope, _dot(natural, gradient)) < 2 * tolerance)[:, 0] | ~(length[:, 0] > 1e-12)
        if done.all() or 4 * done.sum() > len(done):
            result.converged[active[done]] = np.isfinite(value[done])
            if done.all():
                break
            state = active, x, value, gradient, natural, length, scale, direction, slope
            active, x, value, gradient, natural, length, scale, direction, slope = (a[~done] for a in state)
            history = deque((tuple(a[~done] for a in entry) for entry in history), maxlen=MEMORY)
        trial = x - length * direction
        trial_value, trial_gradient = evaluate(trial)
        better = (trial_value < value - 1e-4 * (length * slope)[:, 0]) & np.isfinite(trial_gradient.sum(1))
        moved = better[:, None]
        trial_gradient = np.where(moved, trial_gradient, gradient)
        trial_natural = precondition(trial_gradient)
        s, y, natural_y = np.where(moved, trial - x, 0), trial_gradient - gradient, trial_natural - natural
        curved = (sy := _dot(s, y)) > 1e-10 * length * slope
        if curved.any():
            history.append((s, y, natural_y, curved / np.where(curved, sy, 1)))
        scale = np.where(curved, sy / np.where(curved, _dot(y, natural_y), 1), scale)
        length = np.where(curved, np.minimum(8 * length, 1), np.where(moved, 2 * length, length / 5))
        x, value, gradient, natural = (x + s, np.where(better, trial_value, value), trial_gradient, trial_natural)
        result.x[active], result.value[active] = x, value
    return result


def _two_loops(gradient: np.ndarray, natural: np.ndarray, history: deque, scale: np.ndarray) -> np.ndarray:
    """The L-BFGS direction. Preconditioned differences are stored, so this needs no product of its own."""
    weights = []
    for s, y, natural_y, inverse in reversed(history):
        weights.append(weight := inverse * _dot(s, gradient))
        gradient, natural = gradient - weight * y, natural - weight * natural_y
    direction = scale * natural
    for (s, y, _, inverse), weight in zip(history, reversed(weights), strict=True):
        direction = direction + (weight - inverse * _dot(y, direction)) * s
    return direction
